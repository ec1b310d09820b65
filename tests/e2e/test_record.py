"""Launching programs: what is followed, what is left as it was, and how a run ends."""

import os
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    NOBODY,
    WEFT,
    build,
    check_expectations,
    check_unchanged,
    counts,
    info,
    lost,
    need_root,
    one_line_error,
    parse_replay,
    record,
    replay,
    run,
    wait_until,
    weft,
)
from why_harness import sql


def plugin(name, number, *flags):
    flags = ["-O2", "-shared", "-fPIC", f"-DNAME={name}", f"-DNUMBER={number}", *flags]
    return build("plugin.c", *flags, name=f"lib{name}.so")


def start_busy(start, *flags, threads=2, calls=1_000_000):
    program = build("busy.c", "-O2")
    recorder = start(WEFT, "record", "--no-event", *EVERY_CALL, *flags, program, threads, calls)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def run_round(process):
    process.stdin.write("x")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


def test_exit_status_and_file_mode():
    record(build("simple.c", "-pg"), 7, status=7)
    assert info()["exit status"] == "exited with code: 7"
    assert stat.S_IMODE(os.stat("weft.data").st_mode) == 0o600
    assert sorted(os.listdir()) == ["simple", "weft.data"]


def test_an_old_recording_moves_aside():
    program = build("simple.c")
    record(program, 1, status=1)
    record(program, 2, status=2)
    assert info("-d", "weft.data.old")["exit status"] == "exited with code: 1"


def test_live_replays_and_leaves_nothing():
    text = weft("--no-event", build("simple.c", "-pg"), 4, status=4).stdout
    lines = parse_replay(text[text.index("# DURATION") :])
    assert [line.text for line in lines].count("leaf();") == 6
    assert os.listdir() == ["simple"]


def test_the_program_sees_what_it_would_untraced():
    script = "env; ls /proc/self/fd; grep -E 'SigBlk|SigIgn|Tracer' /proc/self/status; ulimit -a"
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    assert "TracerPid:\t0" in check_unchanged(["sh", "-c", script], **ignoring).stdout


def test_a_limit_on_address_space_still_works():
    script = f"ulimit -v 100000; {build('simple.c')}; true"
    check_unchanged(["bash", "-c", script])
    assert (counts()["leaf"], lost()) == (6, 0)


def test_a_limit_on_file_size_still_works():
    limited = ["prlimit", f"--fsize={40 * 2**20}"]
    check_expectations(
        run(*limited, WEFT, "record", "--no-event", build("cases/children.c")).stderr
    )


def test_needs_no_privileges():
    need_root()
    traced = run(*NOBODY, shutil.copy(WEFT, "./weft"), "record", build("cases/children.c", "-pg"))
    notices = [line for line in traced.stderr.splitlines() if line.startswith("weft:")]
    assert len(notices) == 1 and "CAP_BPF" in notices[0] and "calls only" in notices[0]
    check_expectations(traced.stderr)


@pytest.mark.parametrize("marks, flags", [(["-pg"], []), ([], ["-P", ".@libfirst;.@libsecond"])])
def test_libraries_at_one_address_keep_their_names(marks, flags):
    libraries = [plugin("first", 1, *marks), plugin("second", 2, *marks)]
    traced = check_unchanged([build("loader.c"), *libraries, libraries[0]], *flags)
    assert traced.stdout.count("the same address") == 3
    calls = [line.text for line in replay() if line.text in ("first();", "second();")]
    assert calls == ["first();", "second();", "first();"]


@pytest.mark.parametrize(
    "flags", [[], ["--no-libcall"], ["-P", ".", "-P", ".@libfirst"], ["-P", ".@*"]]
)
def test_callers_keep_their_identity(flags):
    os.mkdir("lib")
    for library in plugin("first", 1), plugin("second", 2):
        shutil.move(library, "lib")
    linking = ["-Llib", "-Wl,--no-as-needed,-rpath,$ORIGIN/lib", "-lfirst", "-lsecond"]
    program = build("identity.c", "-O2", *linking)
    assert check_unchanged([program], *flags).stdout == f"102 101 1\n1\n{program}\n"


def test_a_script_is_followed_to_its_programs():
    Path("script").write_text(f"#!/bin/sh\n{build('simple.c', '-pg')}\n")
    os.chmod("script", 0o755)
    check_expectations(check_unchanged(["./script"], "--force").stderr)


@pytest.mark.parametrize("flags", [[], ["--no-event"]])
def test_an_exec_from_a_second_thread(flags):
    Path("second.c").write_text(
        """#include <pthread.h>
           #include <unistd.h>
           void *run(void *argv) { execv(*(char **)argv, argv); return 0; }
           int main(int argc, char **argv) {
               pthread_t t; pthread_create(&t, 0, run, argv + 1); pause(); }"""
    )
    traced = weft(
        "record", *flags, build(Path("second.c").resolve()), build("simple.c"), 3, status=3
    )
    check_expectations(traced.stderr)
    assert counts()["execv"] == 1


def test_a_32_bit_program_runs_and_the_gap_is_told():
    assert "it is a 32-bit program" in check_unchanged([build("simple.c", "-m32")]).stderr
    assert "32-bit" in weft("report").stderr


@pytest.mark.parametrize("through", [[], ["env"]])
def test_a_setuid_program_keeps_its_privileges(through):
    need_root()
    os.chmod(shutil.copy(shutil.which("id"), "id"), 0o4755)
    command = [*through, "./id", "-u"]
    traced = run(*NOBODY, shutil.copy(WEFT, "./weft"), "record", "--no-event", *command)
    assert traced.stdout == run(*NOBODY, *command).stdout
    assert "it is setuid or has capabilities" in traced.stderr


@pytest.mark.parametrize("case", ["exceptions.cc", "contexts.c", "own_world.c"])
def test_preloading_serves_where_ptrace_is_denied(case):
    program = build(f"cases/{case}", "-pg")
    traced = run(build("sandbox.c"), "ptrace", WEFT, "record", "--no-event", program)
    check_expectations(traced.stderr)
    assert not Path("gmon.out").exists()


def test_preloading_leaves_the_environment_and_tells_what_it_misses():
    denied = [build("sandbox.c"), "ptrace", WEFT, "record", "--no-event"]
    for extra in {}, {"LD_PRELOAD": "libm.so.6"}:
        environment = {**os.environ, **extra}
        assert run(*denied, "env", env=environment).stdout == run("env", env=environment).stdout
    assert "following an exec takes ptrace" in run(*denied, "env", "true").stderr
    assert "cannot preload" in run(*denied, build("simple.c", "-static")).stderr


def test_a_program_survives_forbidding_the_clock():
    Path("clockless.c").write_text(
        """#include <sys/prctl.h>
           #include <unistd.h>
           int main(void) { return prctl(PR_SET_TSC, PR_TSC_SIGSEGV) + write(1, "alive", 5); }"""
    )
    traced = check_unchanged([build(Path("clockless.c").resolve())])
    assert traced.stdout == "alive" and "reading the clock would kill it" in traced.stderr


def test_a_program_survives_its_own_seccomp_filter():
    traced = check_unchanged([build("sandbox.c"), "mremap", build("cases/children.c")])
    assert "its seccomp filter forbids" in traced.stderr
    assert counts()["main"] == 1


@pytest.mark.parametrize("sanitizer", ["address", "thread", "undefined"])
def test_programs_built_with_sanitizers(sanitizer):
    program = build("cases/exceptions.cc", "-O2", f"-fsanitize={sanitizer}")
    # Older sanitizers cannot cope with how widely new kernels spread mappings.
    check_expectations(check_unchanged(["setarch", "-R", program]).stderr)


@pytest.mark.parametrize("way, number", [("segv", signal.SIGSEGV), ("kill", signal.SIGKILL)])
@pytest.mark.parametrize("flags", [[], ["--no-event"]])
def test_a_crash_keeps_the_last_calls(way, number, flags):
    weft("record", *flags, "--no-libcall", build("endings.c", "-pg"), way, status=-number)
    text = weft("replay").stdout
    assert "last_words();" in text
    assert text.count(f"/* linux:task-killed (signal={number.name}) */") == 1
    assert re.search(r"remaining functions\n=+\ntask: \d+\n\[1\] die\n\[0\] main\n", text)


def test_names_outlive_the_binary():
    traced = record(build("simple.c", "-pg"))
    os.unlink("simple")
    check_expectations(traced.stderr)


def test_a_program_rebuilt_during_the_recording_gets_its_own_names():
    first, second = build("simple.c"), build("cases/tails.c")
    record("sh", "-c", f"cp {first} p; ./p; cp {second} p; ./p", status=42)
    assert (counts()["leaf"], counts()["split"]) == (6, 10)


def test_a_full_ring_loses_nothing_by_default(start):
    recorder = start_busy(start)
    run_round(recorder)
    recorder.communicate()
    assert (counts()["leaf"], lost()) == (2_000_000, 0)


def test_kept_plus_lost_equals_made(start):
    recorder = start_busy(start, "--on-full=drop", "-P", "leaf", "--no-libcall")
    run_round(recorder)
    recorder.send_signal(signal.SIGSTOP)
    run_round(recorder)
    recorder.send_signal(signal.SIGCONT)
    run_round(recorder)
    assert "the ring was full" in recorder.communicate()[1]
    assert lost() > 1_000_000
    assert counts()["leaf"] + lost() == 6_000_000
    assert f"lost {lost()} calls" in weft("report").stderr
    assert "/* LOST" in weft("replay", "-t", "10s").stdout


def test_many_threads_reuse_rings(start):
    recorder = start_busy(start, threads=300, calls=10)
    for _ in range(20):
        run_round(recorder)
    recorder.communicate()
    assert (counts()["worker"], counts()["leaf"], lost()) == (6000, 60_000, 0)
    assert len({line.tid for line in replay() if line.text == "} /* worker */"}) > 300


def test_a_crowd_of_threads_waits_for_the_recorder_and_loses_nothing(start):
    recorder = start_busy(start, threads=100, calls=200_000)
    run_round(recorder)
    recorder.communicate()
    assert (counts()["worker"], counts()["leaf"], lost()) == (100, 20_000_000, 0)


def test_a_crowd_that_rests_between_bursts_keeps_every_call_in_its_place():
    """The recorder takes back a resting thread's pages, and ends its chunk."""
    record(*EVERY_CALL, build("bursts.c", "-O2"))
    leaves = "select count(*) n, min(depth), max(depth) from calls where name = 'leaf' group by tid"
    assert sql(leaves + " order by n") == [(8 * (1000 + i), 101, 101) for i in range(200)]
    assert (counts()["descend"], lost()) == (200 * 100, 0)


def test_killing_the_recorder_does_not_harm_the_program(start):
    recorder = start_busy(start)
    run_round(recorder)
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("x")
    recorder.stdin.flush()
    recorder.kill()
    assert recorder.stdout.readline() == "done\n"
    run_round(recorder)
    assert "cut short" in weft("report").stderr
    assert counts()["leaf"] > 1_000_000


def test_a_closed_pipe_does_not_harm_the_program(start):
    reading, writing = os.pipe()
    command = ["record", "--no-event", "-d", f"/dev/fd/{writing}", build("busy.c"), 2, 1_000_000]
    recorder = start(WEFT, *command, pass_fds=[writing])
    os.close(writing)
    assert recorder.stdout.readline() == "ready\n"
    os.close(reading)
    run_round(recorder)
    run_round(recorder)
    assert "broken pipe" in recorder.communicate()[1]
    assert recorder.returncode == 1


def test_a_full_disk_gives_an_error_and_a_readable_file():
    need_root()
    script = f"""mkdir small; mount -t tmpfs -o size=64k none small; mount --bind small /dev/shm
        printf xxxxxxxx | {WEFT} record --no-event --overhead none -d small/w \\
            {build('busy.c')} 2 2000000
        echo status $?; cp small/w weft.data"""
    result = run("unshare", "--mount", "sh", "-c", script)
    assert result.stdout == "ready\n" + "done\n" * 8 + "status 1\n"
    assert "no space left on device" in result.stderr
    assert counts()["leaf"] > 0


def test_a_duration_ends_the_recording_but_not_the_program(start):
    recorder = start_busy(start, "--duration", "1ms", calls=100)
    program = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().strip()
    wait_until(lambda: "memfd" not in Path(f"/proc/{recorder.pid}/maps").read_text(), "it lets go")
    run_round(recorder)
    recorder.communicate()
    assert (recorder.returncode, counts()["leaf"]) == (0, 0)
    assert info()["task list"] == f"{program}(busy)"


def test_a_signal_for_weft_goes_to_the_program(start):
    recorder = start_busy(start)
    recorder.terminate()
    assert recorder.wait() == -signal.SIGTERM
    assert info()["exit status"] == "terminated by signal: 15 (Terminated)"


@pytest.mark.parametrize("flags", [[], ["--no-tsc"]])
def test_a_program_in_other_namespaces(flags):
    need_root()
    namespaces = ["unshare", "--fork", "--pid", "--mount-proc", "--time", "--monotonic=5000"]
    # The namespace ends with its first process, so that one waits for the daemon's output to close.
    script = f"{build('cases/children.c', '-pg')} | cat"
    traced = weft("record", *flags, *namespaces, "sh", "-c", script)
    check_expectations(traced.stderr)
    lines = replay()
    callers = {line.tid for line in lines if not line.text.startswith(("/*", "syscall:"))}
    assert callers == {line.tid for line in lines if line.text.startswith("syscall:")}
    assert max(line.duration_ns or 0 for line in lines) < 100e9


@pytest.mark.parametrize(
    "words, phrase",
    [
        (["record", "no-such-program"], "no such program"),
        (["record", "./missing"], "no such file"),
        (["record", "./plain"], "not executable"),
        (["record", "/tmp"], "is a directory"),
        (["record", "./orphan"], "interpreter or loader is missing"),
        (["record"], "give a program"),
        (["record", "--bogus", "true"], "unknown option --bogus"),
        (["record", "-d"], "needs a value"),
        (["record", "-d", "/no/such/place", "true"], "cannot write /no/such/place"),
        (["record", "-d", "/dev/full", "true"], "no space left"),
        (["record", "--max-stack", "0", "true"], "from 1 to 65535"),
        (["record", "--duration", "soon", "true"], "must be a time"),
        (["record", "--on-full", "maybe", "true"], "wait or drop"),
        (["record", "-P", "a(", "true"], "pattern 'a('"),
        (["record", "-p", "1", "true"], "not both"),
        (["report", "--overhead", "5"], "does not support the option --overhead"),
        (["report", "stray.data"], "cannot read stray.data"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(words, phrase):
    Path("plain").write_text("")
    Path("orphan").write_text("#!/no/such/shell\n")
    os.chmod("orphan", 0o755)
    Path("weft.data").write_text("precious")
    one_line_error(weft(words[0], "--no-event", *words[1:], status=None), phrase)
    assert Path("weft.data").read_text() == "precious"


def test_doctor_gives_remedies():
    need_root()
    assert len(re.findall("^yes +(calls|syscalls)", weft("doctor").stdout, re.MULTILINE)) == 3
    text = run(*NOBODY, build("sandbox.c"), "ptrace", shutil.copy(WEFT, "./weft"), "doctor").stdout
    assert re.search("^partly +calls of a launched program", text, re.MULTILINE)
    assert re.search("^no +calls of a running process.*ptrace", text, re.MULTILINE)
    assert re.search("^no +syscalls.*CAP_BPF", text, re.MULTILINE)
