"""`weft trace` beside perf trace and strace."""

import os
import re
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from builds import WEFT, Command
from measure import BENCH, Row, at_most, build_empty_hooks, lossless, medians, run, stated_ns

# perf needs tracefs, which is mounted for it alone.
MOUNT = 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@" 2>/dev/null'
PERF = ["unshare", "-m", "sh", "-c", MOUNT, "sh", "perf", "trace"]
RING = ["-m", "64M"]
STRACE = ["strace", "-f"]
TRACE = [WEFT, "trace"]


def to_file(tracer: Command, name: str, *words: str) -> Command:
    return [*tracer, "-o", f"{name}.trace", *words]


def check_lines(name: str, syscall: str, count: int) -> None:
    text = Path(f"{name}.trace").read_bytes()
    kept = text.count(f" {syscall}(".encode())
    # perf mismatches a few entries and exits when the program moves to another CPU.
    if kept < (count * 0.999 if name == "perf" else count) or b"LOST" in text:
        sys.exit(f"bench: {name} printed {kept} of {count} syscalls")


def printed(syscall: str) -> Iterator[Row]:
    """The time to the last line of output, less that of a run with one syscall."""
    notices = Path(f"{syscall}.notices")
    noted = ["sh", "-c", f'exec "$@" 2>>{notices}', "sh", *TRACE]
    tracers = {"weft": [*noted, *RING], "perf": [*PERF, *RING], "strace": STRACE}
    counts = {"plain": 2_000_000, "weft": 2_000_000, "perf": 200_000, "strace": 50_000}
    commands = []
    for name, count in counts.items():
        tracer = to_file(tracers[name], name) if name in tracers else []
        commands += [[*tracer, "./syscalls", str(n), syscall] for n in (1, count)]
    walls = [usage.wall_s for usage in medians(*commands)]
    lossy = len(re.findall(r"lost \d+ syscalls", notices.read_text()))
    for name in tracers.keys() - (["weft"] if lossy else []):
        check_lines(name, syscall, counts[name])
    plain, ours, perf, strace = (
        (long - short) / count * 1e9
        for short, long, count in zip(walls[::2], walls[1::2], counts.values())
    )
    what = f"time added per printed `{syscall}`"
    yield at_most(what, ours - plain, perf - plain, "ns", "`perf trace`", 1 / 10)
    yield at_most(what, ours - plain, strace - plain, "ns", "strace", 1 / 25)
    yield lossless(f"runs that lost a `{syscall}`", lossy)


def find() -> Iterator[Row]:
    load = ["find", "/usr"]
    run(load)
    plain, ours = medians(load, to_file(TRACE, "weft", *load), rounds=9)
    check_lines("weft", "getdents64", 1000)
    what = "`find /usr`, printed to a file"
    yield at_most(what, ours.wall_s * 1e3, plain.wall_s * 1e3, "ms", "untraced", 2)


def not_printed() -> Iterator[Row]:
    load = ["./syscalls", "2000000", "getppid"]
    commands = [
        load,
        [build_empty_hooks(), *load],
        to_file(TRACE, "weft", "-e", "openat", *load),
        # The shell is traced, but its children are not.
        to_file(TRACE, "weft", "--no-inherit", "sh", "-c", '"$@"; :', "sh", *load),
    ]
    samples = [[stated_ns(command) for command in commands] for _ in range(9)]
    plain, empty, filtered, other = (statistics.median(column) for column in zip(*samples))
    yield at_most("a syscall that is filtered out", filtered, empty, "ns", "empty programs", 1.15)
    beside = f"with no tracer: {plain:.1f} ns"
    what = "a syscall of a process that is not traced"
    yield Row(what, f"{other:.1f} ns", beside, f"{other / plain:.2f}", "", True)


def bench_syscalls() -> Iterator[Row]:
    if os.geteuid():
        sys.exit("bench: the group syscalls needs root")
    run(["gcc", "-O2", str(BENCH / "syscalls.c"), "-o", "syscalls"])
    yield from printed("getppid")
    yield from printed("read")
    yield from find()
    yield from not_printed()
    ours, perf = medians(to_file(TRACE, "weft", "true"), to_file(PERF, "perf", "true"), rounds=11)
    what = "start-up of `weft trace`"
    yield at_most(what, ours.wall_s * 1e3, perf.wall_s * 1e3, "ms", "`perf trace`", 0.5)
