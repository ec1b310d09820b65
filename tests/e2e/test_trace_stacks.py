"""Stacks and page faults in `weft trace`."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import build, need_root, run
from trace_harness import backends, objects, parse, trace, tracer

CHAIN = ["getppid", "inner", "outer", "main"]


@backends
@pytest.mark.parametrize("flags", [["-O2"], ["-O0"], ["-O2", "-static"], ["-O2", "-no-pie"]])
def test_dwarf_stacks_are_whole(flags, backend):
    words = ["-e", "getppid", "--call-graph", "dwarf", build("stacks.c", *flags)]
    plain, in_handler = (line.stack for line in trace(*words, backend=backend))
    assert plain[:4] == CHAIN and plain[-1] == "_start"
    assert in_handler[:3] == ["getppid", "inner", "handler"]
    assert in_handler[-len(plain) + 2 :] == plain[2:]


@backends
def test_frame_pointers_and_depths(backend):
    def stacks(*words):
        return [line.stack for line in trace("-e", "getppid", *words, "./stacks", backend=backend)]

    build("stacks.c", "-O0")
    assert stacks("--call-graph", "fp")[0][:3] == ["getppid", "outer", "main"]
    assert stacks("--max-stack", 2) == [CHAIN[:2]] * 2
    assert [stack[2] for stack in stacks("--min-stack", 9)] == ["handler"]
    assert stacks("--call-graph", "dwarf,16")[0] == [*CHAIN[:2], "[truncated]"]


def test_stacks_of_forked_and_stripped_programs_and_of_loaded_libraries():
    build("stacks.c", "-O2", "-s")
    shown = trace("-e", "getppid", "--max-stack", 4, "sh", "-c", "./stacks; ./stacks; :")
    assert all(re.fullmatch(r"stacks\+0x\w+", name) for name in shown[-2].stack[1:])
    assert len(shown[-2].stack) == 4
    script = "import ctypes, os; os.fork() or ctypes.CDLL(None).getpgrp(); os._exit(0)"
    waits = script.replace("os.fork() or", "os.wait() if os.fork() else")
    (event,) = objects("-e", "getpgrp/max-stack=30/", sys.executable, "-c", waits)
    assert any("_ctypes" in frame["module"] for frame in event["stack"])


def test_kernel_frames():
    words = ["-e", "getppid", "--kernel-syscall-graph", build("stacks.c", "-O2")]
    stack = trace(*words)[0].stack
    at = stack.index("getppid")
    assert stack[at - 1].startswith("entry_SYSCALL_64") and stack[at : at + 4] == CHAIN
    assert not any("bpf" in name for name in stack)
    stack = trace("-e", "signal:signal_generate", "--max-stack", 40, "./stacks")[0].stack
    assert "tgkill" in " ".join(stack) and "outer" in stack


def test_lbr_works_or_is_refused():
    words = ["-o", "out.txt", "-e", "getppid", "--call-graph", "lbr", build("stacks.c", "-O2")]
    said = run(*tracer(), *words, status=None)
    if said.returncode:
        assert "no last branch records" in said.stderr and said.stdout == ""
    else:
        assert parse(Path("out.txt").read_text())[0].stack[0] == "getppid"


def test_minor_faults():
    words = ["-o", "out.txt", "-F", "min", "--max-stack", 3, build("stacks.c", "-O2")]
    page = run(*tracer(), *words).stdout.strip()
    lines = parse(Path("out.txt").read_text())
    (fault,) = [line for line in lines if f"@{page} " in line.text]
    assert re.fullmatch(rf"minfault \[touch\+0x.\] => //anon@{page} \(d\.\)", fault.text)
    assert fault.stack == ["touch", "outer", "main"]
    assert all(line.text.startswith("minfault [") for line in lines)
    verbose = trace("-v", "--pf=all", "./stacks")
    assert any(f"[{Path.cwd()}/stacks@touch+0x" in line.text for line in verbose)


def test_faults_are_counted_as_the_kernel_counts_them():
    with open("data", "wb") as file:
        file.write(os.urandom(1 << 20))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    script = """
import mmap, os, resource
data = mmap.mmap(os.open("data", 0), 0, prot=mmap.PROT_READ)
data.madvise(mmap.MADV_RANDOM)
count = lambda: resource.getrusage(0).ru_majflt
before = count()
for page in 16, 128: data[page << 12]
open("count", "w").write(str(count() - before))
"""
    events = objects("-F", sys.executable, "-c", script)
    places = [
        event["args"]["place"] for event in events if event["args"]["mapping"][-5:] == "/data"
    ]
    # A directory in memory has no major faults.
    assert places == ["0x10000", "0x80000"][: int(Path("count").read_text())]
    assert all(event["name"] == "linux:major-fault" for event in events)


@backends
def test_a_program_that_is_replaced_in_place_has_its_new_names(backend):
    for name in "first", "second":
        build("stacks.c", "-O2", f"-Douter={name}", name=name)
    script = """cp first z; ./z
        until grep -qs first shown; do sleep 0.1; done
        cp second z; ./z"""
    words = ["-e", "getppid", "--call-graph", "dwarf", "-o", "shown"]
    run(*tracer(backend), *words, "sh", "-c", script)
    stacks = [line.stack for line in parse(Path("shown").read_text())]
    callers = [stack[2] for stack in stacks if "inner" in stack and "handler" not in stack]
    assert callers == ["first", "second"]


def test_a_program_that_was_written_over_unread_gets_no_names_of_the_next():
    need_root()
    for name in "first", "second":
        build("stacks.c", "-O2", f"-Douter={name}", name=name)
    # The shell's parent is weft.
    script = "cp first z; kill -STOP $PPID; ./z; sleep 0.05; cp second z; kill -CONT $PPID"
    shown = run(*tracer(), "-e", "getppid", "--call-graph", "dwarf", "sh", "-c", script).stderr
    assert "z has changed since it was recorded" in shown and "second" not in shown
