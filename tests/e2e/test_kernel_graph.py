"""The kernel's functions and events. They change tracefs, so they are traced only in a guest."""

import re
import shutil
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    TOOLS,
    WEFT,
    build,
    parse_report,
    report,
    counts,
    info,
    need_root,
    need_tools,
    run,
    weft,
    with_stacks,
)
from uftrace_layout import as_in_0_13


def said(name):
    return Path("out", name).read_text()


def stacks_of(name, *words):
    return [stack for line, stack in with_stacks(*words) if line.text.startswith(name)]


def check_nesting():
    one = ["-d", "out/one"]
    assert [stack[-2:] for stack in stacks_of("__x64_sys_getpid(", *one)] == [
        ["leaf", "getpid"]
    ] * 13
    assert counts(*one)["__x64_sys_clock_nanosleep"] == 3 and "common_nsleep" not in counts(*one)
    assert "__x64_sys_openat" not in counts(*one) and "__x64_sys_openat" in counts(
        *one, "--kernel-full"
    )
    assert (
        "leaf" not in counts(*one, "--kernel-only")
        and counts(*one, "--kernel-only")["__x64_sys_getpid"] >= 13
    )
    only = counts(*one, "-F", "__x64_sys_getpid@kernel")
    assert only["leaf"] == 13 and [name for name in only if name.startswith("__x64")] == [
        "__x64_sys_getpid"
    ]
    assert (
        "__x64_sys_getpid" not in counts(*one, "-N", "getpid.*@kernel")
        and info(*one)["lost"] == "nothing"
    )

    patched = counts("-d", "out/patched")
    assert patched["leaf"] == 13 == patched["__task_pid_nr_ns"]
    assert not any(name.startswith("__x64") for name in patched)
    assert "no_such_function@kernel matched no function" in said("unpatched.txt")

    deep = weft(
        "replay", "-d", "out/deep", "-f", "none", "-F", "usleep", "-N", "irq|sysvec@kernel"
    ).stdout
    nested = (
        r"(?s)usleep\(\) \{.*?\n  syscall:clock_nanosleep.*?\n    __x64_sys_clock_nanosleep"
        r".*?\n        hrtimer_nanosleep.*?\n          /\* linux:sched"
    )
    assert re.search(nested, deep) and "bpf_ringbuf_output" not in deep
    assert len(re.findall(r'sched:sched_switch \(prev_comm="sleeper" .* prev_state=1 ', deep)) == 3
    assert 'sched:sched_process_exit (comm="sleeper"' in weft("replay", "-d", "out/deep").stdout

    filtered = counts("-d", "out/filtered")
    assert filtered["__x64_sys_getpid"] == 8 and not {"__task_pid_nr_ns", "__x64_sys_openat"} & set(
        filtered
    )
    assert "ftrace's ring was full" in said("overflow.txt")
    assert "[kernel event] sched:sched_switch\n" in said("events.txt")


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.parametrize("series, has_instance", [("6.1", False), ("6.12", True)])
def test_the_function_graph(series, has_instance):
    need_root()
    need_tools("qemu-system-x86_64", "uftrace")
    build("tree.c", "-pg")
    # Under emulation, a short timer can fire before its task has left the CPU.
    build("tree.c", "-pg", "-DDELAY_US=500000", name="sleeper")
    shutil.copy(WEFT, "weft")
    shutil.copy(PROGRAMS / "guest_ftrace.sh", ".")
    run(
        TOOLS / "in-guest",
        "-k",
        series,
        "-t",
        400,
        "-o",
        "out",
        "bash",
        "guest_ftrace.sh",
        timeout=900,
    )
    check_nesting()
    assert said("before.state") == said("after.state") == said("repaired.state")
    assert ("function_graph" not in said("during.state")) == has_instance
    assert "another weft does" in said("busy.txt") and "putting that back" in said("repair.txt")
    theirs = ["-d", "out/theirs", "-F", "main"]
    assert "sys_call" in said("theirs.report")
    # uftrace goes on to list the kernel's last frame, which it does not show.
    replayed = as_in_0_13(said("theirs.replay")).split("\n\n")[0]
    assert weft("replay", *theirs).stdout.strip() == replayed.strip()
    # Its report counts that frame too, though it is outside main. That can be the row's only call.
    outside = re.findall(r"^\[\d+\] (\w+)", said("theirs.replay"), re.MULTILINE)
    inside = [
        (name, row._replace(calls=row.calls - outside.count(name)))
        for name, row in parse_report(said("theirs.report")).items()
        if row.calls != outside.count(name)
    ]
    assert list(report(*theirs, "-s", "func").items()) == inside
    stacks = stacks_of("x64_sys_call(", "-d", "out/roaming", "-F", "main")
    callers = sorted(stack[-2:] for stack in stacks)
    assert callers == [["leaf", "getpid"]] * 11 + [["slow", "usleep"]] * 3
