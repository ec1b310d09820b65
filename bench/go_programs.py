"""What a default recording costs a Go program."""

from collections.abc import Iterator
from pathlib import Path

from measure import Row, at_most, medians, run
from python_calls import RECORD, TESTS, with_rounds


def bench_go() -> Iterator[Row]:
    for name in "real_work", "pipeline":
        source = TESTS / "programs" / "go" / f"{name}.go"
        run(["go", "build", "-ldflags=-s -w", "-o", name, str(source)])
        load = with_rounds([str(Path(name).resolve())])
        plain, default = medians(load, [*RECORD, *load], rounds=7)
        what = f"Go's {name.replace('_', ' ')} under `record`"
        yield at_most(what, default.wall_s, plain.wall_s, "s", "untraced", 1.1)
