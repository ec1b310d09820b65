"""--overhead, and the estimate in info."""

import re

import pytest
from harness import build, info, record, run, weft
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
