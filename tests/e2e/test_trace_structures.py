"""The structs of syscalls: against planted values, and against strace on the same run."""

import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, WEFT, build, need_root, need_tools, run, weft
from trace_harness import backends, check_shown, tracer

TABLE = """
[planted.structures]
run = "{}"

[planted.threads]
run = "{} -B -c 'import subprocess, threading as t; t.Timer(0, subprocess.run, [\\"id\\"]).start()'"
"""


@backends
@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_planted_structures(backend, bits):
    program = build("structures.c", bits, "-w")
    said = run(*tracer(backend), "--no-inherit", "-o", "out.txt", program).stdout
    lines = re.findall(r"ms\): (?:\S+/\d+ )?(.*\)) +(= .*)", Path("out.txt").read_text())
    assert len(said.splitlines()) >= 30
    check_shown(said, [" ".join(line) for line in lines])


def test_a_recording_has_the_structures_and_not_the_messages():
    need_root()
    weft("record", "--no-calls", build("structures.c", "-w"))
    text = weft("trace", "-i", "weft.data", "-o", "-").stdout
    assert ".cmsg_data: [1, 2]" in text and ".l_linger: 5" in text and '"one"' not in text


def compare(weft):
    need_root()
    need_tools("strace")
    Path("table.toml").write_text(TABLE.format(build("structures.c", "-w"), sys.executable))
    runner = [sys.executable, "-B", ROOT / "tests" / "breadth" / "main.py"]
    return run(*runner, "--strace", "--table=table.toml", "--weft", weft, status=1).stdout


def test_nothing_that_strace_decodes_is_bare():
    """The exception is a struct that the kernel did not write, which strace shows all the same."""
    output = compare(WEFT)
    assert "DIFFERS structures (strace): waitid has a bare pointer in ru (1) [" in output
    assert "same threads" in output
    assert int(re.search(r"(\d+) syscalls compared", output)[1]) > 300


def test_the_comparison_notices_planted_faults():
    edits = r"""s/"info":"[^"]*"/"info":"0x7ffd0000"/; s/"ENOTCONN"/"EIO"/; /"name":"utimes"/d"""
    Path("edits").write_text(edits)
    Path("wrong").write_text(f'#!/bin/sh\n"{WEFT}" "$@"\nsed -i -f {Path.cwd()}/edits weft.json\n')
    Path("wrong").chmod(0o755)
    output = compare("./wrong")
    assert "sysinfo has a bare pointer in info" in output
    assert "getpeername gives EIO, not ENOTCONN" in output
    assert ", not utimes" in output
