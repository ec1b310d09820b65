"""What the collector costs a server, and `weft profile` beside perf."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from builds import WEFT, Command, paired
from measure import Row, at_most, build_empty_hooks, medians, output_of, start_redis

CONFIG = """[bpf.thread_tracker]
[bpf.profiler]
[bpf.nettrack]
[bpf.block_io]
[bpf.perfcounter]
counters = ["context-switches", "page-faults"]
"""
CPU_UTIL, SCHEDTRACE = "[bpf.cpu_util]\n", "[bpf.schedtrace]\n"
SQL = """with recursive c(x) as (select 1 union all select x + 1 from c where x < 2000000)
    select count(distinct x * x % 9973) from c"""


PYTHON = """import json
def walk(n): return n if n < 2 else sum(map(walk, (n - 1, n - 2)))
for i in range(100): json.loads(json.dumps([{str(k): walk(k % 9)} for k in range(1500)]))"""
SOURCE = """#include <map>
#include <string>
int count(const char *word) { std::map<std::string, int> seen; return ++seen[word]; }
"""


def paired_rate(command: Command, rate: Callable[[Command], float]) -> float:
    return paired(command, rate, "us a request", lambda per_second: 1e6 / per_second)


def requests_per_second(prefix: Command, count: int = 150_000) -> float:
    return paired_rate(prefix, lambda words: rate_of_redis(words, count))


def rate_of_redis(prefix: Command, count: int) -> float:
    server, port = start_redis(prefix)
    try:
        load = ["redis-benchmark", "-p", port, "--csv", "-t", "get", "-n", str(count)]
        return float(output_of(load).splitlines()[-1].split('"')[3])
    finally:
        subprocess.run(["redis-cli", "-p", port, "shutdown"], check=False)
        if server.wait():
            sys.exit("bench: the collector failed")


def bench_collect() -> Iterator[Row]:
    def collector(name: str, config: str) -> Command:
        Path(name).write_text(config)
        return [WEFT, "collect", name, "--"]

    exact = CONFIG + CPU_UTIL + "exact_kernel_time = true\n"
    cases = [
        ("all modules, but schedtrace", collector("most.toml", CONFIG + CPU_UTIL), "≥ 0.90"),
        ("all modules, with schedtrace", collector("all.toml", CONFIG + CPU_UTIL + SCHEDTRACE), ""),
        ("all but schedtrace, with `exact_kernel_time`", collector("exact.toml", exact), ""),
        ("empty programs on the syscall hooks", [build_empty_hooks()], ""),
    ]
    prefixes: list[Command] = [[], *(prefix for _, prefix, _ in cases)]
    samples = [[requests_per_second(prefix) for prefix in prefixes] for _ in range(11)]
    plain, *rates = (statistics.median(column) for column in zip(*samples))
    for (what, _, target), ours in zip(cases, rates):
        yield Row(
            f"redis-server under {what}",
            f"{ours:,.0f} requests/s",
            f"alone: {plain:,.0f} requests/s",
            f"{ours / plain:.2f}",
            target,
            not target or ours >= 0.9 * plain,
        )


def bench_profile() -> Iterator[Row]:
    """Both sample at perf's default rate."""
    ours = f'{WEFT} profile -F 4000 "$@" && {WEFT} dump --svg -o flames.svg'
    perf = 'perf record -q -e cpu-clock --call-graph dwarf "$@" && perf script >script'
    Path("count.cc").write_text(SOURCE)
    loads = [
        ["sqlite3", ":memory:", SQL],
        ["/usr/bin/python3", "-c", PYTHON],
        ["g++", "-O2", "-c", "count.cc"],
    ]
    for load in loads:
        plain, *both = medians(load, *(["sh", "-c", line, "sh", *load] for line in (ours, perf)))
        weft, theirs = (usage.wall_s * 1e3 for usage in both)
        name, alone = Path(load[0]).name, plain.wall_s * 1e3
        what = f"{name} to a flame graph"
        yield at_most(f"{what}, added time", weft - alone, theirs - alone, "ms", "perf", 1 / 5)
        ours_kb, perf_kb = (os.path.getsize(file) / 1e3 for file in ("weft.data", "perf.data"))
        yield at_most(f"disk for the profile of {name}", ours_kb, perf_kb, "KB", "perf", 1 / 20)
