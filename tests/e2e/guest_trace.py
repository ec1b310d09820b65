"""Checks what programs/guest_trace.sh saw. It shares the boots of test_kernel.py."""

import re
from pathlib import Path

from trace_harness import check_decoded, parse, summed

EVERY_MARK = {"early", "plain", "pinned", "nobody", "in-a", "in-b"}


def said(name):
    return Path(f"out/{name}.txt").read_text()


def marks(name):
    return set(re.findall(r'chdir\(filename: "/([\w-]+)"', said(name)))


def exits(name):
    return set(re.findall(r'sched_process_exit\(comm: "([\w-]+)"', said(name))) & EVERY_MARK


def check_targets():
    assert marks("all") == EVERY_MARK
    assert re.search(r' sh/\d+ chdir\(filename: "/early"\) += -1 ENOENT', said("all"))
    assert marks("cpu") == {"pinned"} and marks("user") == {"nobody"}
    assert marks("each") == {"in-a"} and exits("each") == {"in-b"}
    assert marks("after") == EVERY_MARK - {"early"} and exits("after") == {"in-b"}
    assert summed(said("sums")) == ({"chdir": 6}, {"chdir": 6})
    assert "cgroup absent: there is none" in said("absent")


def check_no_loop():
    for name, carriers in ("piped", {"tee", "cat"}), ("terminal", {"script"}):
        text = said(name)
        assert set(re.findall(r"leaving out (\w+)/", text)) == carriers
        shown = set(re.findall(r"\): (\w+)/\d+ ", text))
        assert "sleep" in shown and not shown & carriers
        # The command has weft's name until its exec.
        assert len(set(re.findall(r"\): weft/(\d+) ", text))) <= 1
    assert " swapper/0 sched:sched_switch(" in said("terminal")


def check_guest_trace():
    check_targets()
    check_no_loop()
    check_decoded(said("expected"), said("decoded"))
    lines = parse(said("stacks").partition("\n\n")[0])
    assert ["getppid", "inner", "outer"] in [line.stack for line in lines]
    assert [line.text.count("ld.so.cache") for line in lines if "openat(" in line.text] == [1]
    assert any(line.text.startswith("minfault [touch+") for line in lines)
    assert re.search(r"minfaults, [\d.]+ msec", said("stacks"))
    assert len(set(re.findall(r'/(\d+) perf:faults\(.*"touch\+', said("counted")))) == 3
    assert parse(said("starved-trace"))[0].stack == ["getppid", "inner"]
    assert "using ptrace" in said("yama1-trace") and 'buf: "child\\n"' in said("yama1-trace")
    assert "ptrace_scope is 3" in said("yama3-trace")
