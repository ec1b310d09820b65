"""Questions to a very large recording, on the command line and in the viewer."""

import importlib
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from builds import WEFT, Command
from measure import BENCH, Row, at_most, medians, run, under

sys.path.append(str(BENCH.parent / "tests" / "e2e"))
browser: Any = importlib.import_module("browser")

QUIET = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
ZOOM = """(async () => {
    const start = performance.now();
    zoom(1 / 2, 0.37);
    while (fetching.isBusy) await new Promise(go => setTimeout(go));
    return performance.now() - start;
})()"""
FIRST_PICTURE = "[...lanes.values()].some(lane => lane.data) && !fetching.isBusy"
ZOOMS = 30


def record(path: str, calls: int) -> Command:
    return [WEFT, "record", "-d", path, "./calls-pg", str(calls), "1"]


def bench_questions_of_20_million() -> Iterator[Row]:
    run(record("middle.data", 20_000_000))
    run(["uftrace", "record", "./calls-pg", "20000000", "1"])
    questions = [["report"], ["sql", "select name, calls from functions"]]
    commands = [[WEFT, *words, "-d", "middle.data"] for words in questions]
    theirs, *ours = medians(["uftrace", "report"], *commands)
    for words, usage in zip(questions, ours):
        gain, beside = theirs.wall_s / usage.wall_s, f"`uftrace report`: {theirs.wall_s:.2f} s"
        what, time_ms = f"`{words[-1]}`, 20 million calls", f"{usage.wall_s * 1e3:.1f} ms"
        yield Row(what, time_ms, beside, f"{gain:.0f} x", "≥ 100 x", gain >= 100)
    for query in "count(*) from calls where dur > 1e4", "name, max(dur) from calls group by 1":
        (usage,) = medians([WEFT, "sql", "-d", "middle.data", f"select {query}"], rounds=3)
        yield Row(f"`select {query}`", f"{usage.wall_s * 50:.0f} ns a call", "", "", "", True)


def share_row(title: str, path: str) -> Row:
    """The summaries follow the first end chunk, whose kind is 5."""
    end = re.search(rb"WFCK\x05\0{19}", Path(path).read_bytes())
    assert end
    share = 100 * (os.path.getsize(path) / end.start() - 1)
    return under(f"size added by summaries, {title}", share, "%", 10)


def peak_resident_mb(pid: int | str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text("utf-8").splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def bench_viewer(path: str) -> Iterator[Row]:
    with browser.chromium() as tab:
        start = time.perf_counter()
        command = [WEFT, "view", "--no-open", "-d", path]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert server.stdout
        tab.open(server.stdout.readline().strip(), settles=False)
        tab.until(FIRST_PICTURE)
        first_ms = (time.perf_counter() - start) * 1e3
        zooms_ms = [tab.value(ZOOM) for _ in range(ZOOMS)]
        tab.settle()
        session, tab.session = tab.session, None
        processes = tab.call("SystemInfo.getProcessInfo")["processInfo"]
        tab.session = session
        tab_mb = max(peak_resident_mb(one["id"]) for one in processes if one["type"] == "renderer")
        server.terminate()
        server_mb = os.wait4(server.pid, 0)[2].ru_maxrss * 1024 / 1e6
    yield under("the viewer's first picture, a billion calls", first_ms, "ms", 1000)
    median = f"median: {statistics.median(zooms_ms):.0f} ms"
    what = f"the slowest of {ZOOMS} zooms, down to single calls"
    yield under(what, max(zooms_ms), "ms", 100, median)
    yield under("memory of the server's largest process", server_mb, "MB", 500)
    yield under("memory of the tab", tab_mb, "MB", 500)


def bench_summaries() -> Iterator[Row]:
    yield from bench_questions_of_20_million()
    sqlite = ["sqlite3", ":memory:", f".read {BENCH}/summaries.sql"]
    run([*QUIET, WEFT, "record", "-d", "sqlite.data", "-P", ".@libsqlite3", *sqlite])
    yield share_row("sqlite3", "sqlite.data")
    run(record("small.data", 10**7))
    whole_s = run(record("large.data", 10**9)).wall_s
    info = subprocess.check_output([WEFT, "info", "-d", "large.data"], text=True).splitlines()
    ran_s = next(float(line.split(":")[1].split()[0]) for line in info if "elapsed time" in line)
    what, beside = "summarising a billion calls", f"the traced run: {ran_s:.1f} s"
    yield Row(what, f"{whole_s - ran_s:.1f} s", beside, f"{whole_s / ran_s - 1:.2f}", "", True)
    for words in ["report"], ["why", "both"]:
        paths = "large.data", "small.data", "middle.data"
        large, *smaller = medians(*([WEFT, *words, "-d", path] for path in paths), rounds=11)
        what = f"`{' '.join(words)}`, a billion calls"
        for usage, peer in zip(smaller, ("10 million, scanned", "20 million")):
            yield at_most(what, large.wall_s * 1e3, usage.wall_s * 1e3, "ms", peer, 3)
    yield from bench_viewer("large.data")
    yield share_row("a billion calls", "large.data")
