"""Triggers, watches, events and the options of the recorder."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import (
    NOBODY,
    WEFT,
    build,
    check_unchanged,
    counts,
    info,
    masked,
    need_root,
    need_tools,
    one_line_error,
    patches,
    record,
    replay,
    report,
    run,
    weft,
)


def texts(*words):
    return [line.text for line in replay(*words)]


def both_ways(words, *command):
    """What weft and uftrace show when they record with the same flags."""
    need_tools("uftrace")
    return [masked(run(tool, "--no-event", *words, *command).stdout) for tool in (WEFT, "uftrace")]


@pytest.mark.parametrize(
    "words",
    [
        "-T slow@depth=1",
        "-D 3 -T twig@filter,depth=2",
        "-T branch@notrace -T leaf@recover",
        "-t 1ms -T leaf@trace -N twig",
        "-t 1s -T slow@time=1ms -N leaf",
        "-Z 24",
        "-T slow@size=24",
        "-L tree.c",
        "-L tree.c@hide",
        "-L programs -F twig",
        "-F getpid@plt",
        "-F leaf@tree",
        "-C leaf",
        "-e",
        "--no-libcall --srcline",
        "-F twig --libname",
    ],
)
def test_recording_with_triggers_is_as_in_uftrace(words):
    ours, theirs = both_ways(words.split(), build("tree.c", "-pg", "-g"))
    assert ours == theirs.replace("/* programs/", "/* tests/programs/")


@pytest.mark.parametrize(
    "words",
    [
        "-T slow@depth=1 -T leaf@hide",
        "-T slow@trace_off -T twig@trace_on",
        "--disable -T pthread_create@traceon",
        "-T twig@filter,depth=1 -T branch@size=30",
        "-Z 24 -C leaf",
        "-L tree.c -N slow",
        "-F slow -N leaf",
        "-F branch -D 2",
        "-F twig -D 1",
        "-H slow -H getpid -F branch",
    ],
)
def test_triggers_and_syscalls_are_the_same_when_recording_and_reading(words):
    need_root()
    program = build("tree.c", "-pg", "-g")
    weft("record", "--srcline", "--no-sched", "-d", "whole", program, "thread")
    weft("record", "--no-sched", *words.split(), program, "thread")
    early, late = counts(), counts("-d", "whole", *words.split())
    for rows in early, late:
        del rows["syscall:futex"]  # pthread_join needs none if the thread was quick
    assert early == late


@pytest.mark.parametrize("is_read", [False, True])
def test_a_switch_in_a_thread_reaches_the_main_thread(is_read):
    """Where the main thread is then differs from run to run, but it has not yet exited."""
    need_root()
    switch = ["--disable", "-T", "second@traceon"]
    weft("record", "--no-sched", *([] if is_read else switch), build("tree.c", "-pg"), "thread")
    rows = counts(*(switch if is_read else []))
    names = "branch", "second", "twig", "leaf", "syscall:getpid", "syscall:exit_group"
    assert [rows[name] for name in names] == [0, 1, 1, 2, 2, 1]


def test_a_switch_holds_for_every_thread():
    record("--disable", "-T", "pthread_create@trace_on", build("tree.c", "-pg"), "thread")
    assert counts()["leaf"] == 2 and "branch" not in counts() and texts()[-1] == "} /* main */"


def test_finish_ends_the_recording_and_the_program_runs_on():
    check_unchanged([build("tree.c", "-pg")], "-T", "usleep@finish")
    assert counts() == {
        "__monstartup": 1,
        "__cxa_atexit": 1,
        **dict.fromkeys(["main", "branch", "slow", "leaf", "getpid", "usleep"], 1),
    }
    assert "[3] usleep\n[2] slow\n" in weft("replay").stdout


def test_signals_switch_tracing():
    flags = [
        "--signal",
        "SIGUSR1@trace_off",
        "--signal",
        "usr2@trace_on;SIGRTMIN+1@finish",
        "-A",
        "serve@arg1/i32",
    ]
    numbers = [int(number) for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGRTMIN + 1)]
    assert record(*flags, build("probes.c", "-pg"), *numbers).stdout == "10\n"
    assert texts("-F", "serve") == ["serve(0);", "serve(2);"]


def test_an_attached_weft_takes_the_signal_itself(start):
    waiter = start(build("waiter.c"))
    recorder = start(WEFT, "record", "--no-event", "--signal", "USR1@finish", "-p", waiter.pid)
    assert recorder.stderr.readline() == "weft: recording\n"
    recorder.send_signal(signal.SIGUSR1)
    assert recorder.wait(60) == 0 and waiter.poll() is None


@pytest.mark.parametrize("flags", ["-pg", "-O2", "-O2 -static"])
def test_sdt_probes(flags):
    program = build("probes.c", *flags.split())
    check_unchanged([program], "-E", "shop:.*")
    assert texts("-F", "serve") == [
        "serve() {",
        "/* shop:open */",
        "/* shop:sale */",
        "/* shop:audit */",
        "} /* serve */",
    ]
    record("-E", "sdt:shop:sale", "--force", "-U", ".", "--no-libcall", program)
    assert texts() == ["/* shop:sale */"]


def test_events_are_listed_and_shown_as_in_uftrace():
    program = build("probes.c", "-pg")
    ours, theirs = (
        [line for line in text.splitlines() if "[SDT" in line]
        for text in both_ways(["--list-event"], program)
    )
    assert ours == theirs and len(ours) == 3
    ours, theirs = both_ways(["-E", "shop:open", "-F", "serve", "--event-full"], program)
    assert "/* shop:open */" in ours and ours == theirs
    assert "matched no SDT probe" in record("-E", "shop:close", program).stderr


def test_readings_count_planted_page_faults():
    words = ["-F", "touch", "-D", 1, "-T", "touch@read=proc/statm,read=page-fault", "-W", "cpu"]
    cpu = max(os.sched_getaffinity(0))
    program = build("probes.c", "-pg")
    text = run("taskset", "-c", cpu, WEFT, "--no-event", *words[4:], program).stdout
    size, resident, faults = re.search(
        r"(?s)diff:proc/statm \(vmsize=\+(\d+)KB vmrss=\+(\d+)KB.*minor=\+(\d+)", text
    ).groups()
    assert int(size) == 1024 and 512 <= int(resident) <= 1536 and 256 <= int(faults) < 280
    assert re.findall(r"watch:cpu \(cpu=(\d+)\)", text) == [str(cpu)]
    ours, theirs = (re.sub(r"\d+", "N", text) for text in both_ways(words[:-2], program))
    assert ours == theirs


def test_hardware_counters_work_or_are_refused():
    program = build("probes.c", "-pg")
    result = record("-T", "touch@read=pmu-cycle", program, status=None)
    if result.returncode:
        one_line_error(result, "cannot use read=pmu-cycle")
    else:
        assert (
            int(re.search(r"diff:pmu-cycle .*instructions=\+(\d+)", weft("replay").stdout)[1]) > 256
        )


def test_estimated_returns_leave_the_stack_alone():
    Path("walk.c").write_text(
        """int main(void); void *found;
           void walk(void) { found = ((void **)*(void **)__builtin_frame_address(0))[1]; }
           void inner(void) { walk(); }
           int main(void) {
                inner(); return (unsigned long)((char *)found - (char *)main) > 100; }"""
    )
    record("-e", build(Path("walk.c").resolve()))
    assert texts("-F", "main") == [
        "main() {",
        "inner() {",
        "walk();",
        "} /* inner */",
        "} /* main */",
    ]


def test_calls_between_libraries():
    need_tools("uftrace")
    Path("middle.c").write_text("#include <unistd.h>\nint middle(void) { return getppid() < 0; }")
    Path("outer.c").write_text("int middle(void); int main(void) { return middle(); }")
    library = build(Path("middle.c").resolve(), "-shared", "-fPIC", name="libmiddle.so")
    ours, theirs = both_ways(
        ["-l", "-F", "middle", "--libname"], build(Path("outer.c").resolve(), library)
    )
    assert ours == theirs and "  getppid@libc.so.6();" in ours
    check_unchanged(["sh", "-c", "ls / | sort; perl -e 'print 1'"], "-l")


def test_what_cannot_be_shown_is_not_patched():
    program = build("tree.c", "-pg", "-g")
    for words, patched in (["-F", "twig", "-D", 1], 1), (["-Z", 40], 2), (["-L", "tree.c@hide"], 0):
        record(*words, program)
        assert patches()[0]["tree"][2] == patched
    record("--nop", program)
    assert not counts() and not Path("gmon.out").exists()


@pytest.mark.parametrize("prefix", [[], NOBODY])
def test_keep_pid(start, prefix):
    need_root()
    run("cp", WEFT, "weft")
    script = "echo $$; cat /proc/$$/task/$$/children | wc -w; exit 3"
    process = start(*prefix, "./weft", "record", "--keep-pid", "--force", "sh", "-c", script)
    # The pipe closes once the recorder has ended too.
    pid, children = process.communicate()[0].split()
    assert (int(pid), process.returncode) == (process.pid, 3) and int(children) <= 2
    assert replay()[0].tid == process.pid and "cut short" not in weft("report").stderr


@pytest.mark.parametrize(
    "name, clock", [("mono_raw", time.CLOCK_MONOTONIC_RAW), ("boot", time.CLOCK_BOOTTIME)]
)
def test_timestamps_follow_the_clock(name, clock):
    need_root()
    Path("now.c").write_text(
        f"""#include <stdio.h>\n#include <time.h>\nvoid before(void) {{}} void after(void) {{}}
        int main(void) {{ struct timespec t; before(); clock_gettime({clock}, &t); after();
                          printf("%ld.%09ld", t.tv_sec, t.tv_nsec); }}"""
    )
    shifted = ["unshare", "--time", "--boottime=5000", "--fork", WEFT]
    now = run(
        *shifted, "record", "--no-event", "--clock", name, build(Path("now.c").resolve())
    ).stdout
    before, after = (
        float(line.split()[0])
        for line in weft("replay", "-f", "time", "-F", "before|after").stdout.splitlines()[1:]
    )
    assert before - 1e-4 < float(now) < after + 1e-4
    assert "after" in counts("-r", f"{before - 1}~{after + 1}") and info()["timestamps"] == name


def test_time_logfile_and_buffer():
    result = record("--time", "--logfile", "log", "-b", "1M", "-F", "nothing", "sleep", "0.05")
    times = dict(re.findall(r"^ *(\w+) time: +(\d+\.\d{9}) sec$", result.stdout, re.MULTILINE))
    assert list(times) == ["elapsed", "system", "user"] and float(times["elapsed"]) >= 0.05
    assert result.stderr == "" and "-F nothing matched no" in Path("log").read_text()


def test_live_keeps_its_recording_if_asked():
    weft("--record", "--no-event", build("tree.c", "-pg"))
    assert report()["main"].calls == 1


@pytest.mark.parametrize(
    "option, value, phrase",
    [
        ("-T", "main", "no action"),
        ("-T", "main@notrace,finsh", "'finsh' is not an action"),
        ("-T", "main@depth=1,fitler", "'fitler' is not an action"),
        ("-T", "main@trace_of", "'trace_of' is not an action"),
        ("-T", "main@filter,depth=x", "'depth=x' needs a number"),
        ("-T", "main@time=soon", "'time=soon' needs a time"),
        ("-T", "main@color=pink", "'color=pink' needs one of"),
        ("-T", "main@read=mind", "'read=mind' needs one of"),
        ("-T", "@filter", "a pattern is empty"),
        ("-A", "main@arg1,arg0", "'arg0' must start with"),
        ("-A", "main@agr1", "'agr1' is not argN"),
        ("-A", "main@arg1/q", "'arg1/q' needs a format"),
        ("-A", "main@arg1/i24", "size of 8, 16, 32 or 64"),
        ("-A", "main@arg1%rax", "'arg1%rax' needs a place"),
        ("-A", "main@arg1%stack+0", "stack offset"),
        ("-A", "main@retval", "belongs in -R"),
        ("-R", "main@retval%rdi", "cannot have a place"),
        ("-L", "a.c@show", "'show' must be hide"),
        ("-F", "main@kernel", "needs -k"),
        ("--signal", "SIGKILL@finish", "can be caught"),
        ("--signal", "USR1@depth=1", "'depth=1' must be trace_on"),
        ("-W", "gpu", "must be cpu"),
        ("-E", "a:b@user", "only @kernel"),
        ("--clock", "wall", "mono, mono_raw or boot"),
        ("-K", "0", "from 1 to 50"),
        ("--kernel-buffer", "lots", "must be a size"),
    ],
)
def test_a_faulty_spec_is_refused_before_the_program_starts(option, value, phrase):
    one_line_error(weft("record", option, value, "touch", "ran", status=2), phrase)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "option, wanted", [("-F", {"of_inner": 2}), ("-N", {"of_outer": 2, "of_main": 2})]
)
def test_a_coroutine_is_inside_the_function_that_starts_it(option, wanted):
    def leaves(*flags):
        return {name: calls for name, calls in counts(*flags).items() if name.startswith("of_")}

    program = build("coroutines.c")
    record(option, "inside", program)
    assert leaves() == wanted
    record(program)
    assert leaves(option, "inside") == wanted


def test_uftraces_linux_events_can_be_asked_for():
    need_root()
    record("-E", "linux:schedule", "sleep", "0.01")
    text = weft("replay").stdout
    assert "linux:schedule" in text and "linux:task" not in text and "syscall:" not in text
    record("-E", "linux:task-.*", "env", "sleep", "0.01")
    text = weft("replay").stdout
    assert "linux:task-name" in text and "linux:schedule" not in text
    assert "the linux: events are" in record("-E", "linux:nap", "true", status=None).stderr


def test_a_probe_stays_without_calls():
    program = "/usr/bin/python3", "-c", "import gc; gc.collect()"
    record("--no-calls", "-E", "python:gc__start", *program)
    assert "python:gc__start" in weft("replay").stdout and not counts().total()
