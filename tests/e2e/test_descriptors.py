"""When a launched program closes a descriptor, the other side sees it."""

import fcntl
import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import WEFT, build, counts, need_root, run, wait_until
from launch_harness import LAUNCHERS, Program, launcher, read_some


@pytest.fixture
def program():
    made = Program()
    yield made
    made.close()


def finish(program, process):
    program.order("q")
    assert process.wait() == 7


def with_redirections(text):
    return ["bash", "-c", f'exec "$@" {text}', "bash"]


@pytest.mark.parametrize("name", LAUNCHERS)
def test_what_the_program_closes_is_closed(start, program, name):
    ready, readiness = os.pipe()
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    lock = os.open("lock", os.O_CREAT | os.O_WRONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    given = [fcntl.fcntl(fd, fcntl.F_DUPFD, 100) for fd in (readiness, listener.fileno(), lock)]
    moves = " ".join(f"{to}>&{fd}-" for to, fd in enumerate(given, 3))
    process = start(*with_redirections(moves), *launcher(name), program.path, pass_fds=given)
    for fd in readiness, listener.detach(), lock, *given:
        os.close(fd)
    program.wait_for_start()
    socket.create_connection(address).close()
    program.do("012345")
    with pytest.raises(BrokenPipeError):
        os.write(process.stdin.fileno(), b"x")
    assert read_some(ready) == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
    with open("lock") as again:
        fcntl.flock(again, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert name == "live" or read_some(process.stdout.fileno()) == b""
    while read_some(process.stderr.fileno()):
        continue
    if name not in ("untraced", "keep-pid"):
        held = [os.readlink(f"/proc/{process.pid}/fd/{fd}") for fd in range(3)]
        assert all(link == "/dev/null" or link.startswith("pipe:") for link in held)
    finish(program, process)
    os.close(ready)


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_output_and_errors_that_are_one_end_together(start, program, kind):
    ours, theirs = os.pipe() if kind == "pipe" else (s.detach() for s in socket.socketpair())
    process = start(WEFT, "record", program.path, stdout=theirs, stderr=theirs)
    os.close(theirs)
    program.wait_for_start()
    program.do("12")
    while read_some(ours):
        continue
    os.close(ours)
    finish(program, process)


@pytest.mark.parametrize("reader_stays", [True, False])
def test_a_notice_after_the_program_closed_its_errors(start, program, reader_stays):
    process = start(WEFT, "record", "--no-event", "-P", "absent", program.path)
    program.wait_for_start()
    program.do("2")
    assert read_some(process.stderr.fileno()) == b""
    if not reader_stays:
        process.stderr.close()
    finish(program, process)
    assert not reader_stays or "absent" in process.stderr.read()


def test_notices_outlast_a_program_that_closes_its_errors_to_exit():
    result = run(WEFT, "record", "-P", "absent", "sh", "-c", "exec >&- 2>&-")
    assert "absent" in result.stderr


def test_a_daemon_that_outlives_the_program_does_not_keep_its_errors_open(start, program):
    process = start(WEFT, "record", "sh", "-c", f"{program.path} >&- 2>&- &")
    program.wait_for_start()
    while read_some(process.stderr.fileno()):
        continue
    program.order("q")
    assert process.wait() == 0


@pytest.mark.parametrize(
    "words, stream, text",
    [
        (["live"], "stdout", "main()"),
        (["record", "--time"], "stdout", "elapsed time"),
        (["trace"], "stderr", "exit_group("),
        (["trace", "-o", "-"], "stdout", "exit_group("),
        (["stat", "-e", "task-clock"], "stderr", "task-clock"),
        (["top", "-e", "syscall:close"], "stdout", "close"),
        (["trace", "-e", 'syscall:close//exec=system("echo ran")/'], "stdout", "ran\n"),
    ],
)
def test_results_are_printed_after_the_program_closed_everything(
    start, program, words, stream, text
):
    if words[0] not in ("live", "record"):
        need_root()
    process = start(WEFT, *words, program.path)
    program.wait_for_start()
    program.do("012")
    if stream == "stdout" and "system" not in words[-1]:
        wait_until(lambda: not read_some(process.stderr.fileno()), "weft lets go of its errors")
    program.order("q")
    assert text in getattr(process, stream).read()
    assert process.wait() == 7


def test_a_recording_named_by_an_inherited_descriptor_is_read_again():
    words = [WEFT, "live", "-d", "/dev/fd/5", build("simple.c")]
    assert "main()" in run(*with_redirections("5>kept"), *words).stdout
    assert counts("-d", "kept")["main"] == 1


def test_notices_keep_their_place_in_a_shared_file():
    command = f"{{ {WEFT} record -P absent sh -c 'echo first; exec >&- 2>&-'; echo last; }} &>log"
    subprocess.run(["bash", "-c", command], check=True)
    text = Path("log").read_text()
    assert text.index("first\n") < text.index("absent") < text.index("\nlast\n")
