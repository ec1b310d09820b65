"""What the collector costs a server, and `weft profile` beside perf."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import WEFT, Command, Row, at_most, medians, output_of, start_redis

CONFIG = """[bpf.thread_tracker]
[bpf.cpu_util]
[bpf.profiler]
[bpf.nettrack]
[bpf.block_io]
[bpf.perfcounter]
counters = ["context-switches", "page-faults"]
"""
SQL = """with recursive c(x) as (select 1 union all select x + 1 from c where x < 2000000)
    select count(distinct x * x % 9973) from c"""


def requests_per_second(prefix: Command) -> float:
    server, port = start_redis(prefix)
    try:
        load = ["redis-benchmark", "-p", port, "--csv", "-t", "get", "-n", "150000"]
        return float(output_of(load).splitlines()[-1].split('"')[3])
    finally:
        subprocess.run(["redis-cli", "-p", port, "shutdown"], check=False)
        if server.wait():
            sys.exit("bench: the collector failed")


def bench_collect() -> Iterator[Row]:
    Path("most.toml").write_text(CONFIG)
    Path("all.toml").write_text(CONFIG + "[bpf.schedtrace]\n")
    prefixes = [[], *([WEFT, "collect", name, "--"] for name in ("most.toml", "all.toml"))]
    samples = [[requests_per_second(prefix) for prefix in prefixes] for _ in range(11)]
    plain, most, every = (statistics.median(column) for column in zip(*samples))
    for what, ours, target in ("but schedtrace", most, "≥ 0.90"), ("with schedtrace", every, ""):
        yield Row(
            f"redis-server under all modules, {what}",
            f"{ours:,.0f} requests/s",
            f"alone: {plain:,.0f} requests/s",
            f"{ours / plain:.2f}",
            target,
            not target or ours >= 0.9 * plain,
        )


def bench_profile() -> Iterator[Row]:
    """Both sample at the same rate. The program's own time is part of neither's cost."""
    load = ["sqlite3", ":memory:", SQL]
    ours = f'{WEFT} profile -F 999 "$@" && {WEFT} dump --svg -o flames.svg'
    perf = 'perf record -q -e cpu-clock -F 999 --call-graph dwarf "$@" && perf script >script'
    plain, weft, theirs = (
        usage.wall_s * 1e3
        for usage in medians(load, *(["sh", "-c", line, "sh", *load] for line in (ours, perf)))
    )
    what = "profile to a flame graph"
    yield at_most(f"{what}, whole", weft, theirs, "ms", "`perf record` and `script`", 1 / 5)
    yield at_most(f"{what}, less the program", weft - plain, theirs - plain, "ms", "perf", 1 / 5)
    ours_kb, perf_kb = (os.path.getsize(name) / 1e3 for name in ("weft.data", "perf.data"))
    yield at_most("disk for that profile", ours_kb, perf_kb, "KB", "perf", 1 / 20)
