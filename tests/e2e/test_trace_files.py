"""`weft trace record`, `weft trace -i`, and perf.data in every view."""

import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import build, counts, info, one_line_error, perfetto, report, run, weft
from trace_harness import backends, check_decoded, parse, perf, summed, tracer

SHELL = ["sh", "-c", "cat /etc/passwd /none; exec sleep 0.01"]


def read(*words, path="perf.data"):
    return weft("trace", "-i", path, "-o", "-", *words).stdout


def events_of(*words, **options):
    return [json.loads(line) for line in read("--json", *words, **options).splitlines()]


@backends
def test_a_recording_reads_as_the_live_run_would(backend):
    said = run(*tracer(backend), "record", "--strsize", 32, build("decoded.c"))
    check_decoded(said.stdout, read(path="weft.data"))
    assert counts()["syscall:sendmsg"] == 1 and info()["exit status"] == "exited with code: 0"
    words = ["-e", "close", "--filter", "fd == 20", "--failure"]
    (line,) = parse(read(*words, path="weft.data"))
    assert line.text == "close(fd: 20) = -1 EBADF (Bad file descriptor)"
    assert summed(read("-s", "-e", "close", "--filter", "fd == 20", path="weft.data")) == (
        {"close": 2},
        {"close": 1},
    )
    own = parse(read("-t", line.tid, path="weft.data"))
    assert (own[0].time_ms, own[0].comm, own[-1].comm) == (0, "decoded", "renamed")


def test_a_recording_keeps_stacks_faults_and_sums():
    words = ["-F", "all", "record", "-o", "own", "-e", "getppid,signal:*", "--max-stack", 3]
    run(*tracer(), *words, build("stacks.c", "-O2"))
    Path("stacks").unlink()
    lines = parse(read(path="own"))
    assert ["getppid", "inner", "outer"] in [line.stack for line in lines]
    assert any(line.text.startswith("minfault [touch+0x") for line in lines)
    assert any(line.text.startswith("signal:signal_deliver(sig: USR1") for line in lines)
    assert "/* in getppid < inner < handler */" in weft("replay", "-d", "own").stdout
    one_line_error(weft("trace", "-i", "own", "-e", "signal:signal_delivr", status=1), "nearest is")
    one_line_error(weft("trace", "-i", "own", "-o", "own", status=1), "the recording itself")
    run(*tracer(), "record", "-s", "true")
    assert summed(read("-s", path="weft.data"))[0]["execve"] == 1


def test_a_recording_of_calls_reads_too():
    run(tracer()[0], "record", build("syscalls.c", "-O2", "-pg"), 100)
    assert summed(read("-s", path="weft.data"))[0]["getppid"] == 100


def script_lines(*words):
    return perf("script", *words).stdout.splitlines()


@pytest.mark.parametrize("flags", [[], ["-z"], ["--sample-identifier", "-o", "-"]])
def test_the_syscalls_of_perf_trace_record(flags):
    perf("trace", "record", *flags, "sh", "-c", f"exec >/dev/null; {SHELL[2]}", into="piped")
    if "-" in flags:
        Path("piped").rename("perf.data")
    exits = [
        re.search(r"(\d+) +raw.*NR (-?\d+) = (-?\d+)", line)
        for line in script_lines("-F", "tid,event,trace")
    ]
    theirs = [(int(found[1]), int(found[3])) for found in exits if found]
    ours = [(event["tid"], event["result"]) for event in events_of() if "result" in event]
    # The child's return from its parent's fork is not a syscall of its own.
    assert sum((Counter(theirs) - Counter(ours)).values()) == 1 == len(theirs) - len(ours)
    assert len(ours) > 100
    text = read()
    assert re.match(r" +\? \( +\): sh/\d+  \.\.\. \[continued\]: execve\(\)\) += 0\n", text)
    assert re.search(
        r"cat/\d+ openat\(dfd: CWD, filename: 0x\w+, flags: RDONLY\) += -1 ENOENT", text
    )
    opens = sum(found[2] == "257" for found in exits if found)
    assert summed(read("-s"))[0]["openat"] == opens == counts()["syscall:openat"]


def test_tracepoints_and_faults_of_perf_record():
    events = "sched:sched_process_exec,sched:sched_process_exit,minor-faults"
    perf("record", "-e", events, "-c", 1, "-d", "sh", "-c", f"{build('stacks.c', '-O2')}; :")
    theirs = [
        line.split(": ", 1)[1].strip() for line in script_lines("-F", "event,trace") if "=" in line
    ]
    shown = [line.text for line in parse(read("-e", "sched:*", "--libtraceevent_print"))]
    assert [text[text.index("(") + 1 : -1] for text in shown] == theirs and len(theirs) == 4
    assert re.search(r"minfault \[touch\+0x.\] => //anon@", read("-F", "min"))
    assert 'sched:sched_process_exit (comm="stacks"' in weft("replay").stdout


@pytest.mark.parametrize("mode, flag", [("fp", "-O0"), ("dwarf", "-O2")])
def test_samples_are_in_every_view(mode, flag):
    perf(
        "record", "-e", "cpu-clock", "-c", 1000000, "--call-graph", mode, build("stacks.c", flag), 1
    )
    leaves = [line.split()[1] for line in script_lines("-G", "-F", "ip,sym")]
    own = leaves.count("spin")
    rows = report("-d", "perf.data")
    assert own > 100 and rows["spin"].self_ns == pytest.approx(own * 1e6)
    assert own <= rows["main"].calls <= len(leaves) == len(events_of())
    assert re.search(rf";main;outer;spin {own}\n", weft("dump", "--flame-graph").stdout)
    assert re.search(rf"\({rows['spin'].calls}\) spin", weft("graph", "outer").stdout)
    assert "/* in spin < outer < main" in weft("replay").stdout
    assert "spin < outer < main" in json.dumps(json.loads(weft("dump", "--chrome").stdout))
    weft("dump", "--perfetto", "-o", "trace")
    assert perfetto("trace", "select count(*) from perf_sample") == [[[str(len(leaves))]]]


def test_a_program_that_has_changed_gives_no_wrong_names():
    perf("record", "-e", "cpu-clock", build("stacks.c", "-O2"), 1)
    assert "spin" in counts()
    build("stacks.c", "-O0")
    said = weft("report")
    assert " spin\n" not in said.stdout and "has changed since it was recorded" in said.stderr


def keys_of(events):
    return {(event["name"], event["time_ns"], event.get("result")) for event in events}


def test_a_damaged_file_gives_what_is_intact():
    # On one CPU, the file is in time order.
    perf("trace", "record", "taskset", "-c", min(os.sched_getaffinity(0)), *SHELL)
    whole, complete = Path("perf.data").read_bytes(), events_of()
    start, size = (int.from_bytes(whole[at : at + 8], "little") for at in (40, 48))
    middle = start + size // 2
    killed = whole[:48] + bytes(8) + whole[56 : start + size]
    holed = whole[:middle] + bytes(500) + whole[middle + 500 :]
    for data, share in (whole[:middle], 0.2), (killed, 1), (holed, 0.9):
        Path("bad").write_bytes(data)
        for prefix in tracer(), tracer("ptrace"):
            said = run(*prefix, "-i", "bad", "-o", "-", "--json")
            kept = [json.loads(line) for line in said.stdout.splitlines()]
            assert "damaged or cut short" in said.stderr
            assert len(keys_of(kept) & keys_of(complete)) >= share * len(complete)
    Path("bad").write_bytes(whole[:60])
    one_line_error(weft("trace", "-i", "bad", status=1), "header is damaged")


def test_random_damage_never_crashes():
    events = "cpu-clock,raw_syscalls:*,sched:sched_process_exec"
    perf("record", "-e", events, "--call-graph", "dwarf,256", build("stacks.c", "-O2"))
    whole, generator = Path("perf.data").read_bytes(), random.Random(5)
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(20):
            data[generator.randrange(8, generator.choice([2000, len(data)]))] = generator.randrange(
                256
            )
        Path("bad").write_bytes(data)
        assert weft("trace", "-i", "bad", "-S", status=None).returncode in (0, 1)
