"""The recorder and the program are killed at random moments, and the disk fills."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from harness import EVERY_CALL, WEFT, build, counts, need_root, record, run, wait_until, weft
from remote_harness import Receiver, finish, start_logged, work

WAYS = {
    "launch": ["record", "--no-event"],
    "attach": ["record", "--no-event", "-p"],
    "kernel": ["record", "-E", 'uprobe:round_of@"./busy"'],
    "flight": ["record", "--no-event", "--flight", "1s"],
}
# Twice what each takes to start on a fast machine, so that the kills fall before and after that.
WINDOWS_S = {"launch": 0.03, "attach": 0.03, "kernel": 0.3, "flight": 0.03}


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def check_survivor(busy):
    """It computes as before, and ends as it should. A launched one may never have started."""
    out = busy.communicate("xx", timeout=120)[0]
    assert out.replace("ready\n", "") in ("done\n" * 3, "") and "ready\n" != out


def kill_once(start, way, victim, delay_s):
    program = ["./busy", 2, 20000]
    if way == "attach":
        busy = start(*program)
        assert busy.stdout.readline() == "ready\n"
        recorder = start(WEFT, *WAYS[way], busy.pid)
    else:
        busy = recorder = start(WEFT, *WAYS[way], *program, start_new_session=True)
    busy.stdin.write("x")
    busy.stdin.flush()
    time.sleep(delay_s)
    if victim == "recorder":
        recorder.kill()
        recorder.wait()
        check_survivor(busy)
        assert way != "attach" or busy.returncode == 0
        return
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children")
    wait_until(lambda: way == "attach" or children.read_text(), "it has forked")
    pid = busy.pid if way == "attach" else int(children.read_text().split()[0])
    os.kill(pid, signal.SIGKILL)
    assert recorder.wait(120) in ((0, 1) if way == "attach" else (-signal.SIGKILL, 1))
    wait_until(lambda: state_of(pid) in "XZ", "the program is gone")
    for process in {busy, recorder}:
        process.communicate()


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["recorder", "program"])
def test_a_hundred_kills_leave_files_that_open_and_nothing_else(start, victim):
    need_root()
    build("busy.c", "-O2")
    generator, opened = random.Random(victim), 0
    for _ in range(100):
        (way,) = generator.choices(list(WAYS), [3, 4, 1, 1])
        kill_once(start, way, victim, generator.random() * WINDOWS_S[way])
        if Path("weft.data").exists():
            assert "damaged" not in weft("replay", "-D", 2).stderr
            Path("weft.data").unlink()
            opened += 1
        assert os.listdir() == ["busy"]
    assert opened > 20
    assert not [name for name in os.listdir("/dev/shm") if "weft" in name and "fuzz" not in name]
    probes = Path("/sys/kernel/tracing/uprobe_events")
    assert not probes.exists() or "busy" not in probes.read_text()


def test_a_program_that_is_killed_as_it_starts_ends_the_recording(start):
    """Within these first milliseconds weft forks, seizes and enters the program."""
    build("busy.c", "-O2")
    generator = random.Random(0)
    for _ in range(400):
        kill_once(start, "launch", "program", generator.random() * 0.006)


def test_a_program_that_is_killed_while_its_threads_are_held_ends_the_recording(start):
    """The kernel does not report the first thread's end while the others are held."""
    build("busy.c", "-O2")
    generator = random.Random(0)
    for _ in range(40):
        busy = start("./busy", 2, 0)
        busy.stdin.write("x")
        busy.stdin.flush()
        assert [busy.stdout.readline(), busy.stdout.readline()] == ["ready\n", "done\n"]
        recorder = start(WEFT, *WAYS["attach"], busy.pid)
        deadline = time.monotonic() + 1
        while state_of(busy.pid) != "t" and time.monotonic() < deadline:
            pass
        time.sleep(generator.random() * 0.002)
        busy.kill()
        assert recorder.wait(60) in (0, 1) and busy.wait(60) == -signal.SIGKILL


def on_small_disk(size_kb):
    """The prefix that runs a command where `small` is a disk of that size."""
    need_root()
    Path("small").mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size={size_kb}k none small; exec "$@"'
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]


@pytest.mark.parametrize(
    "words",
    [
        "merge weft.data weft.data -o small/out",
        "dump --perfetto -o small/out",
        "dump --uftrace -o small/out",
        "report --html small/out",
        "top -d weft.data -e func:leaf//push=out/key=_time/ -i 0 -o small/out",
        'top -d weft.data -e func:leaf//push="small/out"/',
    ],
)
def test_a_full_disk_is_named(words):
    record(build("busy.c", "-O2"), 1, 300000, input="x")
    result = run(*on_small_disk(4), WEFT, *words.split(), status=1)
    assert "no space left on device" in result.stderr and "small/out" in result.stderr


def test_a_sender_keeps_its_file_when_the_receivers_disk_fills(start):
    receiver = Receiver(start, "-d", "small", prefix=on_small_disk(64))
    flags = ["--no-event", *EVERY_CALL, *receiver.flags]
    words = [WEFT, "record", *flags, build("busy.c", "-O2"), 1, 2000000]
    sender = start_logged(start, "sender.log", *words)
    work(sender)
    finish(sender)
    (spill,) = Path().glob("weft.data.spill-*")
    assert counts("-d", spill)["leaf"] == 2000000 and receiver.said("no space left on device")
    assert f"the whole recording is in {spill.resolve()}" in Path("sender.log").read_text()
    weft("report", "-d", f"/proc/{receiver.process.pid}/cwd/small/weft.data")
