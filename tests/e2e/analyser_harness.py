"""Runs the analysers, and checks what programs/guest_analyse.sh saw."""

import json
import re
from pathlib import Path

from harness import ROOT, build, weft
from span_harness import STATIC

WAITS = [
    *("-e", "sched:sched_wakeup//key=pid/", "-e", "sched:sched_switch//key=next_pid/"),
    *("--than", "40ms", "--detail=samecpu"),
]


def server(*flags):
    return build("analysed.c", "-O2", "-fno-omit-frame-pointer", *flags, *STATIC, name="server")


def objects(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def rows(command, *words, kind=None):
    found = objects(weft(command, "--json", *words).stdout)
    return [row for row in found if kind in (None, row["type"])]


def check_hog(text):
    """The output of `server starve` under WAITS."""
    victim = int(re.search(r"^\d+$", text, re.MULTILINE)[0])
    waits = [
        row
        for row in objects(text)
        if row["type"] == "outlier" and row["events"][0]["args"]["pid"] == victim
    ]
    (wait,) = [row for row in waits if row["in_its_place"][0]["comm"] == "hog"]
    assert 60e6 < wait["in_its_place"][0]["ns"] <= wait["delay_ns"]


def manual_commands():
    """Those of the cookbook, and the examples of the other pages on selectors."""
    pages = [ROOT / "docs" / f"{name}.md" for name in ("cookbook", "analysers", "selectors")]
    text = "".join(page.read_text() for page in pages).replace("\\\n", "")
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


def machine_commands(series):
    """Each guest runs half."""
    return [line for line in manual_commands() if "./server" not in line][series == "6.1" :: 2]


def prepare_guest_analyse(series):
    server()
    Path("commands").write_text("".join(f"{line}\n" for line in machine_commands(series)))


def check_guest_analyse(series):
    def said(name):
        return Path(f"out/analyse-{name}.txt").read_text()

    for number, command in enumerate(machine_commands(series)):
        text = said(number)
        assert text.count("\n") > 1 and "no event" not in text, (command, text)
    check_hog(said("hog"))

    # A pipe has two allocations: itself, and 16 buffers of 40 bytes.
    leaks = [row for row in objects(said("leak")) if "create_pipe_files" in row.get("stack", [])]
    leaks = [row for row in leaks if "alloc_pipe_info" in row["stack"]]
    assert sorted((row["objects"], row["bytes"]) for row in leaks) == [
        (25, 25 * 192),
        (25, 25 * 1024),
    ]
    assert all("main" in row["stack"] or "pipe" in row["stack"] for row in leaks)

    probed = [(row["name"], row["args"]) for row in objects(said("probes"))]
    closed = [fields["arg1"] for name, fields in probed if name.startswith("kprobe:")]
    assert closed == [1005, 1004, 1003, 1002, 1001]
    assert [fields["retval"] for name, fields in probed if name.startswith("kret")] == [-9] * 5
    assert "vfs_read" in said("while-alive") and said("after-kill") == ""
