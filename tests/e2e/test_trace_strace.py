"""strace's options in `weft trace`, against strace itself where it can say; and perf's counters."""

import os
import re
import sys
import time
from pathlib import Path

import pytest
from harness import WEFT, build, need_root, need_tools, run, weft
from trace_harness import backends, names, objects, texts, trace, trace_text, tracer

SCRIPT = "trap : USR1; exec 3<link; read x <&3; cd /none; kill -USR1 $$; exec cat link other file"
WORK = ["sh", "-c", SCRIPT]
CONNECTS = """
import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname()).send(b"x")
print(server.getsockname()[1])
"""


@pytest.fixture(autouse=True)
def files():
    Path("file").write_text("text\n")
    Path("other").write_text("more\n")
    Path("link").symlink_to("file")


def straces(backend, *words):
    need_tools("strace")
    Path("strace.txt").unlink(missing_ok=True)
    run(*tracer(backend)[:-2], "strace", "-o", "strace.txt", *words)
    return Path("strace.txt").read_text()


def first_words(lines):
    return [re.match(r"--- \w+|\+\+\+ \w+|\w+", line)[0] for line in lines]


CHOICES = [
    "-e trace=file",
    "-e trace=%desc,signal -e signal=none",
    "--trace=!memory,/^(rt_|get),?no_such_call -e signal=!usr1",
    "-e /^open -qq",
    "-fZ",
    "-z -e trace=network,process",
    "-e status=unfinished",
    "--status=!successful --signal=SIGUSR1,9",
    "-P link",
    "-P other -P /none -e trace=!close",
]


@pytest.mark.parametrize(
    "choice, backend", [(c, "bpf") for c in CHOICES] + [(c, "ptrace") for c in CHOICES[::4]]
)
def test_the_same_events_as_in_strace(choice, backend):
    words = choice.split()
    theirs = re.sub(r"(?m)^\d+ +", "", straces(backend, *words, *WORK)).splitlines()
    assert first_words(texts(*words, *WORK, backend=backend)) == first_words(theirs)
    assert len(theirs) > 1


def test_a_file_is_chosen_from_in_the_same_way():
    need_root()
    weft("trace", "record", *WORK)
    for words in ["-P", "link"], ["-Z"], ["-e", "trace=file", "-e", "signal=none", "-qq"]:
        assert names("-i", "weft.data", *words) == names(*words, *WORK)


def counts(text):
    """The columns of the calls, the errors and the name."""
    return [line[30:].split() for line in text.splitlines()]


@backends
@pytest.mark.parametrize("choice", ["-w", "-P link"])
def test_the_table_of_counts_is_straces(choice, backend):
    words = ["-c", "--summary-sort-by=name", *choice.split(), *WORK]
    ours, theirs = trace_text(*words, backend=backend), straces(backend, *words)
    assert counts(ours) == counts(theirs) and ours.splitlines()[:2] == theirs.splitlines()[:2]


def test_the_table_of_failures():
    """Older versions of strace count every syscall here."""
    theirs = counts(straces("bpf", "-c", "--summary-sort-by=name", *WORK))[2:-2]
    ours = counts(trace_text("-cZ", "--summary-sort-by=name", *WORK))[2:-2]
    assert ours == [[row[1], *row[1:]] for row in theirs if len(row) == 3] != []


def test_the_table_sums_all_processes_by_the_time_that_passed():
    rows = trace_text("-c", "sh", "-c", "sleep 0.05; sleep 0.05; :").splitlines()[2:-2]
    seconds = {row.split()[-1]: (float(row.split()[1]), int(row.split()[3])) for row in rows}
    assert seconds["clock_nanosleep"] >= (0.1, 2) and seconds["clock_nanosleep"][1] == 2
    assert list(seconds.values()) == sorted(seconds.values(), key=lambda row: -row[0])


@backends
def test_times_of_day(backend):
    before = time.time()
    unix = trace_text("-fttt", "-e", "execve", "true", backend=backend).split()[0]
    assert re.fullmatch(r"\d+\.\d{6}", unix) and before - 0.01 < float(unix) < time.time() + 0.01


def test_the_clocks_of_a_recording_agree():
    need_root()
    weft("trace", "record", "-e", "clock_nanosleep,exit_group", "sleep", "0.05")
    zone = {**os.environ, "TZ": "EAST-3"}

    def column(*words):
        text = trace_text("-i", "weft.data", *words, env=zone)
        return [line.split(" (")[0].strip() for line in text.splitlines()]

    unix = column("--timestamps=unix,ns")
    day = [time.strftime("%T", time.gmtime(int(t[:-10]) + 3 * 3600)) + t[-10:-3] for t in unix]
    assert column("-Ttt") == day
    step = int(unix[1].replace(".", "")) - int(unix[0].replace(".", ""))
    assert column("-r") == ["0.000000", f"{step // 10**9}.{step // 1000 % 10**6:06}"]
    assert step >= 50_000_000


@backends
def test_returned_descriptors_and_peers(backend):
    shown = texts("-y", "-P", "link", "cat", "link", backend=backend)
    assert shown[0].endswith(f'"link", flags: RDONLY) = 3<{Path.cwd()}/file>')
    command = ["-yy", "-e", "sendto", sys.executable, "-SI", "-c", CONNECTS]
    port = run(*tracer(backend), "-o", "sent.txt", *command).stdout.strip()
    assert f"] to 127.0.0.1:{port}>, " in Path("sent.txt").read_text()


def test_stacks():
    (line,) = trace("-k", "-e", "chdir", "sh", "-c", "cd /")
    assert "chdir" in line.stack[0] and any("libc_start" in frame for frame in line.stack)


@backends
def test_a_file_for_each_process(backend):
    said = run(*tracer(backend), "-ff", "-o", "out", "sh", "-c", "echo $$; sh -c 'echo $$'; :")
    pids = said.stdout.split()
    assert {path.name for path in Path().glob("out*")} == {f"out.{pid}" for pid in pids}
    for pid in pids:
        text = Path(f"out.{pid}").read_text()
        assert set(re.findall(r"\): \w+/(\d+) ", text)) == {pid}
        assert f'buf: "{pid}\\n"' in text and text.endswith("+++ exited with 0 +++\n")
    failed = run(*tracer(backend), "-ff", "-o", "none/out", "true", status=None)
    assert failed.returncode and "cannot write none/out: no such file" in failed.stderr


def test_values_and_the_commands_words_are_not_rewritten():
    need_root()
    said = weft("trace", "-o", "-tt", "-P", "-ff", "echo", "-tt", "--inject", "-s", "200")
    assert said.stdout == "-tt --inject -s 200\n" and Path("-tt").exists()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("-fxx", "strace's option -xx is not supported"),
        ("--inject=read", "weft never changes what a syscall does"),
        ("-e fault=read", "weft never changes what a syscall does"),
        ("-e read=3", "cannot use -e read="),
        ("-s 200", "use --strsize 200"),
        ("-ft", "for the time of day, use -tt"),
        ("-e status=good", "it must be successful, failed"),
        ("-e signal=WHAT", "there is no signal 'WHAT'"),
        ("-e trace=/(", "cannot use the regex /("),
        ("-e trace=/^zzz", "no syscall matches /^zzz"),
        ("-e trace=opne", "the nearest is open"),
        ("-o |cat", "-o '|COMMAND' is not supported"),
        ("-ff -o out -c", "cannot use -ff -o with a summary"),
        ("-e cs --filter period>1", "it is a counter"),
    ],
)
def test_refusals_name_their_cause(words, cause):
    assert cause in run(WEFT, "trace", *words.split(), "true", status=2).stderr


def test_a_counter_gives_an_event_for_each_period():
    """Children make the faults, so the counter has to be inherited."""
    command = ["sh", "-c", f"for i in 1 2 3; do {build('touches.c')} 300 & done; wait"]

    def planted(*words):
        events = objects(*words)
        return [e for e in events if e["args"].get("function", "").startswith("touch_pages")]

    each = planted("-e", "faults", *command)
    assert [event["name"] for event in each] == ["perf:faults"] * 900
    each_tenth = planted("-e", "faults/period=10/u,openat", "./touches", 300)
    assert len(each_tenth) == 30 and each_tenth[0]["args"]["period"] == 10


def test_counters_are_recorded_and_have_stacks():
    need_root()
    weft("trace", "record", "-k", "-e", "cs,clock_nanosleep", "sleep", "0.02")
    lines = trace("-i", "weft.data", "-e", "cs")
    assert all(line.text.startswith("perf:cs(period: 1, ") for line in lines)
    assert any("do_nanosleep" in line.stack for line in lines)


@backends
def test_a_delay_of_minus_one_starts_with_the_events_off(backend):
    said = run(*tracer(backend), "-D", "-1", "echo", "ran")
    assert said.stdout == "ran\n" and "ms)" not in said.stderr and "events off" in said.stderr
    switched = ["-D", "-1", "--switch-on", "chdir", "-e", "write"]
    (shown,) = texts(*switched, "sh", "-c", "echo a; cd /; echo b", backend=backend)
    assert 'buf: "b\\n"' in shown
