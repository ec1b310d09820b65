"""--overhead, and the estimate in info."""

import re
from pathlib import Path

import pytest
from attach_harness import is_waiting, start_ready
from harness import (
    WEFT,
    build,
    children_of,
    info,
    need_root,
    one_line_error,
    record,
    run,
    wait_until,
    weft,
)
from why_harness import sql

DROPPED = "select distinct name from calls where dropped_ts order by 1"


@pytest.mark.parametrize("flags", [[], ["-pg"], ["-fpatchable-function-entry=5"]])
def test_hot_functions_are_dropped_and_the_rest_are_whole(flags):
    program = build("hot.c", "-O1", "-pthread", *flags)
    result = record("-P", ".", "--overhead", "5%", program, 500, status=3)
    assert result.stdout == run(program, 500, status=3).stdout and "dropped 3" in result.stderr

    assert sql(DROPPED) == [("measure",), ("mix",), ("strlen",)]
    calls = dict(sql("select name, count(*) from calls group by 1"))
    assert calls["one_round"] == 500 and calls["mix"] < 500 * 100000 / 4
    assert sql("select * from losses") == []


def test_every_view_marks_what_was_dropped():
    record("-P", ".", "--overhead", "5", build("hot.c", "-O1", "-pthread"), 500, status=3)
    for view in ["report"], ["graph"], ["info"], ["dump", "--flame-graph"]:
        assert re.search(r"mix.*dropped|dropped.*mix", weft(*view).stdout), view
    for view in ["replay", "-D", 3], ["dump", "--chrome", "-D", 3]:
        assert re.search(r"weft:dropped.*mix", weft(*view).stdout), view
    moment = re.search(r"mix \[dropped at (.*)\]", weft("report").stdout)[1]
    assert re.search(f"{moment}.*weft:dropped", weft("replay", "-D", 3, "-f", "elapsed").stdout)


def test_a_dropped_function_with_no_symbol_is_named_by_its_address():
    record("-P", ".", "--overhead", "5", build("hot.c", "-O1", "-pthread", "-s"), 500, status=3)
    noted = re.findall(r'weft:dropped \(function="(.*)"', weft("replay", "-D", 3).stdout)
    assert sorted(noted) == sorted(name for (name,) in sql(DROPPED))
    assert any("+0x" in name for name in noted)


def test_threads_forks_and_vforks_run_as_they_do_untraced():
    program = build("hot.c", "-O1", "-pthread")
    result = record("-P", ".", "--overhead", "5%", program, 500, "busy", status=3)
    assert result.stdout == run(program, 500, "busy", status=3).stdout
    calls = dict(sql("select name, count(*) from calls group by 1"))
    assert calls["one_round"] == 1500 and calls["mix"] < 1500 * 100000 / 4


def test_calls_that_a_filter_hides_are_dropped_too():
    program = build("hot.c", "-O1", "-pthread")
    result = record("-P", ".", "--overhead", "5%", "-D", 3, program, 500, status=3)
    assert "dropped 3" in result.stderr and "did not hold" not in result.stderr
    assert sql("select count(*) from calls where name = 'one_round'") == [(500,)]


def test_a_function_that_a_selector_names_stays():
    program = build("hot.c", "-O1", "-pthread")
    result = record("-P", ".", "--overhead", "5%", "-E", "func:mix", program, 30, status=3)
    assert sql("select count(*) from calls where name = 'mix'") == [(3000000,)]
    assert "did not hold" in result.stderr


def test_info_counts_the_calls_that_a_filter_left_out():
    record("-P", ".", "-t", "1s", build("hot.c", "-O1", "-pthread"), 2, status=3)
    assert 600000 < int(re.search(r"for (\d+) calls", info()["estimated overhead"])[1]) < 600020


def test_the_default_has_a_budget():
    result = record(build("hot.c", "-O1", "-pthread"), 500, status=3)
    assert "within 10%" in result.stderr
    assert sql(DROPPED) == [("measure",), ("mix",), ("strlen",)]
    assert sql("select count(*) from calls where name = 'one_round'") == [(500,)]


@pytest.mark.parametrize(
    "flags, words",
    [
        ([], ["--overhead", "none"]),
        ([], ["-P", "."]),
        ([], ["-F", "one_round"]),
        ([], ["-T", "mix@color=red"]),
        ([], ["-R", "mix@retval"]),
        (["-pg"], []),
        (["-finstrument-functions"], []),
        (["-fpatchable-function-entry=5"], []),
    ],
)
def test_asking_for_calls_gives_every_one(flags, words):
    result = record(*words, build("hot.c", "-O1", "-pthread", *flags), 20, status=3)
    assert not flags or "--overhead" not in result.stderr
    assert sql("select count(*) from calls where name = 'mix'") == [(2000000,)]


def test_a_hot_handler_stays_and_its_slow_call_is_exact():
    program = build("dispatch.c", "-O2")
    assert record(program, 50000).stdout == run(program, 50000).stdout
    assert sql("select count(*) from calls where name = 'handle' and ending = 'returned'") == [
        (50000,)
    ]
    ((slow_ns, slept_ns),) = sql(
        """select h.dur as slow, s.dur from calls s, calls h
        where s.name = 'usleep' and h.name = 'handle'
        and h.ts < s.ts and h.ts + h.dur > s.ts + s.dur"""
    )
    assert 50e6 <= slept_ns < slow_ns


def test_returns_that_are_hot_for_rare_functions_are_switched_off():
    record(build("dispatch.c", "-O2"), 50000)
    dropped = sql("select name from functions where dropped_ts order by 1")
    assert {"add", "release"} <= {name for (name,) in dropped}
    assert sql("select count(*), max(depth) from calls where name = 'rare_jumper'") == [(50, 1)]
    # Either its end was seen, or it is marked.
    assert sql("select name from calls where ending != 'returned' and not dropped_ts") == []
    assert sql("select * from losses") == []


def private_code_kb(pid):
    """What the process does not share of the stubs and of its files' code."""
    text = Path(f"/proc/{pid}/smaps").read_text()
    blocks = re.findall(r"^\w+-\w+ (\S+) .*?^Private_Dirty: +(\d+)", text, re.M | re.S)
    return sum(int(size) for mode, size in blocks if "x" in mode)


def test_an_idle_worker_is_left_alone_until_it_makes_the_dropped_calls(start):
    """Nor has the second way run when strlen is dropped."""
    recorder = start_ready(start, WEFT, "record", "--no-event", build("pool.c", "-O1"))
    (parent,) = children_of(recorder.pid)
    workers = children_of(parent)
    wait_until(lambda: all(map(is_waiting, workers)), "the workers wait")

    def order(letter):
        recorder.stdin.write(letter)
        recorder.stdin.flush()
        assert recorder.stdout.readline() == "done\n"

    order("0")
    wait_until(lambda: private_code_kb(workers[0]), "the first is changed")
    assert not private_code_kb(workers[5])
    order("1")
    order("c")
    wait_until(lambda: private_code_kb(workers[2]), "the third is changed")
    recorder.communicate()
    assert sql(DROPPED) == [("mix",), ("strlen",)]
    calls = dict(sql("select name, count(*) from calls where ending = 'returned' group by 1"))
    assert (calls["first_way"], calls["second_way"]) == (200, 100)


def holds_during_main():
    query = """select count(*) from thread_states s, calls c
        where c.name = 'main' and s.name = 'stopped' and s.ts > c.ts and s.ts < c.ts + c.dur"""
    return sql(query)[0][0]


def test_the_program_is_not_stopped_for_each_drop():
    need_root()
    count = 200
    apart = "__attribute__((noipa))"
    source = [f"{apart} long f{i}(long x) {{ return x * 3 + {i}; }}" for i in range(count)]
    loops = [f"for (int i = 0; i < 3000000; i++) x = f{i}(x);" for i in range(count)]
    Path("phases.c").write_text("\n".join([*source, "int main() { long x = 0;", *loops, "}"]))
    weft("record", build(Path("phases.c").resolve(), "-O1"))
    moments = sql("select distinct dropped_ts from functions where dropped_ts")
    assert len(moments) > count / 4 and holds_during_main() < len(moments) / 2


def test_a_program_with_a_leak_checker_is_never_held():
    need_root()
    program = build("hot.c", "-O1", "-pthread", "-fsanitize=address")
    result = weft("record", program, 200, status=3)
    assert "dropped" in result.stderr and "Sanitizer" not in result.stderr
    assert holds_during_main() == 0


def test_overhead_takes_a_percentage_or_none():
    one_line_error(weft("record", "--overhead", "lots", "true", status=2), "or none", "lots")
