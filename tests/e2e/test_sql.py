"""weft sql."""

import csv
import io
import json
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    ROOT,
    build,
    counts,
    need_root,
    one_line_error,
    record,
    report,
    run,
    weft,
)
from span_harness import spans_program
from why_harness import sql

TABLES = "calls spans syscalls thread_states samples counters block_requests events threads losses"
NASTY = '=1+2,"</script><img src=x onerror=document.title=1>'
OPERATORS = "<", "<=", "=", ">=", ">"


def delays():
    need_root()
    weft("record", "-P", ".", build("delays.c", "-O1", "-pthread"), "sleep")


def nasty_recording():
    program = build("delays.c", "-O1", "-pthread", name="<b>&amp;")
    run("objcopy", "--redefine-sym", f"handle={NASTY.replace('=', '+')}", program)
    weft("record", "-P", ".", program, "sleep")
    return NASTY.replace("=", "+")


def test_calls_agree_with_the_report():
    record("-P", ".", build("hot.c", "-O1", "-pthread"), 2, status=3)
    found = dict(sql("select name, count(*) from calls group by 1"))
    assert found == counts() and found["mix"] == 200000
    ((total, own),) = sql("select sum(dur), sum(self_dur) from calls where name = 'one_round'")
    line = report("--raw-times")["one_round"]
    assert (total, own) == pytest.approx((line.total_ns, line.self_ns), abs=1000)


@pytest.mark.parametrize("table", ["calls", "syscalls", "thread_states", "events"])
def test_conditions_that_skip_chunks_change_no_answer(table):
    """A + keeps SQLite from passing a condition on."""
    need_root()
    weft("record", "-P", ".", "-t", "0", build("hot.c", "-O1", "-pthread"), 1, "busy", status=3)
    times = [ts for ts, in sql(f"select ts from {table} order by 1")]
    low, high = times[len(times) // 3], times[len(times) // 2]
    ((tid,),) = sql(f"select max(tid) from {table}")
    for condition in [
        f"@ts between {low} and {high}",
        f"@ts > {low} and @ts < {high}.5",
        f"@ts = {low}",
        f"@tid = {tid} and @ts >= {low}",
        "@ts < -1",
        "@ts < 'text'",
        *([] if table == "thread_states" else ["@name = 'work'", "@name in ('mix', 'mmap')"]),
    ]:
        query = f"select count(*), total(dur), total(ts % 1000) from {table} where {condition}"
        assert sql(query.replace("@", "")) == sql(query.replace("@", "+")), condition


def test_tables_join_on_time_and_thread():
    delays()
    assert (
        sql(
            """select s.name, t.state, t.dur >= 300e6 from calls c
        join syscalls s on s.tid = c.tid and s.ts between c.ts and c.ts + c.dur
        join thread_states t on t.tid = c.tid and t.ts between s.ts and s.ts + s.dur
        where c.name = 'nap' order by t.dur desc limit 1"""
        )
        == [("clock_nanosleep", "sleeping", 1)]
    )


def test_every_table_is_in_the_schema_and_can_be_read():
    weft("record", spans_program(), "kinds")
    schema = weft("sql", "--schema").stdout
    sizes = {table: len(sql(f"select * from {table}")) for table in TABLES.split()}
    assert all(f"CREATE TABLE {table} (" in schema for table in sizes)
    assert sizes["spans"] and sizes["threads"] and sizes["counters"] and not sizes["losses"]


def test_samples_are_a_table():
    need_root()
    weft("profile", "-d", "weft.data", build("delays.c", "-O1", "-pthread"), "cpu")
    assert sql("select function from samples group by 1 order by count(*) desc")[0] == ("crunch",)


def test_percentiles():
    record(build("simple.c", "-pg"))
    numbers = "with recursive n(x) as (select 0 union all select x + 1 from n where x < 100)"
    assert sql(f"{numbers} select percentile(x, 99), percentile(x, 0) from n") == [(99, 0)]
    one_line_error(weft("sql", f"{numbers} select percentile(x, 101) from n", status=1), "100")


@pytest.mark.parametrize(
    "query",
    [
        "delete from calls",
        "drop table calls",
        "attach 'weft.data' as x; create table x.y(z)",
        "vacuum into 'copy'",
        "select load_extension('x')",
        "select * from cals",
        "selec 1",
    ],
)
def test_sql_changes_nothing(query):
    record(build("simple.c", "-pg"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert weft("sql", query, status=1).stderr.startswith("weft: ")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_traced_text_stays_text_in_every_format():
    name = nasty_recording()
    query = "select distinct caller, -1 as n from calls where name = 'suffer'"
    assert sql(query) == [(name, -1)]
    rows = list(csv.reader(io.StringIO(weft("sql", "--format", "csv", query).stdout)))
    assert rows == [["caller", "n"], [f"'{name}", "-1"]]
    assert weft("sql", "--format", "tsv", query).stdout.count("\t") == 2


def test_dump_json_has_a_line_for_each_row():
    record(build("simple.c", "-pg"))
    rows = [json.loads(line) for line in weft("dump", "--json").stdout.splitlines()]
    assert sorted((row["ts"], row["name"]) for row in rows if row["table"] == "calls") == sorted(
        sql("select ts, name from calls")
    )


@pytest.mark.parametrize("table", ["calls", "syscalls", "counters", "events", "samples", "losses"])
def test_rows_in_the_order_of_names_are_those_of_sqlites_own_sort(table):
    """A unary plus hides a column from the planner."""
    saved = ["-d", ROOT / "tests" / "recordings" / "every-kind.weft"]
    query = f"select *, rowid from {table} order by {{}}name"
    assert sql(query.format(""), *saved) == sql(query.format("+"), *saved) != []
    query = f"select name, count(*), median(dur) from {table} group by {{}}name"
    assert sql(query.format(""), *saved) == sql(query.format("+"), *saved)


def test_names_whose_rows_do_not_fit_in_memory_are_scanned_again():
    record(*EVERY_CALL, build("busy.c", "-O2"), 2, 14_000_000, input="x")
    query = "select name, count(*), max(depth) from calls group by 1"
    rows = sql(query)
    assert {name: count for name, count, _ in rows} == counts() and rows == sorted(rows)


def test_bounds_on_time_compare_as_in_sql():
    record(build("tree.c", "-pg"))
    ts = sql("select ts from calls where name = 'slow'")[1][0]
    for bound in ts, f"{ts}.5", f"'{ts}'", "'x'", "null", -1, 0, 1e30, "x'00'", 2**63 - 1:
        counted = [f"select count(*) from calls where {{0}} {op} {bound}" for op in OPERATORS]
        query = " union all ".join(counted)
        assert sql(query.format("ts")) == sql(query.format("cast(ts + 0 as integer)"))
