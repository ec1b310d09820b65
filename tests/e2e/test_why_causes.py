"""weft why, on each kind of wait, and asked about each kind of thing."""

import re

import pytest
from harness import build, need_root, one_line_error, weft
from why_harness import sql, why


def suffer(cause):
    """Returns the largest evidence, which must be all of the planted time."""
    need_root()
    planted_ns = int(weft("record", "-P", ".", build("causes.c", "-O1", "-pthread"), cause).stdout)
    (answer,) = why("suffer")
    planted_ns -= answer["parts"]["runqueue"]
    assert answer["evidence"][0]["dur"] == pytest.approx(planted_ns, rel=0.1)
    return answer["evidence"][0]


@pytest.mark.parametrize("cause", ["eventfd", "signalfd", "semaphore", "io_uring"])
def test_a_wait_leads_to_the_thread_that_ended_it(cause):
    wait = suffer(cause)
    assert (wait["part"], wait["waker"]["comm"]) == ("lock", "ender")
    assert wait["waker"]["stack"][-1] == "end_wait"
    assert wait["waker"]["evidence"][0]["stack"] == ["usleep", "end_wait"]


@pytest.mark.parametrize("syscall", ["poll", "select", "epoll"])
def test_a_poll_is_named_by_what_became_ready(syscall):
    assert suffer(syscall)["file"] == "anon_inode:[eventfd]"


def test_a_dropped_packet_shows_as_a_retransmit():
    wait = suffer("retransmit")
    assert (wait["part"], wait["syscall"], wait["retransmits"]) == ("network", "connect", 1)
    assert "(1 TCP retransmit)" in weft("why", "suffer").stdout.splitlines()[0]


def test_a_syscall_a_thread_and_a_run_can_be_asked_about():
    wait = suffer("semaphore")
    (syscall,) = why(f"syscall:{wait['syscall']}")
    assert syscall["kind"] == "syscall" and syscall["parts"]["lock"] == wait["dur"]
    ((ender,),) = sql("select tid from threads where comm = 'ender'")
    (thread,) = why(f"thread:{ender}")
    assert thread["kind"] == "thread" and thread["parts"]["sleep"] == pytest.approx(4e8, rel=0.1)
    middle = (thread["ts"] + thread["dur"] // 2) / 1e9
    (part,) = why(f"thread:{ender}", "-r", f"{middle:.9f}~{middle + 0.05:.9f}")
    assert part["parts"]["sleep"] == pytest.approx(5e7, rel=0.001)
    (run,) = why("--critical-path")
    assert run["kind"] == "run" and run["parts"]["sleep"] == pytest.approx(4e8, rel=0.1)
    one_line_error(weft("why", "thread:1", status=None), "has no thread:1")


def test_one_step_finds_a_slow_call_that_ran_once_and_says_what_to_run_next():
    need_root()
    result = weft("why", "-d", "kept", "--", build("causes.c", "-O1", "-pthread"), "retransmit")
    assert "the recording is kept in kept" in result.stderr
    assert re.search(r"^(suffer|connect_once) took 1\.\d+ s: ", result.stdout, re.MULTILINE)
    deeper = re.search("Look deeper: weft (.*)", result.stdout)[1]
    assert "syscall:connect(" in weft(*deeper.split()).stdout
