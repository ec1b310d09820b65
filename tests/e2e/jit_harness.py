"""Finds a JVM or a Node of each version, and compares weft's profiles with a runtime's own."""

from collections import Counter

from collect_harness import folded
from harness import PROGRAMS, need_root, need_tools, run
from python_harness import from_conda
from why_harness import sql

JAVA_SOURCES = PROGRAMS / "java"
NODE_SOURCES = PROGRAMS / "node"


def java(version, name):
    """Compiles the class here, and returns the command that runs it."""
    need_root()
    need_tools("java", "javac")
    source = JAVA_SOURCES / f"{name}.java"
    run("javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "utf8", "-d", ".", source)
    return ["java" if version == "debian" else from_conda(f"java-{version}"), name]


def node(version, name, *options):
    need_root()
    return [from_conda(f"node-{version}"), *options, NODE_SOURCES / f"{name}.js"]


def stacks():
    return [([one.split(" [")[0] for one in frames], count) for frames, count in folded()]


def whole_share():
    bad = ("[truncated]", "[unknown]", "anon+0x")
    found = stacks()
    whole = sum(n for frames, n in found if not any(one.startswith(bad) for one in frames))
    return whole / sum(n for _, n in found)


def line_text(function, source):
    """Of the line at which most of the function's own samples are."""
    query = f"select file, line from samples where function = '{function}' group by 1, 2"
    file, line = sql(f"{query} order by count(*) desc")[0]
    assert str(source).endswith(file)
    return source.read_text("utf-8").splitlines()[line - 1]


def overlap(ours, theirs):
    return sum(min(n / ours.total(), theirs[key] / theirs.total()) for key, n in ours.items())


def check_top_functions(ours: Counter, theirs: Counter):
    """Each has counted the samples of the innermost functions, at its own moments."""
    top = {name for name, _ in ours.most_common(30)}
    shown = ours.most_common(30), theirs.most_common(10)
    assert sum(name in top for name, _ in shown[1]) >= 6 and overlap(ours, theirs) > 0.35, shown
