"""weft and Debian's uftrace, with the same flags on the same programs."""

import json
import random
import re
from pathlib import Path

import pytest
from harness import (
    UNITS,
    WEFT,
    build,
    counts,
    info,
    need_root,
    need_tools,
    one_line_error,
    patches,
    record,
    replay,
    report,
    run,
    weft,
)

NAMES = ["main", "branch", "slow", "twig", "leaf", "getpid", "usleep"]


def masked(text):
    text = re.sub(r"[ \d]{7}\d\.\d{9}", "<time>", text)
    text = re.sub(r"[ \d]{3}\.\d{3} (us|ms| s)", "#" * 10, text)
    text = re.sub(r"\(0x\w+\)|session: \w+", "<id>", text)
    return re.sub(r"\[ *\d+\] ([^\w])", r"[tid] \1", text)


def record_both(*command):
    need_tools("uftrace")
    record(*command)
    run("uftrace", "record", "--no-event", *command)


def outputs(*words):
    return [masked(run(tool, *words).stdout) for tool in (WEFT, "uftrace")]


@pytest.mark.parametrize(
    "words",
    [
        "replay",
        "replay --no-libcall",
        "replay -D 2",
        "replay -t 2ms -F slow -N leaf",
        "replay --no-merge --no-comment",
        "replay -f none",
        "replay -f +time",
        "replay -f time,delta,elapsed,task,module",
        "replay --match glob -N *l*",
        "report -s func",
        "report -s call,func -f call,total-max,self-min",
        "report -s func -f none",
        "report -s size,func -f size --no-libcall -H main",
        "report --avg-total -s func",
        "report --avg-self -s func",
        "graph",
        "graph -f none",
        "graph -f +self slow",
        "graph branch",
        "graph -N twig",
    ],
)
def test_views_match(words):
    record_both(build("tree.c", "-pg"))
    ours, theirs = outputs(*words.split())
    assert ours == theirs


def test_graph_of_a_function_obeys_notrace():
    record(build("tree.c", "-pg"))
    assert ": (3) leaf\n" in weft("graph", "leaf", "-N", "twig").stdout


def generated_filters(count):
    generator = random.Random(4)
    for _ in range(count):
        flags = generator.sample(["-F", "-F", "-N", "-H", "-C", "-D"], generator.randint(1, 4))
        names = generator.sample(NAMES, len(flags))
        pairs = [(f, generator.randint(1, 4) if f == "-D" else n) for f, n in zip(flags, names)]
        yield [word for pair in pairs for word in pair]


def test_filters_from_a_seeded_generator():
    record_both(build("tree.c", "-pg"))
    for words in generated_filters(300):
        ours, theirs = outputs("replay", "--no-merge", *words)
        assert (words, ours.splitlines()[1:]) == (words, theirs.splitlines()[1:])


def test_filters_give_the_same_when_recording():
    program = build("tree.c", "-pg")
    record("-d", "whole", program)
    for words in generated_filters(150):
        record(*words, program)
        early, late = weft("replay").stdout, weft("replay", "-d", "whole", *words).stdout
        assert (words, masked(early)) == (words, masked(late))


def test_what_is_filtered_out_stays_out_of_the_file_and_the_code():
    record("-t", "2ms", "-H", "branch", build("tree.c", "-pg"))
    assert counts()["usleep"] == counts()["slow"] == 3 and counts()["main"] == 1
    assert all(line.duration_ns is None or line.duration_ns >= 2e6 for line in replay())
    assert "branch" not in counts() and patches()[0]["tree"][1] == 5
    record("-t", "1s", build("busy.c", "-O2"), 1, 3_000_000, input="x")
    assert Path("weft.data").stat().st_size < 4096


def test_filters_keep_the_frames_of_a_crash():
    record("-F", "die", build("endings.c", "-pg"), "segv", status=-11)
    assert "\n[0] die\n" in weft("replay").stdout


@pytest.mark.parametrize(
    "text",
    [
        "-F slow -N 'leaf|twig'",
        '\ufeff# a comment\r\n--filter=slow  # another\r\n\t-N "leaf|twig"\r\n\r\n',
        "-F\rslow\r-Nleaf",
    ],
)
def test_options_come_from_a_file_however_it_was_saved(text):
    Path("options").write_bytes(text.encode())
    record("--opt-file", "options", build("tree.c", "-pg"))
    assert counts() == {"slow": 3, "usleep": 3}


def test_recorder_options():
    need_root()
    script = "cat /proc/self/personality; chrt -p $PPID; chrt -p $$"
    idle = ["--libmcount-single", "--no-pltbind", "--num-thread=2", "--libmcount-path=/"]
    text = record("--no-randomize-addr", "--rt-prio", 1, *idle, "sh", "-c", script).stdout
    assert re.search("(?s)^00040000.*SCHED_FIFO.*SCHED_OTHER", text)


def test_tasks_in_columns_and_alone():
    record_both(build("tree.c", "-pg"), "thread")
    flags = [
        "--column-view",
        "--column-offset",
        "3",
        "--task-newline",
        "--no-libcall",
        "-N",
        "branch",
    ]
    ours, theirs = outputs("replay", *flags)
    assert ours == theirs
    second = replay()[[line.text for line in replay()].index("second() {")].tid
    assert counts("--tid", second) == {"second": 1, "twig": 1, "leaf": 2, "getpid": 2}
    assert counts("--tid", f"{second},{replay()[0].tid}") == counts()


@pytest.mark.parametrize("style", ["simple", "full", "no"])
def test_demangling_styles(style):
    Path("names.cc").write_text(
        "namespace n { int f(int x) { return x; } } int main() { return n::f(0); }"
    )
    record_both(build(Path("names.cc").resolve(), "-pg"))
    ours, theirs = outputs("replay", "--demangle", style)
    assert ours == theirs


def test_dumps_match():
    record_both(build("tree.c", "-pg"))
    ours, theirs = (text.partition("digraph")[2] for text in outputs("dump", "--graphviz"))
    assert ours.split() == theirs.split()
    ours, theirs = (
        [
            (e["ph"], e["name"])
            for e in json.loads(run(tool, "dump", "--chrome").stdout)["traceEvents"]
            if e["ph"] != "M"
        ]
        for tool in (WEFT, "uftrace")
    )
    assert ours == theirs
    ours, theirs = (
        {line.split()[0] for line in text.splitlines() if "usleep" in line}
        for text in outputs("dump", "--flame-graph", "--sample-time", "1ms")
    )
    assert ours == theirs and len(ours) == 3


def test_sums_agree_across_views():
    record(build("tree.c", "-pg"))
    folded = weft("dump", "--flame-graph", "--sample-time", "1ns", "-F", "main").stdout
    total_ns = sum(int(line.split()[1]) for line in folded.splitlines())
    assert total_ns == pytest.approx(report()["main"].total_ns, rel=0.001)
    sleeps = [line.duration_ns for line in replay() if line.text == "usleep();"]
    row = weft("report", "--avg-total", "-F", "usleep").stdout.splitlines()[2].split()
    shown = [float(row[i]) * UNITS[row[i + 1]] for i in (0, 2, 4)]
    assert shown == pytest.approx([sum(sleeps) / 3, min(sleeps), max(sleeps)], rel=0.002)


def check_same_report(*words):
    ours, theirs = (run(tool, "report", "-s", "func", *words).stdout for tool in (WEFT, "uftrace"))
    assert ours == theirs and ours.count("\n") > 5


@pytest.mark.parametrize(
    "flags", [["-pg"], ["-pg", "-no-pie", "-fno-pie"], ["-finstrument-functions"]]
)
@pytest.mark.parametrize("events", [[], ["--no-event"]])
def test_uftraces_own_data_gives_uftraces_figures(flags, events):
    need_tools("uftrace")
    run("uftrace", "record", *events, build("tree.c", *flags), "thread")
    check_same_report("-f", "total,total-max,self,call")
    if events:
        assert weft("replay").stdout == run("uftrace", "replay").stdout


def test_uftraces_data_with_dlopen_fork_and_exec():
    need_tools("uftrace")
    shared = ["-pg", "-shared", "-fPIC", "-DNUMBER=1"]
    libraries = [
        build("plugin.c", *shared, f"-DNAME={name}", name=f"lib{name}.so") for name in "ab"
    ]
    run("uftrace", "record", "--no-event", build("loader.c", "-pg"), *libraries)
    check_same_report()
    run(
        "uftrace",
        "record",
        "--no-event",
        "--force",
        "sh",
        "-c",
        f"{build('tree.c', '-pg')}; (true)",
    )
    assert (counts()["leaf"], counts()["branch"]) == (11, 3)
    assert not any(name.startswith("<") for name in counts())


def test_uftraces_data_that_is_not_whole():
    need_tools("uftrace")
    program = build("tree.c", "-pg")
    run("uftrace", "record", program, "thread")
    first, second = sorted(Path("uftrace.data").glob("[0-9]*.dat"), key=lambda p: -p.stat().st_size)
    first.write_bytes(first.read_bytes()[:500])
    second.unlink()
    stderr = weft("report").stderr
    assert f"{first} is cut short" in stderr and f"{second} is missing" in stderr
    assert counts()["main"] == 1
    Path("uftrace.data/tree.sym").unlink()
    assert "no symbols for" in weft("report").stderr
    run("uftrace", "record", "-A", "branch@arg1", program)
    one_line_error(weft("report", status=1), "holds arguments")


def test_live_filters_and_reports():
    text = weft("--no-event", "--report", "-F", "twig", "-D", 1, build("tree.c", "-pg")).stdout
    assert re.search(r" 4  twig\n", text) and text.count("| twig();") == 4 and "main" not in text


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("replay -f duration,colour", "'colour' in --output-fields"),
        ("report -s speed", "'speed' in --sort"),
        ("report -F a(", "pattern 'a('"),
        ("report -F main@kernel", "'@' is not supported"),
        ("graph --tid 1,x", "--tid '1,x'"),
        ("graph a b", "'b'"),
        ("replay --demangle some", "simple, full or no"),
        ("dump --chrome --graphviz", "one format"),
        ("live -f colour touch ran", "'colour'"),
        ("record -F a( touch ran", "pattern 'a('"),
        ("record --opt-file missing touch ran", "no such file"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(words, phrase):
    one_line_error(weft(*words.split(), status=2), phrase)
    assert not Path("ran").exists()


def test_report_and_info_are_laid_out_as_uftraces():
    record_both(build("simple.c", "-pg"))
    ours, theirs = (masked(run(tool, "report").stdout).splitlines() for tool in (WEFT, "uftrace"))
    assert ours[:2] == theirs[:2] and sorted(ours) == sorted(theirs)
    theirs = {line[2:22].strip(): line[24:] for line in run("uftrace", "info").stdout.splitlines()}
    assert {key for key, value in theirs.items() if value} <= set(info())
    for key in "cpu info", "number of cpus", "kernel version", "distro", "exe image", "build id":
        assert info()[key] == theirs[key]
