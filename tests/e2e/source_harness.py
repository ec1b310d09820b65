"""For the tests of debug information: programs/sources, and what weft must say about it."""

import re
from pathlib import Path

from harness import PROGRAMS, WEFT, run, weft
from why_harness import sql

ROUNDS = 60_000_000


def place(marker):
    """Returns FILE:LINE for the line that has this comment."""
    (found,) = [
        f"{path.name}:{number}"
        for path in (PROGRAMS / "sources").glob("*.c")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith(f"/* {marker} */")
    ]
    return found


def build_sources(*flags, compiler="gcc", output="prog"):
    for path in (PROGRAMS / "sources").iterdir():
        Path(path.name).write_bytes(path.read_bytes())
    run(compiler, "-O2", "-g", *flags, "-c", "main.c", "work.c")
    run(compiler, *flags, "main.o", "work.o", "-o", output)


def commonest_sample():
    query = """select stack, stack_lines, file || ':' || line from samples
        group by 1, 2 order by count(*) desc limit 1"""
    stack, lines, innermost = sql(query)[0]
    return stack.split(" < "), (lines or "").split(" < "), innermost


def check_samples(*command, before=(), **options):
    """Names, inlined frames, unwinding and lines."""
    result = run(*before, WEFT, "profile", *(command or ["./prog"]), ROUNDS, **options)
    stack, lines, innermost = commonest_sample()
    assert stack[:4] == ["spin", "work", "handle", "main"] and "[truncated]" not in stack
    markers = "spins", "calls spin", "calls work", "calls handle"
    assert lines[:4] == [place(marker) for marker in markers] and innermost == lines[0]
    return result


def check_values(before=(), **options):
    """Names, types and declarations."""
    result = run(*before, WEFT, "record", "--no-event", "-a", "-P", ".", "./prog", **options)
    replay = weft("replay", "--srcline", "-F", "work").stdout
    assert re.search(rf'work\(7, "text", GREEN\) = 42; /\* {place("work")} \*/', replay), replay
    return result
