"""multi-trace from a recording, and live beside bpftrace."""

import json
import statistics
import sys
from collections.abc import Iterator

from builds import WEFT, paired
from measure import BENCH, ROUNDS, Row, lossless, medians, output_of, run
from syscalls import MOUNT

PAIRS = 2_000_000
STAGES = ["-e", "raw_syscalls:sys_enter/id==110/", "-e", "raw_syscalls:sys_exit/id==110/"]
HISTOGRAM = """
tracepoint:raw_syscalls:sys_enter /pid == cpid && args->id == 110/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /pid == cpid && args->id == 110/ {
    @ns = hist(nsecs - @start[tid]); delete(@start[tid]);
}"""


def pairs_in(text: str) -> int:
    return sum(json.loads(line)["calls"] for line in text.splitlines() if line.startswith("{"))


def cost_ns(text: str) -> float:
    """What the program says that each syscall took."""
    return next(float(line) for line in text.splitlines() if line.replace(".", "").isdigit())


def bench_analysers() -> Iterator[Row]:
    run(["gcc", "-O2", str(BENCH / "syscalls.c"), "-o", "syscalls"])
    load = ["./syscalls", str(PAIRS), "getppid"]
    analyse = [WEFT, "multi-trace", "--json", *STAGES]
    flags = ["--no-calls", "--no-event", "--kernel-buffer", "512M"]
    run([WEFT, "record", *flags, "-E", f"{STAGES[1]},{STAGES[3]}", *load])
    if pairs_in(output_of([*analyse, "-d", "weft.data"])) != PAIRS:
        sys.exit("bench: the recording lacks some pairs")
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
    rounds = ([paired(one, output_of, "ns", cost_ns) for one in commands] for _ in range(ROUNDS))
    outputs = list(zip(*rounds))
    plain, ours, theirs = (statistics.median(map(cost_ns, texts)) for texts in outputs)
    what = "time added per `getppid` by `multi-trace`, live"
    beside = f"bpftrace: {theirs - plain:.1f} ns"
    ratio = f"{(ours - plain) / (theirs - plain):.2f}"
    yield Row(what, f"{ours - plain:.1f} ns", beside, ratio, "", True)
    lossy = sum(pairs_in(text) != PAIRS for text in outputs[1])
    yield lossless("runs of that which lost a pair", lossy)
