"""What a default recording costs a program of Java or of Node."""

from collections.abc import Iterator

from builds import Command
from measure import Row, at_most, medians, run
from python_calls import RECORD, TESTS, with_rounds

PROGRAMS = TESTS / "programs"


def row_of(what: str, load: Command) -> Row:
    plain, default = medians(load, [*RECORD, *load], rounds=7)
    return at_most(f"{what} under `record`", default.wall_s, plain.wall_s, "s", "untraced", 1.1)


def bench_jits() -> Iterator[Row]:
    source = str(PROGRAMS / "java" / "RealWork.java")
    run(["javac", "-d", ".", source])
    yield row_of("Java's compiler", ["java", "RealWork", source, "100"])
    parser = ["--no-warnings", "--expose-internals", str(PROGRAMS / "node" / "real_work.js")]
    yield row_of("Node's parser", with_rounds(["node", *parser]))
