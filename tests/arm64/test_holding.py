"""A thread that weft has stopped or borrowed goes on as if it had not been."""

import errno
import re
import signal
import time
from pathlib import Path

import pytest
from attach_harness import code_of, is_waiting, start_ready
from harness import TIMEOUT_S, WEFT, build, counts, need, record, replay, run, wait_until
from test_attach import start_redis

NO_SVE = 2


def visit(pid):
    return [WEFT, "record", "--no-event", "-p", pid, "--duration", "1ms"]


def start_held(start, mode):
    return start_ready(start, build("aarch64/held.c", "-O2", "-mbranch-protection=standard"), mode)


def has_spun(pid):
    user_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11]
    return int(user_ticks) >= 20


def outcome(process):
    result, elapsed_ms = map(int, process.stdout.readline().split())
    need(result != NO_SVE, "a processor with SVE")
    return result, elapsed_ms


@pytest.mark.short
def test_a_running_thread_keeps_every_register(start):
    process = start_held(start, "spin")
    run(*visit(process.pid))
    process.send_signal(signal.SIGUSR1)
    assert outcome(process)[0] == 1


def test_a_running_thread_restores_itself_if_the_recorder_dies(start):
    """A remote syscall takes fewer than 20 requests, so this kills at each step of one."""
    for step in range(20, 40):
        process = start_held(start, "spin")
        wait_until(lambda: has_spun(process.pid), "it spins")
        # Under emulation, a thread that spins makes each of strace's stops slow.
        process.send_signal(signal.SIGSTOP)
        killer = ["strace", "-o", "/dev/null", "-e", f"inject=ptrace:signal=KILL:when={step}"]
        run(*killer, *visit(process.pid), status=-signal.SIGKILL)
        process.send_signal(signal.SIGUSR1)
        process.send_signal(signal.SIGCONT)
        assert outcome(process)[0] == 1, step


@pytest.mark.parametrize("mode, result", [("nanosleep", 0), ("futex", -errno.ETIMEDOUT)])
def test_a_borrowed_threads_sleep_keeps_its_deadline(start, mode, result):
    process = start_held(start, mode)
    deadline = time.monotonic() + TIMEOUT_S / 2
    while process.poll() is None:
        assert time.monotonic() < deadline
        run(*visit(process.pid), status=None)
    ended, elapsed_ms = outcome(process)
    assert ended == result and elapsed_ms >= 2000


@pytest.mark.parametrize("mode", ["pause", "read", "epoll"])
def test_a_signal_that_comes_during_a_hold_ends_the_call(start, mode):
    process = start_held(start, mode)
    wait_until(lambda: is_waiting(process.pid), "it waits")
    slower = ["strace", "-o", "/dev/null", "-e", "inject=ptrace:delay_enter=2s:when=3"]
    recorder = start(*slower, *visit(process.pid))
    status = Path(f"/proc/{process.pid}/status")
    wait_until(lambda: "State:\tt" in status.read_text(), "it is held")
    process.send_signal(signal.SIGUSR1)
    wait_until(lambda: process.poll() is not None, "the call ends")
    assert outcome(process)[0] == -errno.EINTR
    recorder.wait()


def test_a_timed_call_that_needs_x17_is_not_stopped(start):
    process = start_held(start, "x17")
    wait_until(lambda: is_waiting(process.pid), "it waits")
    told = run(WEFT, "record", "-p", process.pid, "--duration", "1ms").stderr
    assert "in code with no register to spare, which a stop would prolong" in told
    assert outcome(process)[0] == 100 - errno.EAGAIN


@pytest.mark.parametrize("flags, is_traced", [([], True), (["-DSTREAMING"], False)])
def test_code_for_streaming_mode_is_left_alone(flags, is_traced):
    program = build("aarch64/held.c", "-O2", *flags)
    told = record("--no-event", "--overhead", "none", program, "stream").stderr
    assert ("streaming mode" not in told) == ("stream" in counts()) == is_traced


def test_the_counter_agrees_with_the_kernels_clock():
    program = build("aarch64/held.c", "-O2")
    elapsed_ms = int(record("--no-event", "-P", "^nap$", program, "nanosleep").stdout.split()[-1])
    [line] = [line for line in replay() if line.duration_ns and "nap" in line.text]
    assert 2000 - 1 <= line.duration_ns / 1e6 <= elapsed_ms + 1
    assert re.search(r"yes .*the generic timer is reliable", run(WEFT, "doctor").stdout)


def test_fifty_attaches_to_a_loaded_redis(start):
    server, port, client = start_redis(start)
    with open("load", "w") as log:
        words = "-p", port, "-l", "-q", "-c", 4, "-t", "incr,lpop"
        load = start("redis-benchmark", *words, stdout=log, stderr=log)
    before, seen = code_of(server.pid), 0
    for _ in range(50):
        record("--no-event", "-p", server.pid, "--duration", "20ms")
        seen += counts().get("processCommand", 0)
    assert load.poll() is None and not re.search("(?i)error", Path("load").read_text())
    assert seen > 50 and run(*client, "ping").stdout == "PONG\n"
    assert code_of(server.pid) == before
