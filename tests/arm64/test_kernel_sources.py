"""What weft takes from the kernel, other than syscalls. These change the whole machine."""

import re
from pathlib import Path

import pytest
from analyser_harness import rows
from guest_causes import REMARKS, time_of
from harness import build, counts, need, one_line_error, run, weft, with_stacks
from trace_harness import objects
from why_harness import check_planted, why


@pytest.fixture(autouse=True)
def in_the_guest():
    need(Path("/guest/job").exists(), "changes the kernel's settings, so it needs the guest")


@pytest.fixture
def slow_disk():
    def make(latency_ms):
        run("modprobe", "null_blk", "irqmode=2", f"completion_nsec={latency_ms}000000", "gb=1")
        return "/dev/nullb0"

    run("rmmod", "null_blk", status=None)
    yield make
    run("rmmod", "null_blk", status=None)


def profiled():
    return build("profiled.c", "-O1", "-fno-omit-frame-pointer", "-no-pie")


def test_why_finds_a_slow_disk(slow_disk):
    printed = weft("record", "-P", ".", build("delays.c", "-O1"), "disk", slow_disk(3000)).stdout
    check_planted(printed, "disk")
    assert re.search(r"fsync on .*: 1 request, 4 KiB, to nullb0", weft("why").stdout)


def test_why_finds_a_major_fault(slow_disk):
    program = build("causes.c", "-O1", "-pthread")
    planted_ns = int(weft("record", "-P", "suffer", program, "fault", slow_disk(300)).stdout)
    (answer,) = why("suffer")
    waited_ns = planted_ns - answer["parts"]["runqueue"]
    assert time_of(answer, REMARKS["fault"]) == pytest.approx(waited_ns, rel=0.1)


def test_blktrace_times_each_request(slow_disk):
    disk = slow_disk(20)
    found = rows("blktrace", "-d", disk, "-i", 0, profiled(), "disk", 12, disk, kind="delay")
    (service,) = [row for row in found if re.search("rq_issue => .*rq_complete", row["name"])]
    assert service["calls"] == 12 and service["min_ns"] > 20e6


def test_a_kprobe_has_its_arguments_and_its_result():
    script = "import os\nfor fd in 1001, 1002:\n try: os.close(fd)\n"
    script += " except OSError: pass"
    probes = "kprobe:close_fd/arg1>1000/,kretprobe:__arm64_sys_close/retval<0/"
    found = objects("-e", probes, "python3", "-Sc", script)
    values = [event["args"].get("arg1", event["args"].get("retval")) for event in found]
    assert values == [1001, -9, 1002, -9]


@pytest.mark.parametrize("flags", [[], ["-mbranch-protection=standard"]])
def test_a_uprobe_has_six_arguments_and_its_result(flags):
    Path("six.c").write_text(
        """#include <unistd.h>
           __attribute__((noipa)) long sum(long a, long b, long c, long d, long e, long f)
           { return getpid() > 0 ? a + b + c + d + e + f : 0; }
           int main(void) { return sum(1, 2, 3, 4, 5, 6) != 21; }"""
    )
    program = build(Path("six.c").resolve(), "-O1", *flags)
    entry, leave = objects("-e", f'uprobe:sum@"{program}",uretprobe:sum@"{program}"', program)
    assert [entry["args"][f"arg{i}"] for i in range(1, 7)] == [1, 2, 3, 4, 5, 6]
    assert leave["args"]["retval"] == 21


def test_the_kernels_functions_lie_inside_their_callers():
    weft("record", "-k", "--no-event", build("tree.c", "-pg"), "thread")
    stacks = [stack for line, stack in with_stacks() if line.text.startswith("__arm64_sys_getpid(")]
    assert [stack[-2:] for stack in stacks] == [["leaf", "getpid"]] * 13
    assert counts()["__arm64_sys_clock_nanosleep"] == 3


def test_a_breakpoint_has_each_write_but_not_its_value():
    symbols = run("nm", profiled()).stdout
    watched, store = (
        "0x" + re.search(rf"^(\w+) . {name}$", symbols, re.MULTILINE)[1]
        for name in ("watched", "store")
    )

    def accesses(*words):
        found = rows("breakpoint", *words, "--exclude-kernel", profiled(), "store", 50)
        return [row["event"] for row in found if row["type"] == "event"]

    writes = accesses(f"{watched}/8", "-g")
    assert [event["stack"][0]["function"] for event in writes] == ["store"] * 50
    (call,) = accesses(f"{store}:x", "-v")
    assert call["args"]["registers"].startswith("x0=0x32 ")
    one_line_error(weft("breakpoint", watched, "--filter", "data == 0", "true", status=2), "data")


def test_irq_off_keeps_only_the_timers_that_are_late():
    """No timer is exactly on time, so a limit just above the period keeps about half of them."""
    found = rows("irq-off", "--period", "10ms", "--than", "10001us", "sleep", 2, kind="sample")
    assert found and min(row["period_ns"] for row in found) > 10_001_000


def test_the_collector_names_what_the_kernel_lacks_and_runs_the_rest():
    Path("config.toml").write_text("[bpf.nettrack]\n[bpf.cpu_util]\n")
    words = ["collect", "config.toml", "-o", "out.perfetto", "--data", "weft.data"]
    said = weft(*words, "--", profiled(), "burn", 1500).stderr
    assert "cannot run nettrack: this kernel has neither fexit nor the sock tracepoints" in said
    assert "cpu_util:" in weft("dump").stdout
