"""Builds the programs of programs/go, stripped, with Debian's Go or with the newest."""

import os

from harness import PROGRAMS, need_root, need_tools, run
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
