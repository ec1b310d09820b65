"""weft and Debian's uftrace, with the same flags on the same programs."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    UNITS,
    WEFT,
    build,
    counts,
    info,
    masked,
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
from uftrace_layout import is_newer, with_columns_of_peer

NAMES = ["main", "branch", "slow", "twig", "leaf", "getpid", "usleep"]


def record_both(*command):
    need_tools("uftrace")
    record(*command)
    run("uftrace", "record", "--no-event", *command)


def outputs(*words):
    return [masked(run(tool, *words).stdout) for tool in (WEFT, "uftrace")]


def without_ids_and_shares(text):
    """The two runs' thread ids may differ in length, so each becomes as many blanks."""
    text = re.sub(r"\d{3,}  ", lambda tid: " " * len(tid[0]), text)
    return re.sub(r" *\d+\.\d\d%", "", text)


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
        "replay -T slow@depth=1 -T twig@hide",
        "replay -T twig@filter,backtrace -N getpid",
        "replay -T leaf@backtrace -F slow -f tid,time",
        "replay --disable -T twig@trace_on",
        "replay -t 1s -T slow@time=1ms -N leaf",
        "replay -Z 24",
        "replay -L tree.c@hide",
        "replay --srcline --libname --no-merge -F main",
        "replay --color no --event-full --kernel-skip-out --no-sched-preempt",
        "report --srcline -s func",
        "report --task",
        "report --task -f func -s name",
        "graph --srcline",
    ],
)
def test_views_match(words):
    for name in "tree.c", "case.h":
        shutil.copy(PROGRAMS / name, ".")
    run("gcc", "-g", "-pg", "tree.c", "-o", "tree")
    record_both("--srcline", "./tree")
    ours, theirs = outputs(*words.split())
    assert without_ids_and_shares(with_columns_of_peer(ours)) == without_ids_and_shares(theirs)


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
    # uftrace 0.17 misses this program's two library calls before main.
    ours, theirs = outputs("replay", "--demangle", style, *(["-F", "main"] if is_newer() else []))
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


def test_live_filters_and_reports():
    text = weft("--no-event", "--report", "-F", "twig", "-D", 1, build("tree.c", "-pg")).stdout
    assert re.search(r" 4  twig\n", text) and text.count("| twig();") == 4 and "main" not in text


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("replay -f duration,colour", "'colour' in --output-fields"),
        ("report -s speed", "'speed' in --sort"),
        ("report -F a(", "pattern 'a('"),
        ("report --diff x -f cpu-list", "cpu-list with --diff"),
        ("report --diff x --diff-policy fast", "'fast' in --diff-policy"),
        ("replay --color maybe", "yes, no or auto"),
        ("graph --format pdf", "normal, html, csv"),
        ("graph --tid 1,x", "--tid '1,x'"),
        ("replay a.data b.data", "a.data and b.data"),
        ("replay --no-", "unknown option --no-"),
        ("live --host localhost touch ran", "does not support the option --host"),
        ("record --trace maybe touch ran", "on or off"),
        ("record -W heap touch ran", "cpu or var:NAME"),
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


def test_the_raw_dump_and_the_flat_replay_match():
    record_both(build("tree.c", "-pg"))
    ours, theirs = (
        re.findall(r": (\[e.*\] \w+)\(\w+\) (depth: \d+)", text) for text in outputs("dump")
    )
    assert ours == theirs and len(ours) > 60
    ours, theirs = (re.sub(r"\d+/|\(\d.*", "", text) for text in outputs("replay", "--flat"))
    assert ours == theirs


def test_symbols_match():
    program = build("tree.c", "-pg")
    record_both(program)
    ours, theirs = (
        {*re.findall(r"\] (.*)", text.partition("Dynamic")[0])}
        for text in outputs("info", "--symbols")
    )
    assert ours == theirs
    assert ": usleep (" in weft("info", "--symbols").stdout.partition("Dynamic")[2]
    program.rename("moved")
    assert "_start" in weft("info", "--symbols", "moved").stdout
    result = weft("info", "--symbols")
    assert "is missing" in result.stderr and ": twig (" in result.stdout


def test_families_of_tasks_match():
    need_root()
    need_tools("uftrace")
    command = ["--force", "dash", "-c", f"{build('tree.c', '-pg')} thread; (./tree; true); true"]
    weft("record", *command)
    run("uftrace", "record", *command)
    ours, theirs = outputs("graph", "--task", "-f", "none")
    assert ours == theirs
    ours, theirs = (re.sub(r"[ \d]+\.\d+", "", text) for text in outputs("info", "--task"))
    assert ours == theirs


def test_percentiles_are_those_of_the_calls():
    record(build("busy.c", "-O2"), 1, 5000, input="x")
    times = sorted(
        int(ns)
        for ns in re.findall(r"ip \(leaf\), time \(\d+:(\d+)", weft("replay", "--flat").stdout)
    )
    words = ["report", "--raw-times", "-f", "p50,p99", "-s", "p99", "-F", "leaf"]
    row = weft(*words).stdout.splitlines()[2].split()
    shown = [float(row[i]) * UNITS[row[i + 1]] for i in (0, 2)]
    assert len(times) == 5000 and shown == pytest.approx(
        [times[2499], times[4949]], rel=0.01, abs=1
    )


def test_html_keeps_a_programs_text_as_text():
    Path("a.c").write_text('void f(char *s) {} int main(void) { f("</pre><script>&\\033[91m"); }')
    record("-A", "f@arg1/s", build(Path("a.c").resolve()))
    page = weft("replay", "--format=html", "-T", "f@color=blue").stdout
    assert "<span style='color:blue'>f</span>(" in page and page.endswith(
        "</pre>\n</body>\n</html>\n"
    )
    assert "&lt;/pre&gt;&lt;script&gt;&amp;\\x1b[91m" in page and "<script" not in page


def test_the_man_page_names_what_has_no_effect():
    need_tools("man")
    result = run("man", "--warnings", "-l", Path(WEFT).with_name("weft-record.1"))
    assert (
        re.search(r"--libmcount-path=PATH\s+has no effect", result.stdout) and result.stderr == ""
    )
