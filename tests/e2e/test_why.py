"""weft why, on delays that the programs plant."""

import re
from pathlib import Path

import pytest
from harness import build, need_root, one_line_error, record, weft
from why_harness import check_planted, sql, why


def plant(cause, *flags):
    need_root()
    return weft("record", "-P", ".", *flags, build("delays.c", "-O1", "-pthread"), cause).stdout


def test_computing_names_the_function():
    assert check_planted(plant("cpu"), "cpu")["function"] == "crunch"
    parts, text = why("handle")[0]["parts"], weft("why", "handle").stdout
    # On a loaded machine, it may wait for a CPU longer than it computes.
    assert ("computing: crunch" if parts["cpu"] > parts["runqueue"] else "ms: crunch") in text


def test_a_busy_neighbour_is_named():
    check_planted(plant("neighbour"), "runqueue")
    assert re.search(r"waits: neighbour \[\d+\] had the CPU", weft("why", "handle").stdout)


def test_a_sleep_shows_its_stack():
    evidence = check_planted(plant("sleep"), "sleep")
    assert evidence["syscall"] == "clock_nanosleep"
    assert evidence["stack"] == ["usleep", "nap", "suffer", "handle"]


def test_a_slow_peer_is_named_by_its_address():
    printed = plant("peer")
    evidence = check_planted(printed, "network")
    assert evidence["peer"] == re.search(r"peer (\S+)", printed)[1]
    assert "nap" in evidence["waker"]["evidence"][0]["stack"]


def test_a_mutex_leads_to_its_holder():
    waker = check_planted(plant("mutex"), "lock")["waker"]
    assert (waker["comm"], waker["stack"]) == ("holder", ["pthread_mutex_unlock", "hold_mutex"])


def test_a_frame_that_a_child_inherits_is_no_second_call():
    Path("spawn.c").write_text(
        """#include <sys/wait.h>
           #include <unistd.h>
           __attribute__((noipa)) void spawn(void) { if (fork()) wait(0); else usleep(400000); }
           int main(void) { spawn(); return getpid() < 0; }"""
    )
    weft("record", "--no-event", build(Path("spawn.c").resolve()))
    assert "2 calls" not in weft("why", "spawn").stdout
    assert sql("select count(*) from calls where name = 'spawn'") == [(1,)]


def test_a_thread_on_which_a_timer_lands_is_no_waker():
    need_root()
    Path("timed.c").write_text(
        """#include <pthread.h>
           #include <signal.h>
           #include <unistd.h>
           void *spin(void *unused) { for (;;); }
           void ring(int number) {}
           __attribute__((noipa)) void doze(int fd) { char byte; read(fd, &byte, 1); }
           int main(void) {
               int ends[2];
               pthread_t thread;
               sigaction(SIGALRM, &(struct sigaction){ ring }, 0);
               pthread_create(&thread, 0, spin, 0);
               pipe(ends), ualarm(200000, 200000), doze(ends[0]);
           }"""
    )
    weft("record", "-P", ".", "taskset", "-c", 0, build(Path("timed.c").resolve(), "-pthread"))
    assert "woken by" not in weft("why", "doze").stdout
    long_waits = "select waker_comm from thread_states where state not like 'run%' and dur > 1e8"
    assert ("timed",) not in sql(long_waits) != []


def test_a_chain_is_followed_through_two_threads_and_a_pipe():
    relay = check_planted(plant("chain"), "lock")["waker"]
    wait = relay["evidence"][0]
    assert relay["comm"] == "relay" and wait["file"].startswith("pipe:")
    assert wait["waker"]["comm"] == "producer"
    assert wait["waker"]["evidence"][0]["stack"] == ["usleep", "nap", "produce"]

    lines = weft("why", "handle").stdout.splitlines()
    assert len(lines) <= 24 and re.search("lock.*relay.*producer.*sleeping", lines[0])


def test_calls_are_chosen_by_rank_by_time_or_by_weft():
    plant("sleep")
    calls = sql("select ts, dur from calls where name = 'handle' order by dur desc")
    assert [(one["ts"], one["dur"]) for one in why("--slowest", 3, "handle")] == calls[:3]
    ts, dur = calls[5]
    assert why("--at", f"{(ts + dur // 2) / 1e9:.9f}", "handle")[0]["ts"] == ts
    worst = why()[0]
    assert (worst["name"], worst["ts"]) == ("handle", calls[0][0])
    assert worst["median"]["dur"] == pytest.approx(calls[20][1], rel=0.04)


def test_an_unknown_name_lists_the_nearest():
    record("-P", ".", build("delays.c", "-O1", "-pthread"), "cpu")
    one_line_error(weft("why", "handel", status=1), "handel", "handle")


def test_without_scheduling_it_says_what_is_uncertain():
    record("-P", ".", build("delays.c", "-O1", "-pthread"), "sleep")
    (answer,) = why("handle")
    assert answer["parts"]["cpu"] < answer["dur"] / 2
    assert any("schedul" in doubt for doubt in answer["uncertain"])
    assert "schedul" in weft("why", "handle").stdout


def test_a_loss_inside_the_call_is_told():
    plant("cpu", "--max-stack", 4)
    assert any("lost" in doubt for doubt in why("handle")[0]["uncertain"])


@pytest.mark.parametrize("size", [0.3, 0.7])
def test_a_recording_that_is_cut_short_gets_an_answer_or_an_error(size):
    plant("chain")
    whole = Path("weft.data").read_bytes()
    Path("weft.data").write_bytes(whole[: int(len(whole) * size)])
    result = weft("why", status=None)
    assert result.returncode in (0, 1) and "weft.data" in result.stderr
