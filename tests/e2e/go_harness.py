"""Builds the programs of programs/go, stripped, with Debian's Go or with the newest."""

import os
from collections import Counter

from harness import PROGRAMS, need_root, need_tools, run
from jit_harness import stacks
from python_harness import from_conda
from why_harness import sql, why

SOURCES = PROGRAMS / "go"
VERSIONS = ["debian", "1.26"]


def go_program(name, version="debian", *flags):
    need_root()
    need_tools("go")
    go = "go" if version == "debian" else from_conda(f"go-{version}")
    environment = {**os.environ, "CGO_ENABLED": "1", "CC": "gcc"}
    words = "build", "-ldflags=-s -w", *flags, "-o", name, SOURCES / f"{name}.go"
    run(go, *words, env=environment, timeout=600)
    return f"./{name}"


def check_planted_stacks():
    """Checks a profile of planted.go."""
    found = Counter()
    for frames, count in stacks():
        if frames[:2] == ["runtime.goexit", "runtime.main"]:
            own = [one[5:] for one in frames if one.startswith("main.")]
            found[" ".join(own + ["C"] * frames[-1].startswith("planted+"))] += count
    for stack in (
        "main spin",
        "main _Cfunc_enter_c C",
        "main _Cfunc_enter_c calledBack spin",
        "main (*clock).watch",
        "main " + "down " * 201 + "spin",
    ):
        assert found[stack] + found[f"{stack} inlined"] > 5, stack
    assert any(stack.endswith("spin inlined") for stack in found)
    assert sum(count for frames, count in stacks() if "[truncated]" in frames) < found.total() / 20

    lines = (SOURCES / "planted.go").read_text().splitlines()
    places = sql("select distinct file, line from samples where function = 'main.inlined'")
    assert [(file, lines[line - 1][-10:]) for file, line in places] == [
        (str(SOURCES / "planted.go"), "// inlined")
    ]


def check_turns(*words):
    """Checks a recording of turns.go."""
    ((first,),) = sql("select tid from threads where comm = 'goroutine 1'", *words)
    evidence = why(f"thread:{first}", *words)[0]["evidence"]

    def wait_in(function):
        waits = (one for one in evidence if function in one.get("stack", []))
        return max(waits, key=lambda one: one["dur"])

    for waiter, waker in ("main.takeLock", "main.hold"), ("main.choose", "main.produce"):
        wait = wait_in(waiter)
        assert wait["part"] == "lock" and wait["dur"] > 2e8
        assert waker in wait["waker"]["stack"] and wait["waker"]["parts"]["sleep"] > 2e8
    assert wait_in("main.awaitTimer")["part"] == wait_in("main.awaitDeadline")["part"] == "sleep"
    held = sum(one["dur"] for one in evidence if "goroutine" in str(one.get("holder")))
    assert held > 2 * wait_in("main.starve")["dur"]
