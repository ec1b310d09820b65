"""The flight recorder, and rotation."""

import signal
import time
from pathlib import Path

import pytest
from analyser_harness import rows
from harness import (
    WEFT,
    build,
    info,
    need_root,
    need_tools,
    run,
    wait_until,
    weft,
    with_stacks,
)
from span_harness import STATIC
from why_harness import sql, why


def serve(start, *flags):
    recorder = start(WEFT, "record", "-P", ".", *flags, build("requests.c", "-O1", "-pthread"))
    order(recorder, "n")
    return recorder


def order(server, letter):
    server.stdin.write(f"{letter}\n")
    assert letter in "cq" or server.stdout.readline() == "done\n"


def saved(recorder):
    return next(line for line in recorder.stderr if "saved window" in line)


def test_each_signal_saves_a_window_with_its_outer_frames(start):
    recorder = serve(start, "--no-event", "--flight", "300ms")
    moments = []
    for _ in range(2):
        time.sleep(2)
        moments.append(time.monotonic_ns())
        recorder.send_signal(signal.SIGUSR2)
        assert "(SIGUSR2)" in saved(recorder)
        moments.append(time.monotonic_ns())
    time.sleep(0.2)
    order(recorder, "q")
    assert recorder.wait() == 7

    starts = [ts for ts, in sql("select ts from calls where name = 'handle'")]
    first, second = (
        [ts for ts in starts if asked - 1e9 < ts < done]
        for asked, done in (moments[:2], moments[2:])
    )
    assert first + second == starts
    assert min(first) < moments[0] - 0.1e9 and min(second) < moments[2] - 0.1e9
    stacks = {(line.text.partition("(")[0], *stack) for line, stack in with_stacks()}
    assert ("add", "main", "serve", "handle") in stacks
    assert sql("select caller, ending from calls where name = 'pause'") == [("park", "open")]
    assert sql("select count(*) from calls where name = 'handle' and dur > 1e9") == [(0,)]
    assert sql("select count(*), dur > 2e9 from calls where name = 'serve'") == [(1, 1)]
    spread, *_ = rows("num-dist", "-d", "weft.data", "-e", "func:poll")
    stages = "-e", "func:handle", "-e", "func_entry:handle"
    pair, *_ = rows("multi-trace", "-d", "weft.data", *stages)
    assert spread["max"] < 1e9 and pair["max_ns"] < 1e9
    assert weft("info").stdout.count("SIGUSR2") == 2 and sql("select * from losses") == []


def test_a_span_that_ends_between_windows_is_not_stretched(start):
    Path("job.c").write_text(
        """#include <stdio.h>
           #include <weft.h>
           int main(void) {
               weft_span job = WEFT_BEGIN_ASYNC(WEFT_INFO, "app", "job");
               for (int i = 0; puts("done") && !fflush(stdout) && getchar() != EOF; i++)
                   if (i == 0) WEFT_END(job);
           }"""
    )
    program = build(Path("job.c").resolve(), *STATIC)
    recorder = start(WEFT, "record", "--no-event", "--flight", "1s", program)
    assert recorder.stdout.readline() == "done\n"
    recorder.send_signal(signal.SIGUSR2)
    saved(recorder)
    recorder.stdin.write("\n")
    time.sleep(3)
    recorder.send_signal(signal.SIGUSR2)
    saved(recorder)
    recorder.communicate()
    assert sql("select ending, dur < 2e9 from spans") == [("open", 1)]


def test_a_crash_saves_its_last_calls(start):
    need_root()
    recorder = serve(start, "--flight", "200ms")
    time.sleep(1.5)
    order(recorder, "c")
    assert "SIGABRT" in saved(recorder) and recorder.wait() in (134, -6)
    found = [(line.text.partition("(")[0], *stack) for line, stack in with_stacks()]
    assert ("syscall:tgkill", "main", "serve", "handle", "crash", "abort") in found
    assert not any(name == "pthread_create" for name, *_ in found)


def test_a_selector_saves_up_to_the_limit_and_the_program_goes_on(start):
    need_root()
    selector = "func:handle/duration>500ms/"
    recorder = serve(start, "--flight", "1s", "--save-on", selector, "--max-saves", 2)
    for _ in range(2):
        order(recorder, "s")
        assert selector in saved(recorder)
    order(recorder, "s")
    order(recorder, "q")
    assert recorder.wait() == 7

    assert sql("select count(*) from calls where name = 'stall' and ending = 'returned'") == [(2,)]
    answers = why()[:2]
    assert [one["name"] for one in answers] == ["handle", "handle"]
    for answer in answers:
        assert answer["callers"] == ["serve", "main"] and answer["uncertain"] == []
        assert answer["evidence"][0]["stack"] == ["usleep", "stall", "handle"]


def test_a_syscall_can_be_the_reason(start):
    need_root()
    recorder = serve(start, "--flight", "1s", "--save-on", "syscall:clock_nanosleep")
    order(recorder, "s")
    saved(recorder)
    order(recorder, "q")
    recorder.wait()
    assert sql("select count(*) from syscalls where name = 'clock_nanosleep'") == [(1,)]
    assert sql("select count(*) > 0 from syscalls where name in ('poll', 'ppoll')") == [(1,)]


def test_with_no_reason_nothing_is_saved():
    result = weft("record", "--flight", "1s", build("simple.c", "-pg"))
    assert "nothing was saved" in result.stderr and sql("select * from calls") == []
    result = weft("record", "--flight", "1s", "--save-on", "func:main", "-N", "main", "./simple")
    assert "only what the filters keep" in result.stderr


def test_one_slow_command_in_a_million_is_caught_in_redis(start):
    """The second example of the README."""
    need_root()
    need_tools("redis-server")
    server = start("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                   "--enable-debug-command", "yes", "--logfile", "log")
    wait_until(Path("socket").exists, "redis to listen")
    recorder = start(WEFT, "record", "-p", server.pid, "--flight", "2s", "--overhead", "5%",
                     "--save-on", "func:call/duration>500ms/")
    assert "recording" in recorder.stderr.readline()
    load = ["redis-benchmark", "-s", "socket", "-t", "set", "-P", 50, "-q", "-n"]
    run(*load, 600000)
    rest = start(*load, 400000)
    run("redis-cli", "-s", "socket", "debug", "sleep", 0.7)
    saved(recorder)
    assert rest.wait() == 0
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0

    answer = why()[0]
    assert answer["name"] == "call" and abs(answer["parts"]["sleep"] - 0.7e9) < 0.035e9
    assert answer["evidence"][0]["stack"][:3] == ["nanosleep", "debugCommand", "call"]
    assert answer["calls"] > 1000
    assert run("redis-cli", "-s", "socket", "ping").stdout == "PONG\n"


def test_rotation_bounds_the_files_and_loses_nothing_between_them():
    program = build("hot.c", "-O1", "-pthread")
    flags = ["--no-event", "-P", ".", "--rotate", "200K", "--keep"]
    weft("record", *flags, 1000, "-d", "all", program, 20, status=3)
    files = sorted(Path().glob("all*"))
    entered = "select count(*) from calls where name = 'mix' and ending = 'returned'"
    assert len(files) > 3 and sum(sql(entered, "-d", file)[0][0] for file in files) == 2000000
    assert max(file.stat().st_size for file in files) < 600e3

    weft("record", *flags, 3, "-d", "few", program, 20, status=3)
    assert sorted(map(str, Path().glob("few*"))) == ["few", "few.1", "few.2"]
    callers = sql("select distinct caller from calls where name = 'work'", "-d", "few.1")
    assert callers == [("main",)]
    assert "3" in info("-d", "few")["exit status"]


@pytest.mark.parametrize(
    "flags, phrase",
    [
        (["--save-on", "func:main"], "need --flight"),
        (["--keep", 2], "needs --rotate"),
        (["--flight", "0"], "above 0"),
        (["--flight", "soon"], "soon"),
        (["--flight", "1s", "--rotate", "1M"], "not both"),
        (["--flight", "1s", "--signal", "USR2@finish"], "another signal"),
        (["--flight", "1s", "--save-on", "func:main/duration>/"], "--save-on"),
        (["--rotate", "1M", "-d", "/dev/null"], "ordinary file"),
        (["--overhead", "much"], "much"),
    ],
)
def test_bad_options_are_refused_before_the_program_runs(flags, phrase):
    result = weft("record", *flags, "touch", "ran", status=None)
    assert result.returncode and phrase in result.stderr and not Path("ran").exists()
