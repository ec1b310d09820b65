"""A program near its cgroup's memory limit. Making cgroups takes the guest."""

import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, TOOLS, WEFT, build, counts, lost, need_root, need_tools, run


@pytest.mark.slow
def test_a_program_near_its_limit_is_not_killed():
    need_root()
    need_tools("qemu-system-x86_64")
    build("near_limit.c", "-O1")
    shutil.copy(WEFT, "weft")
    run(TOOLS / "in-guest", "-o", "out", "bash", PROGRAMS / "memory_limits.sh", timeout=900)
    for name in "attach", "launch", "tmpfs", "greedy":
        assert Path(f"out/{name}.out").read_text().endswith("done\n"), name
    for name in "attach", "launch", "tmpfs":
        assert Path(f"out/{name}.kills").read_text() == "oom_kill 0\n", name
    for data in "out/attach.data", "out/launch.data":
        assert (counts("-d", data)["step"], lost("calls", "-d", data)) == (8 * 150000, 0)
    assert "cgroup's memory" in Path("out/tmpfs.err").read_text()
