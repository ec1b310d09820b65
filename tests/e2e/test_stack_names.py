"""What stacks show: PLT stubs, JITs' names, source lines, and the mark where unwinding gave up."""

import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import WEFT, build, counts, need_root, need_tools, perfetto, run, weft
from source_harness import ROUNDS, build_sources, check_samples, commonest_sample, place
from span_harness import STATIC
from trace_harness import trace
from python_harness import from_conda
from why_harness import sql, why

LINKS = {
    "ld": ["-fuse-ld=bfd"],
    "ld, bound now": ["-fuse-ld=bfd", "-Wl,-z,now", "-no-pie"],
    "ld with .plt.sec": ["-fuse-ld=bfd", "-fcf-protection", "-Wl,-z,ibtplt"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "lld with .plt.sec": ["-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"],
    "mold": ["-fuse-ld=mold"],
    "ld, static": ["-fuse-ld=bfd", "-static"],
    "gold, static": ["-fuse-ld=gold", "-static"],
    "lld, static": ["-fuse-ld=lld", "-static"],
}
GO = """package main
import "os"
//go:noinline
func leaf(n int) (sum int) { for i := 0; i < n; i++ { sum += i * i }; return }
//go:noinline
func middle() int { return leaf(300000000) + 1 }
func main() { if middle() == 1 { os.Exit(1) } }
"""
SPAN = """#include <weft.h>
#include "work.h"
volatile long sink;
int main(void) { WEFT_SPAN(WEFT_INFO, "app", "request"); work(300000000, "", RED); }
"""
SCRIPT = """function hot(n) {
  let sum = 0; for (let i = 0; i < n; i++) sum = (sum + i * i) % 1000003; return sum }
for (let i = 0; i < 300; i++) hot(100000);
console.log(`/tmp/perf-${process.pid}.map`);
"""


@pytest.fixture(autouse=True)
def root():
    need_root()


def functions():
    return Counter(dict(sql("select function, count(*) from samples group by 1")))


@pytest.mark.parametrize("link", LINKS)
def test_every_instruction_of_a_stub_is_named_and_unwinds(link):
    build("stubs.cc", "-O1", "-fno-builtin", "-mno-red-zone", *LINKS[link])
    # Below the handler and the signal's frame.
    stacks = [line.stack[2:] for line in trace("-e", "getppid", "--call-graph", "dwarf", "./stubs")]
    in_stubs = [stack for stack in stacks if "plt" in stack[0]]
    wanted = {"chosen@plt", "strlen@plt"}
    if "static" not in link:
        wanted |= {"abs@plt", "labs@plt", "std::get_new_handler@plt"}
    assert {stack[0] for stack in in_stubs} - {"[plt]"} >= wanted
    assert {tuple(stack[1:3]) for stack in in_stubs if stack[0] in {*wanted, "[plt]"}} == {
        ("caller", "main")
    }
    assert not [stack for stack in stacks if stack[0].startswith(("stubs+", "_init"))]


def test_stubs_are_not_patched_as_functions():
    build_sources()
    weft("record", "--no-event", "-P", ".", "./prog")
    assert counts()["usleep"] == 1 and not [name for name in counts() if "plt" in name]


@pytest.mark.parametrize("pointer", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_stack_is_whole_or_marked(pointer):
    build_sources("-g0", "-O0", "-fno-asynchronous-unwind-tables", pointer)
    weft("profile", "./prog", ROUNDS)
    stack = commonest_sample()[0]
    if pointer == "-fomit-frame-pointer":
        assert stack[0] == "work" and stack[-1] == "[truncated]"
    else:
        assert stack[:3] == ["work", "handle", "main"] and stack[-1] == "_start"


def test_go_unwinds_from_a_function_with_no_frame():
    need_tools("go")
    Path("main.go").write_text(GO)
    run("go", "build", "-o", "prog", "main.go", timeout=400)
    weft("profile", "./prog")
    stack, lines, _ = commonest_sample()
    assert stack == ["main.leaf", "main.middle", "main.main", "runtime.main", "runtime.goexit"]
    assert [Path(line).name for line in lines[:3]] == ["main.go:4", "main.go:6", "main.go:7"]


def test_a_program_that_the_loader_runs():
    build_sources()
    check_samples("/lib64/ld-linux-x86-64.so.2", "./prog")


def check_both_names(printed, least_first=30):
    os.unlink(printed.strip())
    found = functions()
    assert found["first"] >= least_first and found["second"] >= 30
    assert not [name for name in found if "anon+0x" in name]


@pytest.mark.parametrize("way", ["late", "reused", "rewritten"])
def test_a_jits_map(way):
    # A recorder that is behind gives a reused address its later name, from the time it reads that.
    least_first = 1 if way == "reused" else 30
    check_both_names(weft("profile", build("late_jit.c"), way).stdout, least_first)


def test_a_late_map_in_a_container_that_has_ended():
    script = "mount -t tmpfs none /tmp && exec ./late_jit late"
    build("late_jit.c")
    weft("profile", "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
    assert min(functions()["first"], functions()["second"]) > 30


def test_a_late_map_of_a_process_that_outlives_the_recording(start):
    build("late_jit.c")
    program = start("sh", "-c", "read go; exec ./late_jit stays")
    recorder = start(WEFT, "profile", "-p", program.pid)
    assert recorder.stderr.readline() == "weft: recording\n"
    program.stdin.write("\n")
    printed = program.stdout.readline()
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    check_both_names(printed)


def test_a_node_that_weft_does_not_know_is_named_by_its_map():
    result = weft("profile", from_conda("node-18"), "--perf-basic-prof", "-e", SCRIPT)
    os.unlink(result.stdout.strip())
    assert "cannot read the frames of Node with V8 10.2 in " in result.stderr
    found = functions()
    assert re.search(r"[*~^+]hot ", found.most_common(1)[0][0])
    assert sum(count for name, count in found.items() if "anon+0x" in name) <= found.total() / 100


def test_lines_are_in_the_recording_and_its_exports():
    build_sources()
    check_samples()
    os.unlink("prog")
    assert commonest_sample()[2] == place("spins")
    assert re.search(rf" work \[{place('work')}\]", weft("report", "--srcline").stdout)
    weft("dump", "--perfetto", "-o", "trace")
    query = """select f.name, source_file || ':' || line_number from stack_profile_frame f
        join stack_profile_symbol using (symbol_set_id)"""
    (rows,) = perfetto("trace", query)
    assert ["spin", place("spins")] in rows and ["work", place("calls spin")] in rows


def test_pprof_has_the_lines():
    need_tools("go")
    build_sources()
    weft("profile", "./prog", ROUNDS)
    weft("dump", "--pprof", "-o", "profile.pb.gz")
    top = run("go", "tool", "pprof", "-top", "-lines", "profile.pb.gz", timeout=400).stdout
    assert f" spin {place('spins')}\n" in top and f" work {place('calls spin')}\n" in top


def source_of(holder):
    return "{file}:{line}".format(**holder)


@pytest.mark.parametrize("kept", ["in the recording", "in the binary"])
def test_why_says_where_its_functions_are(kept):
    build_sources()
    weft("record", "-P", ".", *["--srcline"] * (kept == "in the recording"), "./prog", ROUNDS)
    if kept == "in the recording":
        os.unlink("prog")
    (answer,) = why("handle")
    computing = next(item for item in answer["evidence"] if item.get("function") == "work")
    assert source_of(answer["source"]) == place("handle")
    assert source_of(computing["source"]) == place("work")
    callers = dict(zip(answer["callers"], answer["callers_sources"]))
    assert source_of(callers["main"]) == place("main")
    listed = weft("why", "handle").stdout.partition("\nSource:\n")[2].split("\n\n")[0]
    found = dict(line.split(None, 1) for line in listed.splitlines())
    assert found["main"] == place("main")
    # If samples fell in untraced code, such as an interrupt's, its stack has handle as a caller.
    assert found["handle"] in (place("handle"), f"{place('calls work')} (its busiest line)")
    if kept == "in the recording":
        assert found["work"] == place("work")
    else:
        assert found["work"].endswith("(its busiest line)")


def test_why_gives_the_busiest_line_of_what_was_sampled():
    build_sources()
    Path("span.c").write_text(SPAN)
    Path("config.toml").write_text("[bpf.profiler]\nfrequency = 999\n")
    run("gcc", "span.c", "work.o", *STATIC, "-o", "span")
    weft("record", "--config", "config.toml", "-U", ".", "./span")
    computing = next(item for item in why("request")[0]["evidence"] if item["part"] == "cpu")
    assert source_of(computing["source"]) == place("spins")
    text = weft("why", "request").stdout
    assert re.search(rf"\n  spin +{place('spins')} \(its busiest line\)\n", text)


def test_why_takes_no_lines_from_another_build():
    build_sources()
    weft("record", "-P", ".", "./prog")
    build_sources("-Dlabel=other", "-Wl,--build-id=0x1234")
    assert "source" not in why("handle")[0] and "Source:" not in weft("why", "handle").stdout


def test_filters_apply_to_the_stacks_of_a_profile():
    def stacks(*flags):
        lines = weft("dump", "--flame-graph", *flags).stdout.splitlines()
        return {line.rpartition(" ")[0] for line in lines}

    def commonest(*flags):
        lines = weft("dump", "--flame-graph", *flags).stdout.splitlines()
        return max(lines, key=lambda line: int(line.split()[-1])).rpartition(" ")[0]

    build_sources()
    weft("profile", "./prog", ROUNDS)
    outer, _, inner = commonest().partition(";work;")
    assert inner == "spin" and "main" in outer
    assert commonest("-F", "work") == "work;spin"
    assert all(stack.startswith("work") for stack in stacks("-F", "work"))
    assert stacks("-F", "work", "-D", 1) == {"work"}
    assert commonest("-N", "work") == outer
    assert commonest("-H", "work") == outer + ";spin"
    assert stacks("-C", "work") == {outer + ";work"}
    assert "only in stacks" in weft("why", "work", status=1).stderr
