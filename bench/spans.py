"""libweft beside LTTng-UST. It needs Debian's liblttng-ust-dev and lttng-tools."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from builds import WEFT, Command
from measure import BENCH, Row, at_most, output_of, run, stated_ns, under

COUNT = 10_000_000
LIBRARY = BENCH.parent / "build" / "libweft"
# Its daemons get namespaces of their own, and end with them.
LTTNG = f"""mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; export LTTNG_HOME=$PWD
{{ lttng-sessiond --daemonize --no-kernel; lttng create bench --output=$PWD/lttng
lttng enable-channel -u --subbuf-size=4M --num-subbuf=8 big; lttng enable-event -u -c big 'bench:*'
lttng start; }} >/dev/null
./spans-lttng {COUNT // 5}; lttng stop 2>&1 | grep -i discarded || :; rm -r lttng"""


def collected(log_filter: str) -> Command:
    config = f'buffer_size = 268435456\n[[user]]\nsocket = "sock"\nlog_filter = "{log_filter}"'
    Path(f"{log_filter}.toml").write_text(config)
    options = f"{log_filter}.toml", "--data", f"{log_filter}.data", "-o", "/dev/null"
    return [WEFT, "collect", *options, "--", "env", "WEFT_SOCKET=sock"]


def bench_spans() -> Iterator[Row]:
    build = ["gcc", "-O2", str(BENCH / "spans.c"), f"-I{BENCH}", f"-I{BENCH}/../libweft/include"]
    build += [f"-L{LIBRARY}", "-lweft", f"-Wl,-rpath,{LIBRARY}"]
    run([*build, "-o", "spans"])
    run([*build, "-o", "spans-lttng", "-DLTTNG", "-llttng-ust"])
    load = ["./spans", str(COUNT)]
    commands = [
        ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", LTTNG],
        [WEFT, "record", "--no-event", *load],
        [*collected("info"), *load, "wait"],
        [*collected("warn"), *load, "wait"],
        load,
    ]
    samples = [
        [run(["./floor", str(COUNT)]).wall_s / COUNT * 1e9, *map(stated_ns, commands)]
        for _ in range(7)
    ]
    floor, lttng, recorded, live, muted, idle = (statistics.median(c) for c in zip(*samples))
    for name in "weft.data", "info.data":
        if f" {COUNT}  span:span" not in output_of([WEFT, "report", "-d", name]):
            sys.exit(f"bench: {name} lacks some spans")
    for how, ours in ("record", recorded), ("collect", live):
        yield at_most(f"a span under `{how}`", ours, floor, "ns", "two `rdtsc`", 1.15)
        yield at_most(f"a span under `{how}`", ours, lttng, "ns", "two LTTng events", 1 / 6)
    yield under("a span that is filtered out", muted, "ns", 1)
    yield under("a span with no collector", idle, "ns", 1)
