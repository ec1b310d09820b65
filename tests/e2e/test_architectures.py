"""A recording reads the same on either architecture. An arm64 build made the saved views."""

import json

import pytest
from analyser_harness import rows
from harness import ROOT, info, weft
from why_harness import sql

SAVED = ROOT / "tests" / "recordings"
ARM, X86 = SAVED / "arm64.weft", SAVED / "format-1.weft"
VIEWS = {
    "replay": ["replay", "-d"],
    "report": ["report", "-d"],
    "trace": ["trace", "-o", "-", "-i"],
    "why": ["why", "main", "-d"],
}


@pytest.mark.parametrize("view", VIEWS)
def test_each_view_of_an_arm_recording(view):
    shown = weft(*VIEWS[view], ARM.name, cwd=SAVED).stdout
    assert shown == (SAVED / f"arm64.{view}").read_text()


def test_constants_and_numbers_are_those_of_the_recorded_machine():
    """programs/aarch64/own_layouts.c opens one directory. Its flag is another's on x86-64."""
    words = ["trace", "--json", "-o", "-", "-i", ARM, "-e", "openat", "--filter"]
    found = map(json.loads, weft(*words, "flags == O_DIRECTORY").stdout.splitlines())
    assert [event["args"]["filename"] for event in found] == ["."]
    assert info("-d", ARM)["machine"] == "aarch64"

    selector = "raw_syscalls:sys_enter/id == semget/key=id/comm=syscall_name(id)/"
    (row,) = rows("top", "-e", selector, "-d", ARM)
    assert (row["key"], row["comm"]) == ("190", "semget")


def test_a_syscall_that_only_x86_has_can_be_chosen():
    chosen = weft("trace", "-o", "-", "-i", X86, "-e", "arch_prctl").stdout
    assert chosen.count(" arch_prctl(") == 2 and "openat" not in chosen


def test_merge_joins_them():
    weft("merge", X86, ARM, "-o", "weft.data")
    assert info()["machine"] == "x86_64,aarch64"
    for table in "calls", "syscalls":
        query = f"select count(*) from {table}"
        parts = [sql(query, "-d", path)[0][0] for path in (X86, ARM)]
        assert min(parts) > 0 and sql(query) == [(sum(parts),)]
    assert "flags: RDONLY|DIRECTORY)" in weft("trace", "-o", "-", "-i", "weft.data").stdout
