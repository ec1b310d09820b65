"""What weft costs a Python program, by default and with every call, beside cProfile."""

from collections.abc import Iterator
from pathlib import Path

from builds import WEFT, Command
from long_runs import QUIET
from measure import BENCH, Row, at_most, medians, output_of, run

RUN_S = 3
RECORD = [*QUIET, WEFT, "record"]
TESTS = BENCH.parent / "tests"
FIB = """import sys
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in range(int(sys.argv[1])): fib(25)
"""


def with_rounds(command: Command) -> Command:
    rounds = 5
    for _ in range(2):
        rounds = max(1, int(rounds * RUN_S / run([*command, str(rounds)]).wall_s))
    return [*command, str(rounds)]


def rows_of(python: str, name: str, source: str) -> Iterator[Row]:
    script = Path(f"{name.replace(' ', '_')}.py").resolve()
    script.write_text(f"#!{python}\n{source}", "utf-8")
    script.chmod(0o755)
    load = with_rounds([python, str(script)])
    plain, default, budgeted, every, profiled = medians(
        load,
        [*RECORD, *load],
        [*RECORD, *load[1:]],
        [*RECORD, "-P", "py:.", *load],
        [python, "-m", "cProfile", "-o", "profile", *load[1:]],
        rounds=5,
    )
    what = f"{name} on {output_of([python, '-V']).strip()}"
    yield at_most(f"{what}, by default", default.wall_s, plain.wall_s, "s", "untraced", 1.1)
    yield at_most(f"{what}, as a script", budgeted.wall_s, plain.wall_s, "s", "untraced", 1.1)
    ours, theirs = (one.wall_s - plain.wall_s for one in (every, profiled))
    yield at_most(f"{what}, time added by `-P py:.`", ours, theirs, "s", "cProfile", 0.5)


def bench_python() -> Iterator[Row]:
    newest = output_of([str(TESTS / "tools" / "conda-program"), "3.15"]).strip()
    real = (TESTS / "programs" / "python" / "real_work.py").read_text("utf-8")
    for python in "/usr/bin/python3", newest:
        yield from rows_of(python, "library work", real)
        yield from rows_of(python, "recursive fib", FIB)
