"""libweft in production: `weft collect` and the applications that it connects to."""

import fcntl
import os
import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest
from harness import (
    NOBODY,
    WEFT,
    counts,
    lost,
    need_root,
    one_line_error,
    perfetto,
    run,
    wait_until,
    weft,
)
from span_harness import SOME_LABELS, check_kinds, outline, spans_program

HEAD = struct.Struct("IHH16x")
MAGIC, HELLO, REFUSE, START = 0x74666577, 1, 2, 3


def user(name="a", keys=""):
    return f'[[user]]\nsocket = "{name}.sock"\n{keys}\n'


def tell(application, *commands):
    for command in commands:
        print(command, file=application.stdin)
        answer = application.stdout.readline()
        assert answer.endswith("done\n")
    return answer


@pytest.fixture
def application(start):
    program = spans_program()

    def start_application(name="a", prefix=()):
        process = start(*prefix, program, env={**os.environ, "WEFT_SOCKET": f"{name}.sock"})
        tell(process, "nothing")
        return process

    return start_application


@pytest.fixture
def collector(start):
    def start_collector(config=user(), output="trace.perfetto"):
        Path("config.toml").write_text(config)
        process = start(WEFT, "collect", "config.toml", "--data", "weft.data", "-o", output)
        process.notices = ""
        while (line := process.stderr.readline()) != "weft: recording\n":
            assert line, process.notices
            process.notices += line
        return process

    return start_collector


def stop(collector):
    collector.terminate()
    assert collector.wait() == 0
    return collector.stderr.read()


def test_every_kind_arrives_and_each_application_has_its_filter(application, collector):
    first, second = application("a"), application("b")
    running = collector(user("a") + user("b", 'log_filter = "Error,app::db=debug"'))
    tell(first, "kinds")
    tell(second, "kinds", "nested")
    assert stop(running) == ""
    check_kinds("trace.perfetto")
    assert outline("--tid", second.pid) == ["span:inner(row=-7);"]


def test_kept_and_lost_add_up_to_ten_million(application, collector):
    program, running = application(), collector(output="/dev/null")
    tell(program, "threads=1250000")
    stop(running)
    found = counts()
    assert found["span:many"] + found["span:some"] + lost("spans") == 10_000_000
    weft("dump", "--perfetto", "-F", "span:some", "-o", "trace")
    assert perfetto("trace", SOME_LABELS) == [[[str(found["span:some"])] * 2]]


def test_a_stopped_collector_costs_only_counted_spans(application, collector):
    program, running = application(), collector("buffer_size = 4096\n" + user())
    running.send_signal(signal.SIGSTOP)
    written = int(tell(program, "signals=200").split()[0])
    tell(program, "threads=10", "threads=10")
    # With no keep-alive, it gives up on the collector, and is then connected to again.
    tell(program, "enabled=0")
    running.send_signal(signal.SIGCONT)
    tell(program, "enabled=1", "nested")
    said = stop(running)
    assert sum(counts().values()) + lost("spans") == written + 160 + 2
    assert "the ring was full" in said and "no room for their thread" in said
    assert counts()["span:outer"] == 1 and "ends of" not in said
    assert "lost any spans of an application (the collector stood still" in said


def test_the_rings_of_ended_threads_are_used_again(application, collector):
    program, running = application(), collector("buffer_size = 4096\n" + user())
    for done in range(1, 6):
        tell(program, "threads=3")
        wait_until(lambda: counts()["span:some"] == 8 * done, "the spans are on disk")
    stop(running)
    assert counts() == {"span:some": 40, "span:many": 80}


def holdings(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    size = re.search(r"VmSize:.*", Path(f"/proc/{pid}/status").read_text())[0]
    return "memfd" in maps, size, os.listdir(f"/proc/{pid}/fd"), os.listdir(f"/proc/{pid}/task")


def test_a_hundred_killed_collectors_leak_nothing(application, collector):
    program, settled = application(), None
    for done in range(102):
        running = collector()
        tell(program, "nested")
        running.kill()
        running.wait()
        tell(program, "enabled=0")
        wait_until(lambda: len(holdings(program.pid)[2]) == 4, "it has hung up")
        settled = holdings(program.pid) if done == 1 else settled
    assert holdings(program.pid) == settled and not settled[0]
    running = collector()
    tell(program, "nested")
    stop(running)
    assert counts() == {"span:outer": 1, "span:inner": 1}


@pytest.mark.parametrize("misdeed", ["scribble=1", "scribble=2", "crash", "stall"])
def test_a_bad_application_harms_no_other(application, collector, misdeed):
    bad, good = application("a"), application("b")
    running = collector("buffer_size = 1000000\n" + user("a") + user("b"))
    tell(bad, "nested")
    if misdeed == "stall":
        bad.send_signal(signal.SIGSTOP)
    elif misdeed == "crash":
        print("crash", file=bad.stdin)
        bad.wait()
    else:
        tell(bad, misdeed, "threads=100", misdeed)
    tell(good, *["nested"] * 3)
    said = stop(running)
    assert counts("--tid", good.pid) == {"span:outer": 3, "span:inner": 3}
    assert ("overwrote" in said) == ("scribble" in misdeed)
    assert ("[0] span:doomed" in weft("replay").stdout) == (misdeed == "crash")


def test_a_forked_child_is_silent_and_leaves_the_socket(application, collector):
    program, running = application(), collector()
    tell(program, "forks", "jumps", "nested")
    stop(running)
    assert "span:child" not in counts() and counts()["span:outer"] == 1
    assert "remaining" not in weft("replay").stdout and Path("a.sock").is_socket()
    tell(program, "stop")
    assert not Path("a.sock").exists()


def test_a_socket_that_comes_later_is_waited_for(application, collector):
    running = collector()
    assert "waiting for an application at a.sock: No such file" in running.notices
    for _ in range(2):
        program = application()
        tell(program, "enabled=1", "nested")
        program.kill()
        program.wait()
    assert "lost" not in stop(running)
    assert counts()["span:outer"] == 2


def test_a_live_socket_or_a_file_is_not_replaced(application):
    first, second = application(), application()
    assert "Address already in use" in second.stderr.readline()
    second.stdin.close()
    assert second.wait() == 0 and Path("a.sock").is_socket() and tell(first, "nothing")
    Path("b.sock").write_text("precious")
    assert "File exists" in application("b").stderr.readline()
    assert Path("b.sock").read_text() == "precious"


def test_a_second_collector_and_another_user_are_refused(application, collector):
    program, running = application(), collector()
    second = weft("collect", "config.toml", "-o", "second", status=1)
    assert f"another collector, process {running.pid}, is connected" in second.stderr
    stop(running)
    need_root()
    shutil.copy(WEFT, "weft")
    command = *NOBODY, "./weft", "collect", "config.toml", "-o", "nobody", "-d", "10ms"
    assert "does not admit user 65534" in run(*command, status=1).stderr
    tell(program, "admit=65534")
    assert run(*command).stderr == "weft: recording\n"


@pytest.mark.parametrize(
    "version, text, sealed, phrase",
    [
        (9, b"", True, b"version 1 of the protocol, not 9"),
        (1, b"a=b", True, b"a level must be"),
        (1, b"", False, b"not sealed"),
    ],
)
def test_the_application_refuses_a_bad_start(application, version, text, sealed, phrase):
    application()
    memory = os.memfd_create("test", os.MFD_ALLOW_SEALING)
    os.ftruncate(memory, 1 << 20)
    fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK * sealed)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
        peer.connect("a.sock")
        assert HEAD.unpack_from(peer.recv(2000)) == (MAGIC, 1, HELLO)
        start = struct.pack("IHHIIII", MAGIC, version, START, 4096, 1, 14, 0) + text + b"\0"
        socket.send_fds(peer, [start], [memory])
        reply = peer.recv(2000)
    os.close(memory)
    assert HEAD.unpack_from(reply)[2] == REFUSE and phrase in reply


def test_the_collector_refuses_another_version_and_a_bad_filter(start):
    Path("config.toml").write_text(user())
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("a.sock")
        listener.listen()
        running = start(WEFT, "collect", "config.toml")
        with listener.accept()[0] as peer:
            peer.send(HEAD.pack(MAGIC, 2, HELLO) + b"\0")
            assert "speaks version 2 of the protocol" in running.stderr.readline()
    Path("config.toml").write_text(user("a", 'log_filter = "db=verbose"'))
    one_line_error(weft("collect", "config.toml", status=2), "line 3", "a level must be")


def test_a_random_pid_still_lines_up_with_the_kernels_events(start):
    need_root()
    config = "[bpf.schedtrace]\n[bpf.cpu_util]\n" + user("a", "random_process_id = true")
    Path("config.toml").write_text(config)
    script = f"echo $$; WEFT_SOCKET=a.sock exec {spans_program()} enabled=1 kinds"
    pid = weft(
        "collect", "config.toml", "--data", "weft.data", "--", "sh", "-c", script
    ).stdout.split()[0]
    ids, running = perfetto(
        "trace.perfetto",
        "select pid from process union select tid from thread",
        """select pid, tid from slice s join thread_track t on t.id = s.track_id
           join thread using (utid) join process using (upid) join thread_state r using (utid)
           where s.name = 'labelled' and state = 'Running'
           and s.ts between r.ts and r.ts + r.dur""",
    )
    ((shown, main_thread),) = running
    assert [pid] not in ids and shown == main_thread and int(shown) > 1 << 22
    assert f"[{pid:>6}]" not in weft("replay").stdout and f"{shown}(spans)" in weft("info").stdout


def test_an_application_in_a_container(application, collector):
    need_root()
    program = application(prefix=["unshare", "--pid", "--fork", "--kill-child"])
    inner = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().strip()
    running = collector()
    tell(program, "nested", "threads=2")
    stop(running)
    assert counts("--tid", inner)["span:outer"] == 1 and counts()["span:many"] == 8
