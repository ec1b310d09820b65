"""A large recording answers from its summaries, with the results of a full scan."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, WEFT, build, counts, need_tools, record, run, weft
from view_harness import (
    ROUNDS,
    SUMMARY,
    ask,
    chunks_of,
    record_long_run,
    serve,
    without_summaries,
)
from why_harness import sql, why

pytestmark = pytest.mark.slow

EVERY_FIELD = "total,total-avg,total-min,total-max,self,self-avg,self-min,self-max,call,p50,p99"
VIEWS = [
    ["report"],
    ["report", "-f", EVERY_FIELD],
    ["graph"],
    ["dump", "--flame-graph"],
    ["report", "-r", "150ms~900ms"],
    ["graph", "-r", "150ms~900ms"],
    ["why", "--json", "--slowest", 3, "one_round"],
    ["why", "--json", "jump"],
    ["why", "--json", "leaf"],
    ["sql", "select * from functions"],
]
# No call is this deep. But with any filter, each thread is read in one pass and not in parts.
IN_ONE_PASS = ["-D", 1000]


def shown(words, path="weft.data"):
    done = weft(*words, "-d", path)
    return re.sub(r"-d \w+\.data ", "", done.stdout), done.stderr.replace(path, "")


def bytes_read(*words):
    need_tools("strace")
    run("strace", "-f", "-o", "reads", "-e", "pread64", WEFT, *words)
    return sum(map(int, re.findall(r"= (\d+)$", Path("reads").read_text(), re.M)))


def test_the_answers_are_those_of_a_full_scan():
    record_long_run()
    plain = without_summaries()
    size = os.path.getsize(plain)
    assert os.path.getsize("weft.data") < 1.1 * size
    calls = counts()
    assert [calls[name] for name in ("one_round", "tree", "leaf", "jump", "nap")] == [
        *(2 * ROUNDS * each for each in (1, 511, 488, 0.01)),
        3,
    ]
    for words in VIEWS:
        assert shown(words) == shown(words, plain), words
    for words in VIEWS[0], VIEWS[2], VIEWS[4]:
        assert shown([*words, "--raw-times"]) == shown([*words, "--raw-times", *IN_ONE_PASS])
    for words in ["report"], ["graph"], ["why", "leaf"], ["sql", "select p99_dur from functions"]:
        assert bytes_read(*words) < size / 5, words
    assert bytes_read("report", "-d", plain) > size * 0.9

    naps = sql("select ts, dur from calls where name = 'nap' order by ts")
    assert [dur for _, dur in naps] >= [3e8, 2e8, 1e8]
    assert sorted((one["ts"], one["dur"]) for one in why("--slowest", 3, "nap")) == naps
    at = ["why", "--json", "--at", naps[1][0] + 1000, "one_round"]
    assert shown(at) == shown(at, plain) and bytes_read(*at) < size / 5


def test_a_damaged_or_cut_summary_is_ignored():
    record_long_run()
    whole = Path("weft.data").read_bytes()
    damaged = bytearray(whole)
    summaries = [chunk for chunk in chunks_of(whole) if chunk[0] == SUMMARY]
    for _, _, _, end in summaries:
        damaged[end - 1] ^= 1
    Path("damaged.data").write_bytes(damaged)
    Path("cut.data").write_bytes(whole[: summaries[len(summaries) // 2][2] + 60])
    for words in VIEWS[0], VIEWS[2], VIEWS[4], VIEWS[6]:
        assert shown(words, "damaged.data") == shown(words, "cut.data") == shown(words), words


def test_parts_join_across_lost_calls():
    """Chunks of calls are damaged, so that the frames at the two sides of some cuts differ."""
    record_long_run()
    data = bytearray(Path(without_summaries()).read_bytes())
    for _, _, _, end in [chunk for chunk in chunks_of(data) if chunk[0] == 2][::3]:
        data[end - 1] ^= 1
    Path("weft.data").write_bytes(data)
    for words in ["report", "--raw-times", "-f", EVERY_FIELD], ["graph", "--raw-times"]:
        assert weft(*words).stdout == weft(*words, *IN_ONE_PASS).stdout


def test_the_timeline_counts_every_call_at_any_scale(start):
    record_long_run()
    _, link = serve(start)
    ((tid, origin, nap_ts, nap_dur),) = sql(
        "select tid, trace_start(), ts, dur from calls where name = 'nap' limit 1"
    )
    end = max(task["to"] for task in ask(link, "overview")["tasks"])
    nap = nap_ts - origin
    for start_ns, end_ns in (0, end), (nap // 2, nap + 1000), (nap - 50_000, nap + 1000):
        found = ask(link, "timeline", to=end_ns, columns=500, tids=tid, **{"from": start_ns})
        rows = [row["blocks"] for row in found["tracks"][0]["rows"] if row["kind"] == "frame"]
        blocks = [row[at : at + 4] for row in rows for at in range(0, len(row), 4)]
        names = Counter(found["names"][name] for _, _, name, count in blocks if count == 1)
        assert len(blocks) < 20_000 and names["nap"] >= 1 and names["work"] == 1
        assert [nap, min(nap + nap_dur, end_ns), found["names"].index("nap"), 1] in blocks
        within = f"tid = {tid} and ts <= {origin + end_ns} and ts + dur >= {origin + start_ns}"
        ((true_count,),) = sql(
            f"select (select count(*) from calls where {within})"
            f" + (select count(*) from syscalls where {within})"
        )
        # A block at an edge of the view also counts its calls outside. And the two clocks may
        # place a syscall and its caller on different sides of an edge.
        drawn = sum(count for *_, count in blocks)
        assert drawn >= true_count * 0.999 - 2 and (start_ns or drawn <= true_count * 1.001)


def test_functions_has_the_percentiles_of_the_calls():
    record("-P", ".", build("hot.c", "-O1", "-pthread"), 2, status=3)
    ours = "select min_dur, p50_dur, p90_dur, p99_dur, max_dur from functions"
    exact = "min(dur), median(dur), percentile(dur, 90), percentile(dur, 99), max(dur)"
    (found,) = sql(f"{ours} where name = 'mix'", "--raw-times")
    assert found == pytest.approx(sql(f"select {exact} from calls where name = 'mix'")[0], 0.02, 2)
    for floor in "> 500", ">= 500.5", "> -1", "> 'a'", "> null":
        query = "select count(*) from calls where {}dur " + floor
        assert sql(query.format("")) == sql(query.format("+")), floor


def test_a_compiler_whose_call_tree_is_too_large_to_store():
    source = ROOT / "src" / "query" / "summary" / "codec.c"
    run("gcc", "-E", "-D_GNU_SOURCE", "-I", ROOT / "src", source, "-o", "codec.i")
    cc1 = run("gcc", "-print-prog-name=cc1").stdout.strip()
    weft("record", "-P", ".", cc1, "-quiet", "-O2", "codec.i")
    plain = without_summaries()
    chunks = chunks_of(Path("weft.data").read_bytes())
    classes = {group for kind, group, _, _ in chunks if kind == SUMMARY}
    assert classes >= {0, 1, 3} and 2 not in classes
    for words in VIEWS[1], ["report", "-r", "50ms~"], ["why", "--json", "malloc"]:
        assert shown(words) == shown(words, plain), words
