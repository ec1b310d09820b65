"""The calls of Go's functions, with -P."""

import re
import signal
from pathlib import Path

import pytest
from go_harness import VERSIONS, go_program
from harness import WEFT, check_unchanged, counts, patches, run, weft
from why_harness import sql

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "version, flags", [("debian", []), ("debian", ["-buildmode=pie"]), ("1.26", [])]
)
def test_counts_are_exact_amid_growth_panics_and_collections(version, flags):
    check_unchanged([go_program("calls", version, *flags), 50000, "/bin/ls", "/"], "-P", ".")
    found = counts()
    planted = {"leaf": 8 * 50020, "down": 80000, "load": 80, "rescue": 80, "quit": 8, "nap": 1}
    assert {name: found[f"main.{name}"] for name in planted} == planted
    assert found["opendir"] == 1  # of the child
    assert patches()[1]["runtime.mallocgc"] == "it is part of Go's runtime"

    left = sql("select name, count(*) from calls where ending != 'returned' and name like 'main.%'"
               " and name not like '%.round.%' group by name")
    assert sorted(map(tuple, left)) == [("main.load", 80), ("main.quit", 8), ("main.work", 8)]
    # However often a goroutine has changed threads, its calls nest.
    depths = sql("select count(distinct depth), count(*) from calls where name = 'main.down' "
                 "group by tid")
    assert list(map(tuple, depths)) == [(1000, 10000)] * 8


def test_a_goroutines_calls_and_waits_are_one_task():
    result = weft("record", "-P", "main.choose", "-A", "main.choose@arg1", go_program("turns"))
    assert "lost the values and readings of Go's calls" in result.stderr
    ((tid, duration),) = sql("select tid, dur from calls where name = 'main.choose'")
    assert duration >= 2e8
    assert sql(f"select comm from threads where tid = {tid}")[0][0] == "goroutine 1"
    inside = weft("replay", "--tid", tid).stdout.partition("main.choose() {")[2]
    assert "go:wait" in inside.partition("} /* main.choose")[0]


def test_why_patches_the_function_that_it_is_asked_about():
    answer = weft("why", "main.takeLock", "--", go_program("turns")).stdout
    assert re.match(r"main\.takeLock took .* until woken by goroutine", answer)
    assert patches()[0]["turns"][2] < 50


def test_a_methods_name_is_no_regular_expression():
    weft("record", "--no-event", "-P", "os.(*File).Write", go_program("calls"), 1)
    assert counts()["os.(*File).Write"] == 1


def test_a_call_whose_waits_are_lost_is_not_called_computing():
    program = go_program("turns")
    assert "too often" not in weft("record", "-P", "main.play", program, "play").stderr
    result = weft("record", "-P", "main.play", "--overhead", "10", program, "play")
    assert "lost switches of goroutines" in result.stderr
    assert "not recorded" in weft("why", "main.play").stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_attaches_spare_the_goroutines_that_are_paused(start, version):
    program = start(go_program("preempted", version))
    program.stdout.readline()
    traced = 0
    for _ in range(8):
        recorder = start(WEFT, "record", "--no-event", "-P", "^main\\.", "-p", program.pid)
        while recorder.stderr.readline() not in ("weft: recording\n", ""):
            pass
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
        traced += patches()[0]["preempted"][2]
    assert traced and program.poll() is None

    first = Path(f"/proc/{program.pid}/maps").read_text().splitlines()
    place = next(line for line in first if " r-xp " in line and line.endswith("preempted"))
    begin, end = (int(one, 16) for one in place.split()[0].split("-"))
    with open(f"/proc/{program.pid}/mem", "rb") as memory:
        memory.seek(begin)
        assert memory.read(end - begin - 4096) in Path("preempted").read_bytes()


def test_the_compiler_runs_unchanged():
    go_program("calls")
    Path("p.go").write_text("package p\nfunc F(a []int) (s int) { for range a { s++ }; return }\n")
    compiler = run("go", "env", "GOTOOLDIR").stdout.strip() + "/compile"
    assert "p.F" in check_unchanged([compiler, "-p", "p", "-S", "p.go"], "-P", ".").stdout
    modules, reasons = patches()
    runtime = sum("runtime" in reason for reason in reasons.values())
    assert modules["compile"][2] > 0.95 * (modules["compile"][1] - runtime)
