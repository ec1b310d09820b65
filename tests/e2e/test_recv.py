"""`weft recv`, `weft record --host`, and recordings in pipes."""

import os
import random
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    WEFT,
    build,
    counts,
    info,
    lost,
    masked,
    need_root,
    need_tools,
    one_line_error,
    record,
    run,
    wait_until,
    weft,
)
from remote_harness import Receiver, finish, said, start_logged, work

START = b"\x89weft\r\n\x1a" + struct.pack("<II", 1, 16)


def send_busy(start, receiver, name, calls, prefix=()):
    words = [*prefix, WEFT, "record", "--no-event", *EVERY_CALL, *receiver.flags, "-d", name]
    return start_logged(start, f"{name}.log", *words, "./busy", 1, calls)


def uftrace_frame(kind, payload=b""):
    return struct.pack(">HHI", 0xFACE, kind, len(payload)) + payload


def is_dropped(connection):
    try:
        while connection.recv(4096):
            continue
    except ConnectionResetError:
        pass
    connection.close()
    return True


def test_fifty_senders_at_once_deliver_exact_counts(start):
    build("busy.c", "-O2")
    receiver = Receiver(start, "--run-cmd", 'echo "$1" >>../delivered')
    assert receiver.host == "127.0.0.1"
    senders = [send_busy(start, receiver, f"r{n}", 20000 + n) for n in range(50)]
    for sender in senders:
        assert sender.stdout.readline() == "ready\n"
    for sender in senders:
        sender.stdin.write("xx")
        sender.stdin.close()
    assert [sender.wait(120) for sender in senders] == [0] * 50
    receiver.stop()
    for n in range(50):
        assert counts("-d", f"inbox/r{n}")["leaf"] == 2 * (20000 + n)
    assert weft("report", "-d", "inbox/r0").stderr == "" and not list(Path().glob("*spill*"))
    assert sorted(Path("delivered").read_text().split()) == sorted(
        str(path.resolve()) for path in Path("inbox").iterdir()
    )


@pytest.fixture
def two_hosts(start):
    """The prefixes that run a command in each of two network namespaces, joined by a cable."""
    need_root()
    need_tools("ip")
    holders = [start("unshare", "-n", "sh", "-c", "echo; exec cat") for _ in range(2)]
    assert [holder.stdout.readline() for holder in holders] == ["\n"] * 2
    prefixes = [["nsenter", "-n", "-t", holder.pid] for holder in holders]
    cable = "ip link add cable type veth peer name cable netns".split()
    run(*prefixes[0], *cable, holders[1].pid)
    for number, prefix in enumerate(prefixes, 1):
        run(*prefix, "ip", "address", "add", f"192.0.2.{number}/24", "dev", "cable")
        run(*prefix, "ip", "link", "set", "cable", "up")
    return prefixes


@pytest.mark.slow
def test_nothing_is_lost_when_the_link_is_cut(start, two_hosts):
    """One sender runs on until the link is back, and one ends before that."""
    there, here = two_hosts
    build("busy.c", "-O2")
    receiver = Receiver(start, "--listen", "192.0.2.1", prefix=there)
    patient, hasty = [send_busy(start, receiver, name, 500000, here) for name in ("long", "short")]
    for sender in patient, hasty:
        work(sender)
    wait_until(lambda: os.path.getsize("inbox/short") > 100000, "some has arrived")
    run(*there, "ip", "link", "set", "cable", "down")
    for sender in patient, hasty, patient, hasty:
        work(sender)
    finish(hasty)
    spill = said("short.log", r"the whole recording is in (.*)\n")[1]
    assert counts("-d", spill)["leaf"] == 1500000 and info("-d", spill)["lost"] == "nothing"
    assert 0 < counts("-d", "inbox/short")["leaf"] <= 500000
    assert Path(said("long.log", r"has stalled .* goes on in (.*)\n")[1]).exists()

    run(*there, "ip", "link", "set", "cable", "up")
    said("long.log", "is back")
    work(patient)
    finish(patient)
    assert counts("-d", "inbox/long")["leaf"] == 2000000 and lost("calls", "-d", "inbox/long") == 0
    assert weft("report", "-d", "inbox/long").stderr == ""
    assert list(Path().glob("*spill*")) == [Path(Path(spill).name)]


def test_a_receiver_that_restarts_gets_the_whole_recording(start):
    build("busy.c", "-O2")
    receiver = Receiver(start, "--listen", "127.0.0.83")
    sender = send_busy(start, receiver, "run", 100000)
    work(sender)
    wait_until(lambda: os.path.getsize("inbox/run") > 1000, "some has arrived")
    receiver.process.kill()
    said("run.log", "has dropped")
    work(sender)
    Receiver(start, "--listen", receiver.host, port=receiver.port, log="again.log")
    finish(sender)
    assert counts("-d", "inbox/run.1")["leaf"] == 200000
    said("run.log", "stored this recording as run.1")


def test_a_stopped_receiver_does_not_hold_the_program_up(start):
    build("busy.c", "-O2")
    receiver = Receiver(start)
    sender = send_busy(start, receiver, "run", 10000000)
    assert sender.stdout.readline() == "ready\n"
    receiver.process.send_signal(signal.SIGSTOP)
    work(sender)
    receiver.process.send_signal(signal.SIGCONT)
    finish(sender)
    assert counts("-d", "inbox/run")["leaf"] == 10000000


def test_a_sender_that_dies_leaves_a_file_that_opens(start):
    build("busy.c", "-O2")
    receiver = Receiver(start, "--run-cmd", "touch ../ran")
    sender = send_busy(start, receiver, "run", 300000)
    work(sender)
    wait_until(lambda: counts("-d", "inbox/run")["leaf"] == 300000, "the calls have arrived")
    sender.kill()
    receiver.said("run is cut short")
    assert "cut short" in weft("report", "-d", "inbox/run").stderr
    receiver.stop()
    assert counts("-d", "inbox/run")["leaf"] == 300000 and not Path("ran").exists()


def test_the_program_keeps_its_status_and_its_pid(start):
    receiver = Receiver(start)
    record(*receiver.flags, "-d", "failed", "sh", "-c", "exit 3", status=3)
    assert info("-d", "inbox/failed")["exit status"] == "exited with code: 3"
    record(*receiver.flags, "--keep-pid", build("tree.c", "-pg"))
    receiver.said("stored weft.data")
    assert counts("-d", "inbox/weft.data")["branch"] == 3
    one_line_error(record(*receiver.flags, "-d", "none", "./absent", status=1), "cannot run")
    receiver.said("it had sent nothing of none")
    assert sorted(os.listdir("inbox")) == ["failed", "weft.data"]


def test_stock_uftrace_can_send(start):
    need_tools("uftrace")
    receiver = Receiver(start, "--run-cmd", 'uftrace report -d "$WEFT_DATA" >../theirs')
    words = ["uftrace", "record", "-a", "--no-event"]
    program = build("tree.c", "-pg", "-g")
    run(*words, *receiver.flags, "-d", "sent.data", program)
    run(*words, program)
    receiver.said("stored sent.data")
    receiver.stop()
    assert counts("-d", "inbox/sent.data") == counts() and counts()["branch"] == 3
    assert "branch" in Path("theirs").read_text()
    shown = [
        run("uftrace", "replay", "-F", "branch", "-d", path).stdout
        for path in ("inbox/sent.data", "uftrace.data")
    ]
    assert masked(shown[0]).count("branch(") == 3 and len(shown[0]) == len(shown[1])
    assert (
        Path("inbox/sent.data/info").read_bytes()[:24]
        == Path("uftrace.data/info").read_bytes()[:24]
    )


def test_a_uftrace_that_dies_leaves_a_directory_that_opens(start):
    receiver = Receiver(start)
    records = struct.pack("<4Q", 1000, 0x1234 << 16 | 0x28, 4000, 0x1234 << 16 | 0x29)
    with receiver.connect() as connection:
        connection.sendall(uftrace_frame(101, b"cut") + uftrace_frame(102, b"\0\0\0\7" + records))
    receiver.said("cut is cut short")
    assert list(counts("-d", "inbox/cut").values()) == [1]


def test_a_name_stays_a_name(start):
    receiver = Receiver(start, "--run-cmd", 'printf "%s\\n" "$1" "$WEFT_DATA" >>../names')
    Path("precious").write_text("mine")
    os.symlink("../precious", "inbox/link")
    hostile = "-$(touch pwned)`touch pwned`;' \"é"
    for name in hostile, "../precious", "link", "precious":
        record(*receiver.flags, "-d", name, "true")
    for name in "..", "a\nb", "n" * 241:
        one_line_error(record(*receiver.flags, "-d", name, "true", status=1), "not a file's name")
    for frames in (
        [uftrace_frame(101, b"/tmp/..")],
        [uftrace_frame(101, b"../u"), uftrace_frame(106, b"\0\0\0\x0e../../precious!")],
    ):
        connection = receiver.connect()
        connection.sendall(b"".join(frames))
        assert is_dropped(connection)
    receiver.stop()
    assert set(os.listdir("inbox")) == {hostile, "precious", "precious.1", "link", "link.1", "u"}
    assert Path("precious").read_text() == "mine" and not list(Path().rglob("pwned"))
    assert Path("names").read_text().splitlines().count(f"{Path.cwd()}/inbox/{hostile}") == 2


def test_a_token_must_be_proved(start):
    Path("token").write_text("open sesame\n")
    Path("typed").write_bytes("\ufeffopen sesame\r\n".encode("utf-16-le"))
    Path("wrong").write_text("open barley\n")
    Path("empty").write_text("\n")
    receiver = Receiver(start, "--token-file", "token")
    words = [*receiver.flags, "touch", "ran"]
    one_line_error(record(*words, status=1), "a token is needed")
    one_line_error(record("--token-file", "wrong", *words, status=1), "the token is wrong")
    one_line_error(record("--token-file", "empty", *words, status=1), "it is empty")
    connection = receiver.connect()
    connection.sendall(uftrace_frame(101, b"stock"))
    assert is_dropped(connection) and receiver.said("uftrace cannot give one")
    assert not Path("ran").exists() and os.listdir("inbox") == []
    record("--token-file", "typed", *words)
    assert os.listdir("inbox") == ["weft.data"] and receiver.said("dropped .*: the token is wrong")


@pytest.mark.slow
def test_bad_connections_are_dropped_while_a_sender_carries_on(start):
    build("busy.c", "-O2")
    receiver = Receiver(start)
    sender = send_busy(start, receiver, "run", 1000)
    work(sender)
    huge = struct.pack("<IHHII", 0x4B434657, 2, 0, 0, 1 << 30).ljust(56, b"\0")
    for sent, cause in [
        (b"GET / HTTP/1.0\r\n\r\n", "does not speak weft's protocol"),
        (START + random.Random(1).randbytes(500), "sent garbage"),
        (START[:8] + struct.pack("<II", 9, 16), "another version"),
        (START + huge, "oversized frame"),
        (uftrace_frame(9, b"old"), "protocol of uftrace 0.13"),
        (uftrace_frame(101, b"u") + struct.pack(">HHI", 0xFACE, 102, 1 << 31), "frame; u is cut"),
    ]:
        connection = receiver.connect()
        connection.sendall(sent)
        assert is_dropped(connection) and receiver.said(f"dropped .*{cause}")
    silent = [receiver.connect() for _ in range(260)]
    receiver.said("there are already 256 connections")
    record(*receiver.flags, "-d", "late", "true")
    assert all(is_dropped(connection) for connection in silent)
    receiver.said("silent for 10 s")
    work(sender)
    finish(sender)
    assert counts("-d", "inbox/run")["leaf"] == 2000 and Path("run.log").read_text() == ""


def test_faulty_options_are_refused_before_the_program_runs():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "127.0.0.1:%d" % closed.getsockname()[1]
        for words, phrase in [
            (["--host", address], f"cannot connect to {address}: connection refused"),
            (["--host", "a:b"], "it must be HOST"),
            (["--host", "localhost", "--port", "70000"], "from 1 to 65535"),
            (["--token-file", "token"], "need --host"),
            (["--host", address, "--rotate", "1M"], "not both"),
        ]:
            one_line_error(record(*words, "touch", "ran", status=None), phrase)
        one_line_error(weft("profile", "--port", "1", "touch", "ran", status=None), "need --host")
        closed.listen()
        one_line_error(weft("recv", "--listen", address, status=1), "address already in use")
    one_line_error(weft("recv", "-d", "/proc/none", status=1), "cannot store recordings")
    assert os.listdir() == []


@pytest.mark.parametrize(
    "words",
    [
        "replay",
        "report",
        "graph",
        "info",
        "dump --json",
        "dump --chrome",
        "why main",
        "list",
        "top -i 0 -e func:leaf",
        "sql select(count(*))from(calls)",
    ],
)
def test_every_view_reads_a_pipe(words):
    script = f"echo chatter; exec {build('tree.c', '-pg')}"
    made = subprocess.run(
        [WEFT, "record", "--no-event", "-d", "-", "sh", "-c", script], capture_output=True
    )
    assert made.stderr.count(b"chatter\n") == 1 and made.stdout.startswith(START)
    Path("weft.data").write_bytes(made.stdout)
    piped = subprocess.run(
        [WEFT, *words.split(), "-d", "-"], input=made.stdout, capture_output=True
    )
    assert piped.stdout.decode() == weft(*words.split(), "-d", "weft.data").stdout != ""
    assert counts()["branch"] == 3 and b"damaged" not in piped.stderr
