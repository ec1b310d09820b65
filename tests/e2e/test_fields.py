"""The newer fields and formats of report, graph, dump and info, against SQL and planted values."""

import csv
import json
import os
import platform
import re
import statistics
from pathlib import Path

import pytest
from harness import ROOT, build, masked, need, need_root, record, run, weft


def table(*words):
    text = weft("report", "--format=csv", *words).stdout
    assert text.startswith("#")
    rows = list(csv.DictReader(text[1:].splitlines()))
    return {list(row.values())[-1]: row for row in rows}


def single_calls(name):
    query = f"select ts, dur from calls where name = '{name}' order by dur, ts"
    rows = json.loads(weft("sql", "--format=json", query).stdout)
    return [(row["ts"], row["dur"]) for row in rows]


def subject(*flags):
    return build(ROOT / "tests/oracle/subject.c", *flags)


def test_deviations_extremes_and_their_timestamps():
    record(build("tree.c"))
    calls = single_calls("leaf")
    times = [ns for _, ns in calls]
    fields = "total-min,total-max,total-stdv,total-min-ts,total-max-ts"
    row = table("--raw-times", "-f", fields)["leaf"]
    error = statistics.pstdev(times) / len(times) ** 0.5 / statistics.mean(times)
    assert float(row["Total stdv"]) == pytest.approx(100 * error, abs=0.006)
    for end, ns in ("min", times[0]), ("max", times[-1]):
        start = min(ts for ts, other in calls if other == ns)
        assert int(row[f"Total {end}"]) == ns
        assert int(row[f"Total {end} ts"].replace(".", "")) == start
    by_deviation = table("-f", "self-stdv", "-s", "self-stdv")
    deviations = [float(row["Self stdv"]) for row in by_deviation.values()]
    assert deviations == sorted(deviations, reverse=True) and deviations[0] > 0

    # With one path to it, a node of the graph has the figures of the report.
    fields = ["-f", "total-avg,total-min,total-max,self-avg,self-min,self-max", "--raw-times"]
    of_report = re.search(r".*(?=  leaf\n)", weft("report", *fields).stdout)[0]
    of_graph = re.search(r".*(?= : \(\d+\) leaf\n)", weft("graph", *fields, "leaf").stdout)[0]
    times = [re.findall(r"[\d.]+ +\w+", line) for line in (of_report, of_graph)]
    assert times[0] == [times[1][at] for at in (0, 2, 1, 3, 5, 4)]


def test_the_cpus_that_each_function_ran_on():
    need_root()
    need(len(os.sched_getaffinity(0)) > 1, "needs two CPUs")
    first, second = sorted(os.sched_getaffinity(0))[:2]
    Path("a.c").write_text(
        "#define _GNU_SOURCE\n#include <sched.h>\n"
        "void move(int n) {"
        "  cpu_set_t s = {0}; CPU_SET(n, &s); sched_setaffinity(0, sizeof s, &s); }"
        "void here() {} void there() {}"
        f"int main() {{ move({first}); here(); move({second}); there(); }}"
    )
    run("gcc", "a.c", "-o", "moves")
    weft("record", "./moves")
    rows = table("-f", "cpu-count,cpu-list,cpu-mask", "--no-event")
    for name, cpu in ("here", first), ("there", second):
        assert list(rows[name].values()) == ["1", str(cpu), hex(1 << cpu), name]
    both = 1 << first | 1 << second
    assert int(rows["main"]["CPU mask"], 16) & both == both
    record("./moves")
    assert "no scheduling" in weft("report", "-f", "cpu-list").stderr


def test_csv_has_the_function_last_and_quotes_only_what_needs_it():
    Path("a.cc").write_text(
        "template <class A, class B> void pair() {} int main() { pair<int, char>(); }"
    )
    run("g++", "-g", "a.cc", "-o", "pairs")
    record("--srcline", "./pairs")
    words = ["--format", "csv", "--raw-times", "--demangle", "full", "-s", "func"]
    name = "void pair<int, char>()"
    ((_, main_ns),) = single_calls("main")
    assert re.fullmatch(
        r"#Total time,Self time,Calls,Function\n"
        rf'{main_ns},\d+,1,main\n(\d+),\1,1,"{re.escape(name)}"\n',
        weft("report", *words).stdout,
    )
    assert table(*words, "--srcline")[name]["Source"] == "a.cc:1"
    assert table("--task")["pairs"]["Num funcs"] == "2"
    record("-d", "other", "-D", 1, "./pairs")
    changed = table(*words, "--diff", "other", "--diff-policy", "full", "-f", "call")
    assert list(changed[name].values()) == ["1", "", "-1", name]


def test_each_format_of_dump_has_two_spellings():
    record(build("tree.c"))
    for name in "chrome", "flame-graph", "graphviz", "mermaid", "json":
        assert weft("dump", "--format", name).stdout == weft("dump", f"--{name}").stdout != ""
    assert weft("dump", "--format=html", "--chrome").stdout == weft("dump", "--chrome").stdout
    assert weft("replay", "--format=chrome").stdout == weft("replay").stdout


def test_a_name_stays_text_in_mermaid():
    record(build("tree.c", name='<b>"];x`&'))
    page = weft("dump", "--mermaid").stdout
    assert '0_0["#60;b#62;#34;#93;#59;x#96;#38;"] -->|1| 1_' in page and "<b>" not in page


def test_info_about_this_system_needs_no_recording():
    shown = dict(re.findall(r"# (.*?) +: (.*)", weft("info", "--system").stdout))
    assert shown["kernel version"] == f"Linux {platform.release()}"
    assert shown["kptr_restrict"] == Path("/proc/sys/kernel/kptr_restrict").read_text().strip()


def graphs(*words):
    text = weft("graph", "-f", "none", *words).stdout
    parts = re.split(r"# Function Call Graph for '(.*)'.*", text)
    calls = [re.findall(r"\((\d+)\) (?:mid|execl)\b", part) for part in parts[2::2]]
    return list(zip(parts[1::2], calls))


@pytest.mark.parametrize("flags", [[], ["--no-event"]])
def test_each_program_has_its_own_graph_also_after_a_merge(flags):
    subject()
    weft("record", *flags, "--overhead", "none", "sh", "-c", "./subject; exec ./subject exec")
    shell = Path("/bin/sh").resolve().name
    expected = [("subject", ["3"]), ("subject", ["3"]), ("subject", ["2", "1"]), (shell, [])]
    assert sorted(graphs()) == sorted(expected)
    assert sorted(graphs("mid")) == [("mid", ["2"]), ("mid", ["3"]), ("mid", ["3"])]
    record("-d", "other", "true")
    weft("merge", "weft.data", "other", "-o", "both")
    assert sorted(calls for _, calls in graphs("-d", "both") if calls) == [["2", "1"], ["3"], ["3"]]


def test_a_thread_has_its_new_name_from_then_on():
    need_root()
    weft("record", subject(), "threads")
    replay = weft("replay", "-f", "task", "--no-event", "-F", "worker", "-D", 2, "--no-libcall")
    shown = masked(replay.stdout)
    assert re.findall(r"(\w+) \| +leaf", shown) == ["subject", "renamed"]
