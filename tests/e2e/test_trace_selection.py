"""Which events `weft trace` shows, of which tasks, and in what layout."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import NOBODY, WEFT, build, need_root, one_line_error, run, wait_until, weft
from trace_harness import (
    backends,
    names,
    objects,
    parse,
    perf,
    summed,
    texts,
    trace,
    trace_text,
    tracer,
)

CAT = ["env", "LC_ALL=C", "cat", "/etc/passwd", "/none", "/dev/null"]
STEPS = "mkdir('a'); chdir('a'); mkdir('b'); umask(0); mkdir('c'); chdir('c'); mkdir('d')"
MARKS = [sys.executable, "-B", "-c", f"from os import *; {STEPS}"]


def opened(*words, **options):
    return [event["args"]["filename"] for event in objects(*words, *CAT, status=1, **options)]


@backends
def test_names_globs_and_negation(backend):
    def chosen(*words):
        return set(names(*words, "sleep", "0", backend=backend))

    everything = chosen() - {"+++"}
    assert chosen("-e", "openat, close", "--expr", "trace=m*map") == {
        "openat",
        "close",
        "mmap",
        "munmap",
    }
    assert chosen("-e", "!openat,m*") == {n for n in everything if not re.match("openat|m", n)}
    assert chosen("-e", "signals") == {"+++"} and chosen("-e", "!signals") == everything


@backends
@pytest.mark.parametrize(
    "text, paths",
    [
        ('filename == "/none"', ["/none"]),
        ("filename ~ '/e*/p?ss*d' || filename ~ *null", ["/etc/passwd", "/dev/null"]),
        ("!(flags & CLOEXEC) && ret == -ENOENT && dfd == CWD", ["/none"]),
        (
            "(ret >= 3 && ret <= 3) && filename != /dev/null && filename ~ /???/??????",
            ["/etc/passwd"],
        ),
        ("flags == RDONLY|CLOEXEC && filename ~ /etc/*", ["/etc/ld.so.cache"] * 2),
    ],
)
def test_filters(text, paths, backend):
    assert opened("-e", "openat", "--filter", text, backend=backend) == paths


def test_a_field_that_a_syscall_lacks_fails_the_filter():
    words = ["-e", "%file", "--filter", "filename ~ '/no*'", "--filter", "ret < 0"]
    assert opened(*words) == ["/none"]


def test_tracepoints_and_their_filters():
    def shown(*words):
        return texts(
            *words, "sh", "-c", "trap : USR1 USR2; kill -USR1 $$; kill -USR2 $$; /bin/true"
        )

    (sent,) = shown("-e", "signal:signal_gen*", "--filter", "sig == USR2 && comm ~ 's*'")
    assert re.match(r'signal:signal_generate\(sig: USR2, comm: "sh", pid: \d+ \(sh\)', sent)
    (ran,) = shown("-e", "sched:sched_process_exec", "--filter", 'filename == "/bin/true"')
    assert ran.startswith('sched:sched_process_exec(filename: "/bin/true", ')
    (ran,) = shown("-e", "sched:*s_exec/nr=1/", "--libtraceevent_print")
    assert re.fullmatch(r"sched:sched_process_exec\(filename=\S+/sh pid=\d+ old_pid=\d+\)", ran)
    assert len(shown("-e", "raw_syscalls:sys_enter", "--filter", "id == kill")) == 2
    mapped = shown("-e", "syscalls:sys_enter_mmap", "--filter", "flags == PRIVATE|ANONYMOUS")
    assert mapped and all("flags: PRIVATE|ANONYMOUS, fd: -1" in text for text in mapped)
    assert len(shown("-e", "sched:sched_process_exit", "--syscalls")) > 50


@backends
def test_failure_duration_and_max_events(backend):
    failed = texts("--failure", *CAT, status=1, backend=backend)
    assert all(" = -1 E" in text for text in failed) and any("/none" in text for text in failed)
    slow = trace("--duration", "299.5", "sleep", "0.3", backend=backend)
    assert any(line.text.startswith("clock_nanosleep") for line in slow)
    assert all(line.duration_ms >= 299.5 for line in slow)
    assert names("--max-events", 2, *CAT, status=1, backend=backend) == ["execve", "brk"]


@backends
def test_switches(backend):
    def made(*words):
        run("rm", "-rf", "a")
        events = objects("-e", "mkdir", *words, *MARKS, backend=backend)
        return [event["args"].get("pathname", event["name"]) for event in events]

    assert made("--switch-on", "chdir") == ["b", "c", "d"]
    assert made("--switch-off", "chdir") == ["a"]
    both = ["--switch-on", "chdir", "--switch-off", "syscall:umask", "--show-on-off-events"]
    assert made(*both) == ["chdir", "b", "umask", "chdir", "d"]


def test_a_tracepoint_as_a_switch():
    words = ["--switch-on", "sched:sched_process_fork", "--switch-off", "sched:sched_process_exit"]
    shown = texts("-e", "chdir,write", *words, "sh", "-c", "cd /; /bin/echo in; cd /etc")
    assert len(shown) == 1 and 'buf: "in\\n"' in shown[0]


@backends
def test_no_inherit_delay_and_cpu(backend):
    command = ["sh", "-c", "echo a; /bin/sleep 1; /bin/echo b; :"]

    def written(*words):
        events = objects("-e", "write", *words, backend=backend)
        return "".join(event["args"]["buf"] for event in events)

    assert written("--no-inherit", *command) == "a\n"
    assert written("-D", 900, *command).endswith("b\n")
    assert written("-D", "60s", "echo") == ""
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    pinned = ["sh", "-c", f"taskset -c {first} echo a; taskset -c {last} echo b"]
    assert written("-C", last, *pinned) == ("b\n" if first != last else "a\nb\n")


WAITER = """
import os, sys, threading
file = open("/etc/passwd", "rb", 0)
go = threading.Event()
thread = threading.Thread(target=lambda: (go.wait(), os.access("/by-thread", 0)))
thread.start()
print(thread.native_id, flush=True)
os.read(0, 1)
file.read(4)
go.set()
thread.join()
os.system("cd /etc")
"""


def attach(start, *words):
    need_root()
    target = start(sys.executable, "-c", WAITER)
    tid = target.stdout.readline().strip()
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text()[:2] == "0 ", "it reads")
    words = [{"PID": target.pid, "TID": tid}.get(word, word) for word in words]
    tracing = start(WEFT, "trace", "-e", "read,access,chdir", *words)
    said = ""
    while not said.endswith("weft: recording\n"):
        said += tracing.stderr.readline() or pytest.fail(said)
    target.communicate("x")
    text = tracing.stderr.read()
    assert tracing.wait() == 0
    return text


def test_attaching_to_a_process(start):
    text = attach(start, "-p", "PID")
    assert re.match(r"         \? \(         \): \S+  \.\.\. \[continued\]: read\(\)\) += 1 ", text)
    assert 'read(fd: 3</etc/passwd>, buf: "root", count: 4)' in text
    assert "/by-thread" in text and 'chdir(filename: "/etc")' in text


def test_attaching_to_a_thread_and_leaving_one_out(start):
    (line,) = parse(attach(start, "-t", "TID"))
    assert line.text.startswith('access(filename: "/by-thread"')
    text = attach(start, "-p", "PID", "--filter-pids", "TID", "--no-inherit")
    assert "/etc/passwd" in text and "/by-thread" not in text and "chdir" not in text


def test_an_interrupt_ends_an_attach_with_its_summary(start):
    need_root()
    target = start("cat")
    tracing = start(WEFT, "trace", "-s", "-e", "write", "-p", target.pid)
    assert tracing.stderr.readline() == "weft: recording\n"
    for _ in range(5):
        target.stdin.write("x\n")
        target.stdout.readline()
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text()[:2] == "0 ", "it reads")
    tracing.send_signal(signal.SIGINT)
    assert summed(tracing.communicate()[1])[0] == {"write": 5} and tracing.returncode == 0


def test_other_processes_are_not_shown(start):
    start("sh", "-c", "while true; do cat /dev/null; done")
    assert len({line.tid for line in trace("-F", "all", "--syscalls", "sleep", "0.1")}) == 1


def test_in_a_pid_and_time_namespace():
    need_root()
    spaces = ["unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic", "5000"]
    words = ["-o", "out.txt", "-T", "--max-stack", 1, "-e", "getpid", sys.executable, "-c"]
    script = "import os, time; print(time.monotonic(), os.getpid())"
    seconds, pid = run(*spaces, WEFT, "trace", *words, script).stdout.split()
    line = parse(Path("out.txt").read_text())[-1]
    assert line.tid == int(pid) == 2 and line.stack == ["getpid"]
    assert 0 <= line.time_ms / 1e3 - float(seconds) < 30


@pytest.mark.parametrize("ends_in_the_gap", [False, True])
@pytest.mark.parametrize("flags", [[], ["--sort-events"]])
def test_a_loss_is_counted_exactly_and_shown_in_its_place(start, flags, ends_in_the_gap):
    need_root()
    script = "import os\nf = os.open('/', 0)\nprint(os.getpid())\n"
    script += "for i in range(40000): i % 20000 or input('go\\n'); os.lseek(f, i + 1, 0)"
    words = ["-o", "out.txt", "-m", "64K", "-e", "lseek", "--filter", "fd == 3 && whence == SET"]
    tracing = start(WEFT, "trace", *words, *flags, sys.executable, "-c", script)
    status = Path(f"/proc/{int(tracing.stdout.readline())}/status")
    for stops in True, ends_in_the_gap:
        assert tracing.stdout.readline() == "go\n"
        tracing.send_signal(signal.SIGSTOP if stops else signal.SIGCONT)
        tracing.stdin.write("\n")
    if ends_in_the_gap:
        wait_until(lambda: "State:\tZ" in status.read_text(), "it ends")
        tracing.send_signal(signal.SIGCONT)
    assert re.search(r"weft: lost \d+ syscalls", tracing.communicate()[1])
    position, text = 0, Path("out.txt").read_text()
    for lost, offset in re.findall(r"LOST (\d+) syscalls?|3</>, offset: (\d+)", text):
        position += int(lost or 1)
        assert lost or position == int(offset)
    assert position == 40000
    assert "LOST 1 task exit " in text or not ends_in_the_gap


def test_the_layout_is_perfs():
    words = ["-e", "getuid,getgid,geteuid,munmap,exit_group", "-o", "out.txt"]

    def masked():
        text = re.sub(r"[ \d]{6}\.\d{3} |[ \d]{2}\.\d{3}", "T", Path("out.txt").read_text())
        return re.sub(r"(?<=[/ ])\d+(?= \w|$)|0x\w+", "N", text, flags=re.MULTILINE)

    for flags in [], ["--no-comm"], ["--no-inherit"]:
        perf("trace", *words, *flags, "sh", "-c", ":")
        theirs = masked()
        weft("trace", *words, *flags, "sh", "-c", ":")
        assert masked() == theirs and theirs.count("\n") >= 5
    assert Path("out.txt.old").exists()


def test_the_summary_has_perfs_layout():
    words = ["trace", "--errno-summary", "-e", "access", "-o", "out.txt", "true"]
    perf(*words)
    theirs = Path("out.txt").read_text()
    weft(*words)
    ours = Path("out.txt").read_text()
    assert re.sub(r"[\d.]+", "N", ours) == re.sub(r"[\d.]+", "N", theirs) and "ENOENT: 1" in ours


@backends
def test_summary_times_and_time_on_the_cpu(backend):
    script = "import select, time\nfor s in .05, .15: select.select([], [], [], s)\n"
    script += "while time.process_time() < 0.3: pass"
    words = ["-S", "--sched", "-e", "pselect6", sys.executable, "-c", script]
    *events, sums = objects(*words, backend=backend)
    durations = [event["duration_ns"] for event in events]
    row = sums["syscalls"]["pselect6"]
    assert [row[key] for key in ("calls", "total_ns", "min_ns", "max_ns")] == [
        2,
        sum(durations),
        min(durations),
        max(durations),
    ]
    assert durations[1] >= 150e6 and 250e6 < sums["runtime_ns"] < 600e6
    text = trace_text(*words, backend=backend)
    low, mean, high, spread = map(float, re.findall(r"[\d.]+", text.split(" pselect6 ")[1])[3:7])
    assert spread == pytest.approx(100 * (high - low) / 2 / mean, abs=0.02)


@backends
def test_interrupted_and_continued_lines(backend):
    script = "(until grep -q '^0 ' /proc/$$/syscall; do :; done; echo hi) >pipe & read x <pipe"
    run("mkfifo", "-m", "666", "pipe")
    text = trace_text("-e", "read,write", "sh", "-c", script, backend=backend)
    begun = re.search(
        r"([\d.]+) \( {9}\): (sh/\d+) read\(fd: 0<.*pipe>, count: 1\) +\.\.\.\n", text
    )
    ended = rf'{begun[1]} \(.* ms\): {begun[2]}  \.\.\. \[continued\]: read\(\)\) += 1 \(buf: "h"\)'
    assert re.search(ended, text[begun.end() :])


def test_sorted_events_are_in_order():
    busy = "for i in 1 2 3 4; do dd if=/dev/zero of=/dev/null bs=1 count=3000 & done; wait"
    events = objects("--sort-events", "-e", "read,write", "sh", "-c", busy)
    ends = [event["time_ns"] + event["duration_ns"] for event in events]
    assert len(ends) > 24000 and ends == sorted(ends)


def test_debugging_output():
    words = ["--map-dump", "syscalls", "--print-sample", "--tool_stats", "-f", "-e", "close"]
    text = trace_text(*words, "--proc-map-timeout", 100, "true")
    assert text.startswith("[3] = 1, /* close */\nraw_syscalls:sys_enter ")
    assert len(re.findall(r" raw_syscalls:sys_exit +[\d.]+ true \d+/\d+ \[1\]\n", text)) == 2
    assert text.endswith("Stats:\n  vfs_getname : 2\n proc_getname: 0\n")


CONFIG = """[colors]
show_duration = whatever
[Trace] ; comment
\tshow_timestamp = no
\tShow_Duration=false # comment
\tshow_arg_names = "no"
\tshow_prefix
\targs_alignment = 0
\tno_inherit = yes
\ttracepoint_beautifiers = libtraceevent
\tadd_events = /some/where/augmented_raw_syscalls.o, sched:sched_process_exit
"""


@pytest.mark.parametrize("start_mark, newline", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_perfconfig(start_mark, newline):
    need_root()
    Path(".perfconfig").write_bytes((start_mark + CONFIG.replace("\n", newline)).encode())
    home = {**os.environ, "HOME": os.getcwd()}
    skipped, call, event = weft("trace", "-e", "access", "true", env=home).stderr.splitlines()
    assert "skipping the BPF object" in skipped
    assert call == 'access("/etc/ld.so.preload", R_OK) = -1 ENOENT (No such file or directory)'
    assert event.startswith("sched:sched_process_exit(comm=true pid=")
    Path(".perfconfig").write_text("[trace]\nshow_zeros = maybe")
    one_line_error(weft("trace", "true", env=home, status=2), "show_zeros 'maybe'", "yes or no")


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("-e opnat", "nearest is openat"),
        ("-e %fiel", "nearest is %file"),
        ("-e sched:sched_swich", "nearest is sched:sched_switch"),
        ("-e zz*", "no syscall or event zz*"),
        ("-e ,", "names no syscall"),
        ("-e read/nr=x/", "nr=COUNT"),
        ("--switch-on raed", "nearest is read"),
        ("--filter fd==1", "must follow an -e"),
        ("-e read --filter fd", "one of =="),
        ("-e read --filter (fd==1", "a ) is missing"),
        ("-e read --filter fdd==1", "no field fdd"),
        ("-e openat --filter flags==RDONLX", "'RDONLX' is not a number"),
        ("-e openat --filter filename>1", "is a string"),
        ("-e fstat --filter statbuf==1", "neither"),
        ("--no-syscalls", "nothing to trace"),
        ("--pf=some", "maj, min or all"),
        ("--call-graph best", "fp, dwarf"),
        ("--duration soon", "must be a time"),
        ("-p 4194305", "no such process"),
        ("-t 1,x", "must be ids"),
        ("-C 8000", "not online"),
        ("-C 1-", "a list such as"),
        ("-u nobody-of-that-name", "no such user"),
        ("-G some", "add -a"),
        ("-m 9G", "at most 1G"),
        ("--map-dump other", "syscalls, followed or pids_filtered"),
        ("-i file", "cannot both"),
        ("--json record", "when recording"),
        ("-s --max-events 5", "only a summary"),
        ("-o /none/out", "cannot write /none/out"),
    ],
)
def test_bad_input_is_refused_before_the_program_starts(words, phrase):
    need_root()
    one_line_error(weft("trace", *words.split(), "touch", "ran", status=None), phrase)
    assert not Path("ran").exists()


@backends
def test_the_program_runs_as_it_would(backend):
    prefix = tracer(backend)
    script = (
        "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; env; cat; exit 9"
    )
    plain = run(*prefix[:-2], "sh", "-c", script, input="in", status=9)
    assert run(*prefix, "sh", "-c", script, input="in", status=9).stdout == plain.stdout
    died = run(*prefix, "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert died.stderr.endswith("+++ killed by SIGTERM +++\n")
    one_line_error(run(*prefix, "no-such-program", status=1), "no such program")


@backends
@pytest.mark.parametrize("flags", [[], ["-e", "write"]])
def test_the_program_outlives_weft(start, flags, backend):
    script = "echo ready; read x; /bin/echo done"
    tracing = start(*tracer(backend), "-o", "out.txt", *flags, "sh", "-c", script)
    assert tracing.stdout.readline() == "ready\n"
    tracing.kill()
    tracing.wait()
    tracing.stdin.write("\n")
    assert tracing.stdout.read() == "done\n"


@backends
def test_job_control_and_a_child_that_outlives_the_command(start, backend):
    script = "echo $$; kill -STOP $$; exec 3<&0; (read x <&3; /bin/echo late) &"
    tracing = start(*tracer(backend), "-o", "out.txt", "-e", "write", "sh", "-c", script)
    pid = int(tracing.stdout.readline())
    wait_until(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] in "Tt", "it stops")
    wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().split()[0] in ("62", "-1"), "kill")
    os.kill(pid, signal.SIGCONT)
    assert tracing.wait(60) == 0
    tracing.stdin.write("\n")
    assert tracing.stdout.read() == "late\n"


def test_what_needs_privileges_is_refused_by_name():
    for words, phrase in (
        (["-F"], "-F needs"),
        (["-e", "sched:*"], "tracefs"),
        (["-p", 1], "target"),
    ):
        one_line_error(run(*tracer("ptrace"), *words, "--", "true", status=1), phrase)


def test_ptrace_lets_a_setuid_program_go():
    need_root()
    run("install", "-m", "4755", "/usr/bin/id", "id")
    plain = run(*NOBODY, "./id", "-u").stdout
    said = run(*tracer("ptrace"), "-o", "out.txt", "sh", "-c", "./id -u")
    assert said.stdout == plain and "it is setuid" in said.stderr
    one_line_error(run(*tracer("ptrace"), "./id", status=1), "setuid")


def test_a_full_disk_is_reported_and_the_program_runs_on():
    said = run(*tracer(), "-o", "/dev/full", build("simple.c"), status=1)
    assert "cannot write /dev/full" in said.stderr


def test_bpf_loads_under_a_limit_on_the_size_of_files():
    need_root()
    said = run("prlimit", "--fsize=0", WEFT, "trace", "-e", "exit_group", "true").stderr
    assert "exit_group()" in said and "weft:" not in said


def test_a_syscall_that_only_32_bit_programs_make_gets_a_notice():
    need_root()
    assert "have no syscall mmap2" in weft("trace", "-e", "mmap2", "true").stderr
    for quiet in "?mmap2", "!mmap2", "mmap":
        assert "no syscall" not in weft("trace", "-e", quiet, "true").stderr
