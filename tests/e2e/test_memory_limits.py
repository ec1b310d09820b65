"""A program near a limit on its memory. Making cgroups takes the guest."""

import os
import shutil
from pathlib import Path

import pytest
from harness import (
    NOBODY,
    PROGRAMS,
    TOOLS,
    WEFT,
    build,
    counts,
    lost,
    need_root,
    need_tools,
    run,
    weft,
)
from test_attach import attach, may_attach, start_ready  # noqa: F401

MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4


def limited(kilobytes):
    user = NOBODY if os.geteuid() == 0 else []
    return ["prlimit", f"--memlock={kilobytes << 10}", *user]


@pytest.mark.parametrize("kilobytes", [None, 6144, 64])
@pytest.mark.parametrize(
    "flags", [MCL_CURRENT, MCL_CURRENT | MCL_FUTURE, MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT]
)
def test_mlockall_locks_what_it_locks_untraced(flags, kilobytes):
    command = [build("locks_memory.c", "-O1"), flags]
    prefix = limited(kilobytes) if kilobytes else []
    plain = run(*prefix, *command).stdout
    assert ("failed" in plain) == (kilobytes == 64)
    assert run(*prefix, shutil.copy(WEFT, "./weft"), "record", *command).stdout == plain
    assert counts()["step"] == 3


def test_an_attach_to_a_locked_process_locks_no_more(start):
    command = [*limited(6144), build("locks_memory.c", "-O1"), MCL_CURRENT | MCL_FUTURE]
    plain = run(*command).stdout
    process = start_ready(start, *command)
    recorder = attach(start, process.pid)
    assert "ready\n" + process.communicate()[0] == plain
    assert (recorder.wait(), counts()["step"]) == (0, 2)


@pytest.mark.guest
@pytest.mark.slow
def test_a_program_near_its_limit_is_not_killed():
    need_root()
    need_tools("qemu-system-x86_64")
    build("near_limit.c", "-O1")
    shutil.copy(WEFT, "weft")
    run(TOOLS / "in-guest", "-o", "out", "bash", PROGRAMS / "memory_limits.sh", timeout=900)
    for name in "attach", "launch", "tmpfs", "greedy", "alone", "mapped", "short":
        assert Path(f"out/{name}.out").read_text().endswith("done\n"), name
    assert Path("out/excess.out").read_text() == "ready\n"
    for name in "attach", "excess":
        assert Path(f"out/{name}.left").read_text() == "", name
    for name in "attach", "launch", "tmpfs", "short":
        assert Path(f"out/{name}.kills").read_text() == "oom_kill 0\n", name
    for data in "out/attach.data", "out/launch.data", "out/short.data":
        assert (counts("-d", data)["step"], lost("calls", "-d", data)) == (8 * 150000, 0)
    assert "cgroup's memory" in Path("out/tmpfs.err").read_text()
    assert "under 256 MB" in weft("info", "-d", "out/launch.data").stdout
    assert "kernel events of the rest of the run" in weft("info", "-d", "out/short.data").stdout
