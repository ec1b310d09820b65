"""-P py:PATTERN: every call of Python's functions, with no change to the program."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from attach_harness import attach, code_of, start_ready, stop
from harness import counts, lost, need_root, one_line_error, record, replay, run, weft
from python_harness import DEBIAN, WITH_CALLS, python, script
from why_harness import sql, why

# A call is "name(", and it ends with ")", or with "]" if an exception left it.
SHAPES = (
    "main(catcher(passer(thrower(]]leaf())Lacking.__init__(leaf())Lacking.missing(]getppid"
    "counter(leaf())counter(leaf()]counter(leaf())counter()counter(leaf())"
    "waiter(Pause.__await__())waiter(Pause.__await__()leaf())call_back(writer(write)))"
)
STEPS = """import time
def quick(): pass
def inner(seconds): time.sleep(seconds)
def step(seconds):
    quick()
    inner(seconds)
for index in range(9):
    step(0.2 if index == 5 else 0)
"""


def shapes_of_each_main():
    rows = sql(
        "select ts, dur, name, ending from calls where name like 'py:%' or name = 'call_back' "
        "union all select ts, dur, name, '' from syscalls where name in ('getppid', 'write')"
    )
    marks = []
    for ts, dur, name, ending in rows:
        marks += [(ts, 1, -dur, name.removeprefix("py:__main__.") + "(" * bool(ending))]
        marks += [(ts + dur, not dur, dur + 1, {"returned": ")", "left": "]", "": ""}[ending])]
    text = "".join(mark[3] for mark in sorted(marks))
    return ["main(" + shape for shape in text.split("main(")[1:]]


@pytest.mark.parametrize("kind", WITH_CALLS)
def test_frames_nest_close_and_resume(kind):
    command = python(kind), script("shapes.py"), 100
    options = "-P", "py:__main__", "-U", "py:<module>", "-P", "call_back@bounce"
    said = weft("record", *options, *command)
    assert said.stderr == ""
    assert Counter(shapes_of_each_main()) == {SHAPES: 100}


@pytest.mark.parametrize("kind", WITH_CALLS)
def test_the_counts_are_cprofiles(kind):
    """Both watch one run, in which the interpreter uses its instructions for tools."""
    record("-F", "py:__main__.work", python(kind), script("real_work.py"), 1, "profile.json")
    theirs, ours = Counter(), Counter()
    for name, calls in json.loads(Path("profile.json").read_text()):
        theirs[name] += calls
    for name, calls in counts().items():
        ours[max((one for one in theirs if name.endswith(f".{one}")), key=len)] += calls
    assert theirs.total() > 30_000 and ours == theirs and not lost()


def test_patterns():
    Path("steps.py").write_text(STEPS)

    def called(*flags):
        record(*flags, DEBIAN, "-c", "import steps")
        return {name.removeprefix("py:steps."): calls for name, calls in counts().items()}

    assert called("-P", "py:quick") == called("-P", "py:steps.quick") == {"quick": 9}
    assert called("-P", "py:steps", "-U", "py:^steps.[<q]") == {"step": 9, "inner": 9}
    assert called("-P", "py:steps.i*", "--match", "glob") == {"inner": 9}
    assert called("-P", "py:.@steps.py", "-N", "py:step") == {"<module>": 1}
    assert called("-F", "py:step", "-D", 1) == {"step": 9}
    assert called("-P", "py:steps", "-t", "100ms") == {"<module>": 1, "step": 1, "inner": 1}
    assert not [name for name in called("-P", "py::") if name.startswith("py:")]
    assert "py:nope matched no function" in record("-P", "py:nope", DEBIAN, "-c", "").stderr
    assert "saw no calls of Python" in record("-P", "py:.", "true").stderr
    one_line_error(record("-P", "py:", "true", status=2), "names no function")
    one_line_error(record("-A", "py:step@arg1", "true", status=2), "no values of Python's")


def test_triggers_selectors_and_why():
    need_root()
    Path("steps.py").write_text(STEPS)
    record("-P", "py:__main__", "-T", "py:inner@read=page-fault", DEBIAN, "steps.py")
    texts = Counter(line.text.split(" (")[0] for line in replay())
    assert texts["/* read:page-fault"] == texts["/* diff:page-fault"] == 9
    record("-P", "py:__main__", "-T", "py:inner@trace_off", DEBIAN, "steps.py")
    assert counts()["py:__main__.quick"] == 1

    printed = weft("trace", "-e", "func:py:step/duration>100ms/", DEBIAN, "steps.py").stderr
    assert printed.count("func:py:__main__.step") == 1
    slow = "func:py:step/duration>100ms/"
    weft("record", "--flight", "5s", "--save-on", slow, DEBIAN, "steps.py")
    assert why()[0]["name"] == "py:__main__.step"
    (answer,) = why("py:step")
    assert answer["parts"]["sleep"] == pytest.approx(2e8, rel=0.1)
    assert answer["evidence"][0]["stack"][0] == "py:__main__.inner"


def test_an_executable_script_is_traced_within_the_budget():
    need_root()
    source = "def tiny(): pass\ndef whole():\n for _ in range(5_000_000): tiny()\nwhole()\n"
    Path("script").write_text(f"#!/usr/bin/env -S {DEBIAN} -S\n{source}")
    Path("script").chmod(0o755)
    assert "--overhead dropped" in weft("record", "./script").stderr
    calls = dict(sql("select name, count(*) from calls where ending = 'returned' group by 1"))
    assert calls["py:__main__.whole"] == 1 and calls["py:__main__.tiny"] < 2_500_000
    assert re.search(r"py:__main__.tiny \[dropped", weft("report").stdout)


def test_older_versions_and_the_jit_are_told_of():
    assert "Python 3.11 to" in record("-P", "py:.", python("3.10"), "-c", "").stderr
    hot = "def tiny(): pass\ndef hot():\n for _ in range(99999): tiny()\nhot()"
    assert "JIT has compiled" in record(
        "-P", "py:.", "env", "PYTHON_JIT=1", python("3.14"), "-c", hot
    ).stderr


@pytest.mark.parametrize("kind", ["debian", "3.12", "3.15"])
def test_deep_recursion_and_a_debugger_behave_as_untraced(kind):
    source = """import sys, threading
def down(depth): return depth and 1 + down(depth - 1)
def endless(depth):
    try: return endless(depth + 1)
    except RecursionError: return depth
print(endless(0), sys.getprofile(), sys.gettrace())
sys.setrecursionlimit(300_000)
threading.stack_size(256 << 10)
threading.Thread(target=lambda: print(down(200_000))).start()
"""
    Path("deep.py").write_text(source)
    Path("steps.py").write_text(STEPS.replace("0.2", "0"))
    typed = "break inner\ncontinue\nwhere\nreturn\nnext\nstep\nclear 1\ncontinue\nquit\n"
    interpreter = python(kind)
    for words in ["deep.py"], ["-m", "pdb", "steps.py"]:
        untraced = run(interpreter, *words, input=typed).stdout
        assert record("-P", "py:.", interpreter, *words, input=typed).stdout == untraced != ""


def test_coverage_and_cpythons_own_tests_pass():
    script("real_work.py")
    reports = []
    for launch in run, lambda *words: record("-P", "py:.", *words):
        launch(DEBIAN, "-m", "coverage", "run", "--branch", "real_work.py", 1)
        reports += [run(DEBIAN, "-m", "coverage", "report", "-m").stdout]
    assert reports[0] == reports[1] and "real_work.py" in reports[0]
    suites = "test_generators", "test_coroutines", "test_sys_setprofile", "test_sys_settrace"
    assert "Result: SUCCESS" in record("-P", "py:.", DEBIAN, "-m", "test", *suites).stdout.replace(
        "Tests result", "Result"
    )


@pytest.mark.parametrize("kind", ["debian", "3.14t"])
def test_attaching_under_load_leaves_nothing_behind(start, kind):
    source = """import sys, threading
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def serve():
    while fib(12) == 144: pass
    print("wrong", flush=True)
def asked(): return fib(3)
threading.Thread(target=serve, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin: print(asked(), flush=True)
"""
    process = start_ready(start, python(kind), "-c", source)
    code = code_of(process.pid)
    for pattern in "py:.", "py:asked", "py:.", "py:asked":
        recorder = attach(start, process.pid, "-P", pattern, "--no-event")
        process.stdin.write("\n")
        assert process.stdout.readline() == "2\n"
        stop(recorder)
        assert code_of(process.pid) == code
    assert counts() == {"py:__main__.asked": 1}


def test_a_greenlet_never_gets_the_return_of_another():
    Path("turns.py").write_text("""import greenlet
def turn(): main.switch()
main = greenlet.getcurrent()
first, second = greenlet.greenlet(turn), greenlet.greenlet(turn)
for one in first, second, first: one.switch()
""")
    record("-P", "py:turn", DEBIAN, "turns.py")
    assert sql("select ending from calls order by ts") == [("left",), ("left",)]
    assert lost("ends of calls") == 1


def test_a_location_filters_the_same_when_recording():
    Path("steps.py").write_text(STEPS.replace("0.2", "0"))
    record("-P", "py:.", "-L", "steps.py", "--no-event", DEBIAN, "steps.py")
    assert {name.split(".")[0] for name in counts()} == {"py:__main__"}
    assert "write py:inner" in record("-F", "inner", DEBIAN, "steps.py").stderr
