"""What a recording costs a Go program."""

from collections.abc import Iterator
from pathlib import Path

from measure import BENCH, Row, at_most, medians, run
from python_calls import RECORD, TESTS, with_rounds

CALLS = 60_000_000


def call_row() -> Row:
    run(["go", "build", "-o", "calls-go", str(BENCH / "calls.go")])
    go, c = ["./calls-go", str(CALLS)], ["./calls", str(CALLS), "1"]
    every = [*RECORD, "--no-event", "-P", "."]
    times = [usage.wall_s for usage in medians(go, [*every, *go], c, [*every, *c])]
    ours, theirs = ((times[i + 1] - times[i]) / CALLS * 1e9 for i in (0, 2))
    return at_most("time added per call of Go", ours, theirs, "ns", "a call of C", 2)


def bench_go() -> Iterator[Row]:
    yield call_row()
    for name in "real_work", "pipeline":
        source = TESTS / "programs" / "go" / f"{name}.go"
        run(["go", "build", "-ldflags=-s -w", "-o", name, str(source)])
        load = with_rounds([str(Path(name).resolve())])
        plain, default = medians(load, [*RECORD, *load], rounds=7)
        what = f"Go's {name.replace('_', ' ')} under `record`"
        yield at_most(what, default.wall_s, plain.wall_s, "s", "untraced", 1.1)
