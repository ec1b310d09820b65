"""multi-trace from a recording, and live beside bpftrace."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator

from measure import BENCH, WEFT, Command, Row, medians, output_of, run
from syscalls import MOUNT

PAIRS = 2_000_000
STAGES = ["-e", "raw_syscalls:sys_enter/id==110/", "-e", "raw_syscalls:sys_exit/id==110/"]
HISTOGRAM = """
tracepoint:raw_syscalls:sys_enter /pid == cpid && args->id == 110/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /pid == cpid && args->id == 110/ {
    @ns = hist(nsecs - @start[tid]); delete(@start[tid]);
}"""


def check_pairs(text: str) -> None:
    pairs = sum(json.loads(line)["calls"] for line in text.splitlines() if line.startswith("{"))
    if pairs != PAIRS:
        sys.exit(f"bench: multi-trace found {pairs} of {PAIRS} pairs")


def cost_ns(command: Command) -> float:
    """What the program says that each syscall took."""
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    if command[0] == WEFT:
        check_pairs(text)
    return next(float(line) for line in text.splitlines() if line.replace(".", "").isdigit())


def bench_analysers() -> Iterator[Row]:
    run(["gcc", "-O2", str(BENCH / "syscalls.c"), "-o", "syscalls"])
    load = ["./syscalls", str(PAIRS), "getppid"]
    analyse = [WEFT, "multi-trace", "--json", *STAGES]
    run([WEFT, "record", "--no-calls", "--no-event", "-E", f"{STAGES[1]},{STAGES[3]}", *load])
    check_pairs(output_of([*analyse, "-d", "weft.data"]))
    (usage,) = medians(["taskset", "-c", "0", *analyse, "-d", "weft.data"])
    rate = 2 * PAIRS / usage.wall_s / 1e6
    what = "`multi-trace` on a recording, one core"
    yield Row(what, f"{rate:.1f} M events/s", "", "", "≥ 5 M events/s", rate >= 5)

    mounted = ["unshare", "-m", "sh", "-c", MOUNT, "sh"]
    commands = [
        load,
        [*analyse, *load],
        [*mounted, "bpftrace", "-e", HISTOGRAM, "-c", " ".join(load)],
    ]
    samples = [[cost_ns(command) for command in commands] for _ in range(5)]
    plain, ours, theirs = (statistics.median(column) for column in zip(*samples))
    what = "time added per `getppid` by `multi-trace`, live"
    beside = f"bpftrace: {theirs - plain:.1f} ns"
    ratio = f"{(ours - plain) / (theirs - plain):.2f}"
    yield Row(what, f"{ours - plain:.1f} ns", beside, ratio, "nothing lost", True)
