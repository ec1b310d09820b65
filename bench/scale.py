"""Real programs from end to end, and runs that are ten times larger in each direction."""

import shutil
import sys
import time
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

from builds import WEFT, Command, paired
from measure import BENCH, Row, medians, output_of, peak_once_mb, run

LOOP = """var sum = 0;
function mix(n) { return (n * 7 + String(n).length) % 1000; }
for (var i = 0; i < 200000; i++) sum += mix(i);"""
THREADS = """#include <pthread.h>
#include <stdlib.h>
static pthread_barrier_t all;
__attribute__((noinline)) long leaf(long x) { __asm__ volatile("nop;nop;nop;nop"); return x + 1; }
void *work(void *unused)
{
    for (long i = 0; i < 20000; i = leaf(i)) if (i == 10000) pthread_barrier_wait(&all);
    return unused;
}
int main(int argc, char **argv)
{
    static pthread_t threads[2000];
    const int count = atoi(argv[argc - 1]);
    pthread_barrier_init(&all, 0, count);
    for (int i = 0; i < count; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}"""
EVERY_CALL = [WEFT, "record", "--overhead", "none"]


def calls_of(tracer: str = WEFT) -> dict[str, int]:
    rows = [line.split(None, 5) for line in output_of([tracer, "report"]).splitlines()[2:]]
    return {row[5].split(" [")[0]: int(row[4]) for row in rows if len(row) == 6}


def bench_programs() -> Iterator[Row]:
    """uftrace patches fewer of sqlite3's functions, so each row says how many calls were kept."""
    source = ["-I/usr/share/duktape", str(BENCH.parent / "examples/duktape/run.c")]
    builds: dict[str, Command] = {"duktape": [], "duktape-pg": ["-pg"]}
    for name, flags in builds.items():
        run(["gcc", "-O1", *flags, *source, "/usr/share/duktape/duktape.c", "-lm", "-o", name])
    Path("loop.js").write_text(LOOP, "utf-8")
    script = ["loop.js", "/etc/passwd"]
    sqlite = [
        str(shutil.which("sqlite3")),
        ":memory:",
        f".read {BENCH.parent}/examples/sqlite/demo.sql",
    ]
    for title, plain, traced in [
        ("Duktape with `-pg`", ["./duktape", *script], ["./duktape-pg", *script]),
        ("Debian's sqlite3, patched", sqlite, ["-P", ".", "-P", ".@libsqlite3", *sqlite]),
    ]:
        tracers = [[tool, "record", "--no-event", "--logfile", "log"] for tool in (WEFT, "uftrace")]
        alone, *both = medians(plain, *([*tracer, *traced] for tracer in tracers))
        ours, theirs = (
            f"{usage.wall_s / alone.wall_s:.1f} x, {sum(calls_of(tool).values()) / 1e6:.1f} M calls"
            for usage, tool in zip(both, (WEFT, "uftrace"))
        )
        ratio = f"{both[0].wall_s / both[1].wall_s:.2f}"
        yield Row(f"slow-down of {title}", ours, f"uftrace: {theirs}", ratio, "", True)


def cost_of(command: Command) -> tuple[float, float]:
    def measure(words: Command) -> tuple[float, float]:
        Path("weft.data.old").unlink(missing_ok=True)
        start = time.perf_counter()
        memory_mb = peak_once_mb(words)
        return time.perf_counter() - start, memory_mb

    return paired(command, measure, "s", itemgetter(0))


def growth(unit: str, sizes: list[int], command: Command, name: str, each: float) -> Iterator[Row]:
    """The command takes a size, and must call `name` `each` times for every unit of it."""
    costs = []
    for size in sizes:
        words = [word.replace("SIZE", str(size)) for word in command]
        costs.append([cost_of([*EVERY_CALL, *words]), cost_of([WEFT, "report"])])
        if calls_of()[name] != int(size * each):
            sys.exit(f"bench: calls are missing with {size} {unit}")
    for title, (small, large) in zip(("`record`", "`report`"), zip(*costs)):
        yield compared(f"{title}, {sizes[1]:,} {unit}", f"{sizes[0]:,}", small, large, 10)


def compared(
    what: str, other: str, small: tuple[float, float], large: tuple[float, float], factor: float
) -> Row:
    ours, theirs = (f"{time_s:.2f} s, {memory_mb:.0f} MB" for time_s, memory_mb in (large, small))
    ratio = large[0] / small[0] / factor
    return Row(what, ours, f"{other}: {theirs}", f"{ratio:.2f}", "≤ 1.50", ratio <= 1.5)


def bench_scale() -> Iterator[Row]:
    """A ratio is of the time for each unit of work."""
    Path("threads.c").write_text(THREADS, "utf-8")
    run(["gcc", "-O2", "threads.c", "-o", "threads"])
    loop = "i=0; while [ $((i += 1)) -le SIZE ]; do ./calls 3 1; done"
    yield from growth("calls", [10**8, 10**9], ["./calls-pg", "SIZE", "1"], "both", 1 / 3)
    yield from growth("threads", [200, 2000], ["./threads", "SIZE"], "leaf", 20000)
    yield from growth("processes", [1000, 10000], ["sh", "-c", loop], "both", 1)

    costs, functions = [], []
    for library, program in ("libsqlite3", "sqlite3"), ("libLLVM", "clang"):
        costs.append(cost_of([WEFT, "record", "-P", f".@{library}", program, "--version"]))
        rows = [line.split() for line in output_of([WEFT, "info", "--patches"]).splitlines()]
        functions.append(next(int(row[2]) for row in rows if len(row) == 6 and library in row[5]))
    what = f"`record`, {functions[1]:,} functions of libLLVM"
    other = f"{functions[0]:,} of libsqlite3"
    yield compared(what, other, costs[0], costs[1], functions[1] / functions[0])
