"""What a recording with no flags costs real programs, and how true its report is."""

import csv
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from builds import WEFT, Command
from long_runs import QUERIES, QUIET, SCRIPT, sized
from measure import Row, at_most, medians, output_of, run, start_redis

RUN_S = 3
RECORD = [*QUIET, WEFT, "record"]
LUA = """local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
for round = 1, SIZE // 2000 do
  local words = {}
  for i = 1, 20000 do words[i] = string.format("%d:%s", i * 7919 % 10007, tostring(i)) end
  table.sort(words)
  assert(#table.concat(words, ","):gsub("%d+:", "") + fib(22) > 0)
end"""
PERL = """my %seen; sub mix { return ($_[0] * 7919) % 100003 }
for my $i (1 .. SIZE * 10) {
    my $text = join ",", map { mix($_ + $i) } 1 .. 3;
    $seen{$1}++ if $text =~ /^([0-9]+),/;
}"""
TEMPLATES = """#include <map>
#include <regex>
#include <string>
int count(const std::string &text) {
    std::map<std::string, int> seen;
    std::regex word("[a-z]+");
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        seen[at->str()]++;
    return seen.size();
}"""
SMALL_FILE = """#include <stdio.h>
#include <string.h>
int NAME(const char *text) { return printf("%zu", strlen(text)); }
"""


def programs() -> Iterator[Command]:
    Path("words.cc").write_text(TEMPLATES, "utf-8")
    yield sized(["lua5.4", "-e", LUA], RUN_S)
    yield sized(["perl", "-e", PERL], RUN_S)
    yield sized(["/usr/bin/python3", "-c", SCRIPT], RUN_S)
    yield sized(["sqlite3", ":memory:", QUERIES], RUN_S)
    yield ["g++", "-O2", "-c", "words.cc"]


def shares_of_self_time() -> dict[str, float]:
    """A profile has no waits, so the recording's are left out too."""
    query = "select name, self_dur from functions where name not like 'linux:schedule%'"
    table = output_of([WEFT, "sql", "--format", "csv", query]).splitlines()[1:]
    times = {name: int(ns) for name, ns in csv.reader(table)}
    total = sum(times.values())
    return {name: ns / total for name, ns in times.items()}


def overlap(one: dict[str, float], other: dict[str, float]) -> float:
    return sum(min(share, other.get(name, 0)) for name, share in one.items())


def overlap_row(name: str, load: Command) -> Row:
    """Each figure is the mean over all the pairs that three runs of each kind give."""
    profiles, recordings = [], []
    for _ in range(3):
        run([*QUIET, WEFT, "profile", *load])
        profiles.append(shares_of_self_time())
        run([*RECORD, *load])
        recordings.append(shares_of_self_time())
    best = statistics.mean(overlap(profiles[i - 1], profiles[i]) for i in range(3))
    ours = statistics.mean(overlap(one, other) for one in recordings for other in profiles)
    what, beside = f"overlap of {name}'s report with its profile", f"two profiles: {best:.2f}"
    return Row(what, f"{ours:.2f}", beside, f"{best - ours:.2f}", "≤ 0.05", best - ours <= 0.05)


def bench_default() -> Iterator[Row]:
    for load in programs():
        name = Path(load[0]).name
        plain, ours = medians(load, [*RECORD, *load], rounds=15)
        yield at_most(f"{name} under `record`", ours.wall_s, plain.wall_s, "s", "untraced", 1.1)


def bench_truth() -> Iterator[Row]:
    for load in programs():
        yield overlap_row(Path(load[0]).name, load)


def slow_command_row() -> Row:
    """`call` runs each of redis's commands. One of them sleeps, once the budget has acted."""
    server, port = start_redis(RECORD + ["--"], "--enable-debug-command", "local")
    load = ["redis-benchmark", "-p", port, "-q", "-t", "get,set", "-n", "100000"]
    try:
        run(load)
        run(["redis-cli", "-p", port, "debug", "sleep", "0.05"])
    finally:
        subprocess.run(["redis-cli", "-p", port, "shutdown"], check=False)
        server.wait()
    if "# dropped" not in output_of([WEFT, "info"]):
        sys.exit("bench: nothing was dropped from redis-server")
    query = "select coalesce(max(dur), 0) from calls where name = 'call'"
    ms = int(output_of([WEFT, "sql", "--format", "tsv", query]).split()[-1]) / 1e6
    what = "a planted call of redis's command handler, in `calls`"
    return Row(what, f"{ms:.2f} ms", "planted: 50 ms", "", "50 to 51 ms", 50 <= ms <= 51)


def bench_build() -> Iterator[Row]:
    names = [f"file{i}" for i in range(100)]
    for name in names:
        Path(f"{name}.c").write_text(SMALL_FILE.replace("NAME", name), "utf-8")
    Path("Makefile").write_text(f"CFLAGS = -O2\nall: {'.o '.join(names)}.o\n", "utf-8")
    make = ["make", "-B", "-s", "CC=gcc"]
    cold = ["sh", "-c", 'rm -rf cache; XDG_CACHE_HOME=$PWD/cache exec "$@"', "sh"]
    plain, warm, first = medians(make, [*RECORD, *make], [*cold, *RECORD, *make], rounds=7)
    shutil.rmtree("cache")
    for cache, usage, limit in ("warm", warm, 1.15), ("cold", first, 1.3):
        what = f"a build of 100 small C files, {cache} cache"
        yield at_most(what, usage.wall_s, plain.wall_s, "s", "untraced", limit)


def stated_overhead_s() -> float:
    stated = re.search(r"estimated overhead.*\(([\d.]+) +(\w+), for", output_of([WEFT, "info"]))
    if not stated:
        sys.exit("bench: `weft info` states no overhead")
    return float(stated[1]) * {"s": 1, "ms": 1e-3, "us": 1e-6}[stated[2]]


def bench_estimate() -> Iterator[Row]:
    """These cost so much more recorded than alone that the difference can be measured."""
    Path("one.c").write_text("int one;\n", "utf-8")
    cases: list[tuple[str, Command, Command]] = [
        ("`gcc -c` on one line", [], ["gcc", "-c", "one.c"]),
        ("lua5.4 with every call", ["--overhead", "none"], sized(["lua5.4", "-e", LUA], 0.3)),
    ]
    for name, flags, load in cases:
        runs = [
            (run([*RECORD, *flags, *load]).wall_s - run(load).wall_s, stated_overhead_s())
            for _ in range(7)
        ]
        added, stated = (statistics.median(column) for column in zip(*runs))
        yield Row(
            f"overhead that `info` states for {name}",
            f"{stated * 1e3:.0f} ms",
            f"measured: {added * 1e3:.0f} ms",
            f"{stated / added:.2f}",
            "0.75 to 1.25",
            0.75 <= stated / added <= 1.25,
        )
