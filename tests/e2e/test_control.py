"""`weft control` on a running recording."""

import re
import shutil

import pytest
from attach_harness import attach, run_round, start_ready, stop
from harness import NOBODY, WEFT, build, counts, need_root, one_line_error, run, weft

NAMES = "outer", "middle", "inner", "syscall:getppid"


def rounds():
    found = counts()
    return [found.get(name, 0) for name in NAMES]


@pytest.mark.parametrize(
    "first, changes, expected",
    [
        ([], ["--trace=off", "--trace=on"], [2, 2, 2, 2]),
        (["--trace=off"], ["--trace=on", "--disable"], [1, 1, 1, 1]),
        ([], ["-F middle -D 1", "-D 9", "-F middle@clear"], [2, 4, 3, 3]),
        ([], ["-N middle", "-N middle@clear -D 3"], [3, 2, 1, 1]),
        ([], ["-t 100s", "-t 0 -C middle"], [2, 2, 1, 1]),
        (["-g", "-H", "middle"], ["-H middle@clear", "--match glob -T m*e@depth=1"], [3, 2, 2, 2]),
        (["-F", "inner"], ["-F outer", "-T .@clear -N outer"], [1, 1, 2, 2]),
    ],
)
def test_each_change_holds_from_then_on(start, first, changes, expected):
    need_root()
    program = start_ready(start, build("steered.c"))
    recorder = attach(start, program.pid, "--no-sched", *first)
    for pid, change in zip([program.pid, recorder.pid] * 2, changes):
        run_round(program)
        assert weft("control", pid, *change.split()).stderr == ""
    run_round(program)
    stop(recorder)
    assert rounds() == expected
    assert not re.search("LOST", weft("replay").stdout)


def test_mistakes_change_nothing(start):
    program = start_ready(start, build("steered.c"))
    one_line_error(weft("control", program.pid, "-D", 1, status=1), "no recording of yours")
    recorder = attach(start, program.pid, "--no-event")
    for words, phrase in [
        ([], "say what to change"),
        (["-N", "inner", "-F", "a("], "pattern 'a('"),
        (["-F", "inner@if:arg1==1"], "set at its start"),
        (["-T", "inner@color=red"], "weft replay"),
        (["-A", "inner"], "does not support the option -A"),
    ]:
        one_line_error(weft("control", program.pid, *words, status=2), phrase)
    one_line_error(weft("control", "--trace=off", status=2), "weft -- control")
    assert "-N iner matches no function" in weft("control", "-N", "iner", "-p", program.pid).stderr
    run_round(program)
    recorder.terminate()
    recorder.wait()
    assert rounds() == [1, 1, 1, 0]


def test_only_the_owner_may_even_if_the_program_is_anothers(start):
    need_root()
    copy = shutil.copy(WEFT, ".")
    program = start_ready(start, *NOBODY, build("steered.c"))
    recorder = attach(start, program.pid, "--no-event")
    for pid in program.pid, recorder.pid:
        refused = run(*NOBODY, copy, "control", pid, "--trace=off", status=1)
        assert re.search("only the owner|no recording of yours", refused.stderr)
    assert "only the owner of a recording may change it" in refused.stderr
    run_round(program)
    stop(recorder)
    assert rounds() == [1, 1, 1, 0]


def test_a_user_without_privileges_steers_their_own(start):
    need_root()
    copy = shutil.copy(WEFT, ".")
    recorder = start_ready(start, *NOBODY, copy, "record", "--trace=off", build("steered.c"))
    run_round(recorder)
    run(*NOBODY, copy, "control", recorder.pid, "--trace=on")
    run_round(recorder)
    recorder.stdin.close()
    assert recorder.wait() == 0 and rounds()[:3] == [1, 1, 1]
