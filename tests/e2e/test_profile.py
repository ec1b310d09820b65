"""`weft profile` and `weft stat`."""

import json
import os
import re
import shutil
import signal
import struct
from pathlib import Path
from xml.etree import ElementTree

import pytest
from collect_harness import folded, share
from harness import (
    NOBODY,
    WEFT,
    build,
    lost,
    need_root,
    need_tools,
    one_line_error,
    report,
    run,
    wait_until,
    weft,
)
from why_harness import sql

SQL = """with recursive c(x) as (select 1 union all select x + 1 from c where x < 400000)
    select count(distinct printf('%x', x * x % 9973)) from (select x from c order by -x)"""
PYTHON = """import json, re, zlib
def walk(n): return n if n < 2 else sum(map(walk, (n - 1, n - 2)))
for i in range(40):
    text = json.dumps([{str(k): walk(k % 9)} for k in range(1500)])
    re.findall(r"\\d+", text), zlib.compress(text.encode()), json.loads(text)
"""


@pytest.fixture
def split():
    need_root()
    return build("split.c", "-O2", "-g")


def test_a_70_30_split_is_in_every_view(split):
    weft("profile", split, 1000)
    stacks, rows = folded(), report()
    assert share(stacks, "_start", "main", "seventy", "inlined_spin") == pytest.approx(
        0.7, abs=0.05
    )
    assert share(stacks, "_start", "main", "thirty") == pytest.approx(0.3, abs=0.05)
    assert rows["seventy"].calls == round(share(stacks, "seventy") * sum(n for _, n in stacks))
    assert re.search(r"\+-\(\d+\) seventy", weft("graph", "main").stdout)

    titles = ElementTree.fromstring(weft("dump", "--svg").stdout).findall(".//{*}title")
    assert [
        title for title in titles if title.text.startswith(f"seventy ({rows['seventy'].calls} ")
    ]

    need_tools("go")
    weft("dump", "--pprof", "-o", "profile.pb.gz")
    top = run("go", "tool", "pprof", "-top", "-sample_index=0", "profile.pb.gz", timeout=400).stdout
    assert int(re.search(r"(\d+) +[\d.]+% +seventy", top)[1]) == rows["seventy"].calls
    weft("profile", "-e", "page-faults", "-c", 1, "true")
    weft("dump", "--pprof", "-o", "profile.pb.gz")
    top = run("go", "tool", "pprof", "-top", "profile.pb.gz", timeout=400).stdout
    assert f"of {sum(count for _, count in folded())} total" in top


@pytest.mark.parametrize(
    "command", [["/usr/bin/sqlite3", ":memory:", SQL], ["/usr/bin/python3", "-c", PYTHON]]
)
def test_debians_programs_unwind_to_their_entry_points(command):
    need_root()
    weft("profile", "-F", 4000, *command)
    entry = struct.unpack_from("Q", Path(command[0]).read_bytes(), 24)[0]
    stacks = folded()
    roots = "_start", "_dl_start_user", f"{Path(command[0]).name}+{entry:#x}"
    total = sum(count for _, count in stacks)
    assert sum(count for frames, count in stacks if frames[0] in roots) >= 0.99 * total > 400


def test_blocked_time_by_stack(split):
    weft("profile", "--off-cpu", split, 100, "naps")
    rows = report()
    assert 299e6 < rows["long_nap"].total_ns < rows["main"].total_ns - 99e6
    assert 99e6 < rows["short_nap"].total_ns and "do_nanosleep" in rows and "seventy" not in rows


def test_a_wait_that_is_under_way_counts_though_the_first_thread_has_ended(start):
    need_root()
    process = start(build("headless.c", "-O2"))
    assert process.stdout.readline() == "ready\n"
    tasks = list(Path(f"/proc/{process.pid}/task").glob("*/stat"))
    wait_until(lambda: sorted(path.read_text().split()[2] for path in tasks) == ["S", "Z"], "rest")
    weft("profile", "--off-cpu", "-p", process.pid, "--duration", "200ms")
    ((stack, waited_ns),) = sql("select stack, dur from samples")
    # libc's two frames at the base have names only with its debug symbols.
    assert stack.split(" < ")[-3] == "serve" and waited_ns >= 200e6
    assert report()["serve"].total_ns == pytest.approx(waited_ns, abs=1000)


@pytest.mark.parametrize("flags", ["-e cpu-clock,task-clock", "-c 1000 --call-graph no"])
def test_samples_stand_for_the_time_once(split, flags):
    weft("profile", *flags.split(), split, 50)
    weights = sql("select distinct dur from samples order by 1")
    assert weights == ([(10000,)] if "-c " in flags else [(0,), (10**9 // 999,)])


def test_generated_code_has_names_and_callers(split):
    pid = weft("profile", split, 200, "jit").stdout.split()[0]
    os.unlink(f"/tmp/perf-{pid}.map")
    assert share(folded(), "main", "run_generated", "JS:generated loop") > 0.8


def test_a_deleted_program_in_a_container_has_names(split, start):
    script = f"mount -t tmpfs none /mnt; cp {split} /mnt/inside; exec /mnt/inside 100000"
    outer = start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script)
    children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
    wait_until(children.read_text, "the container runs")
    pid = int(children.read_text())
    wait_until(lambda: "inside" in os.readlink(f"/proc/{pid}/exe"), "its program runs")
    os.unlink(f"/proc/{pid}/root/mnt/inside")
    assert weft("profile", "-p", pid, "--duration", "500ms").stderr == "weft: recording\n"
    assert share(folded(), "main", "seventy") > 0.8


@pytest.mark.parametrize("clock", ["monotonic", "monotonic_raw", "realtime", "boottime", "tai"])
def test_every_clock_lands_on_the_one_timeline(split, clock):
    start_ns, end_ns = map(int, weft("profile", "-k", clock, split, 100).stdout.split()[2:])
    lines = weft("replay", "-f", "time").stdout.splitlines()
    times = [float(line.split()[0]) * 1e9 for line in lines if re.search("seventy|thirty", line)]
    assert start_ns - 1e5 < min(times) and max(times) < end_ns + 1e5 and len(times) > 50


def test_periods_tracepoints_and_the_lost_count(split, start):
    weft("profile", "-e", "page-faults:u", "-c", 1, "--call-graph", "no", split, 1)
    faults = sum(count for _, count in folded())
    counted = weft("stat", "-x,", "-e", "page-faults:u", split, 1).stderr.split(",")[0]
    assert faults == pytest.approx(int(counted), abs=10) and faults > 30

    program = build("syscalls.c", "-O2")
    script = f"kill -STOP $PPID; {program} 3000; kill -CONT $PPID"
    weft("profile", "-e", "syscalls:sys_enter_getppid", "-m", "256K", "bash", "-c", script)
    kept = sum(count for frames, count in folded() if "ask_parent" in frames)
    assert kept < 100 and 3000 <= kept + lost("events") < 3100


def test_a_user_profiles_its_own_program(split):
    shutil.copy(WEFT, "weft")
    result = run(*NOBODY, "./weft", "profile", split, 200, status=None)
    if result.returncode:
        one_line_error(result, "perf_event_paranoid")
    else:
        assert share(folded(), "main", "seventy") > 0.5


def attributes_in(text):
    """Of the first perf_event_attr that is printed."""
    block = text.split("perf_event_attr:\n")[1].split("---")[0]
    return dict(re.findall(r"^  (?:\{ )?(\w+)(?:,.*\})? +(\S+)", block, re.MULTILINE))


BRANCH_BITS = """USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND
    CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX""".split()
FILTERS = """any any_call any_ret ind_call call abort_tx in_tx no_tx cond ind_jmp stack
    any,u any,k any,hv""".split()


@pytest.mark.parametrize(
    "flags",
    [f"-e cycles:{letters}" for letters in ("u", "k", "p", "pp", "upp", "ppp", "hI", "G")]
    + [f"-e {name}" for name in ("instructions", "branch-misses", "LLC-load-misses", "r1a8:u")]
    + [f"-e cycles -j {name}" for name in FILTERS + ["any_call,any_ret,u"]]
    + ["-e cycles -b", "-e cycles --call-graph lbr", "-e cycles -k monotonic_raw"],
)
def test_hardware_options_ask_for_what_perf_does(flags):
    need_tools("perf")
    words = [*flags.split(), "-c", 100003, "true"]
    ours = attributes_in(weft("profile", "-v", *words, status=None).stderr)
    theirs = attributes_in(run("perf", "record", "-vv", *words, status=None).stderr)
    names = theirs.get("branch_sample_type", "").split("|")
    theirs["branch_sample_type"] = str(sum(1 << BRANCH_BITS.index(name) for name in names if name))
    keys = """type config sample_period freq precise_ip branch_sample_type exclude_user
        exclude_kernel exclude_hv exclude_idle exclude_host""".split() + [
        "clockid"
    ] * (
        "-k" in flags
    )
    assert {key: int(ours.get(key, "0"), 0) for key in keys} == {
        key: int(theirs.get(key, "0"), 0) for key in keys
    }


def test_the_best_skid_that_works_is_taken(split):
    weft("profile", "-e", "cpu-clock:P", split, 50)
    assert "seventy" in report()


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("profile -e cpu-clok true", "cpu-clock"),
        ("profile -j any_cal true", "any_call"),
        ("profile -e cycles:pppp true", "modifiers"),
        ("profile -k sundial true", "boottime"),
        ("profile -F 0 true", "--freq"),
        ("profile -F 9 -c 9 true", "not both"),
        ("profile", "-p PID"),
        ("profile -e cpu-clock -b true", "branch stacks"),
        ("stat -e {cs,faults true", "braces"),
        ("stat -I 0 true", "1 ms"),
        ("stat ./missing", "missing"),
    ],
)
def test_mistakes_and_missing_hardware_are_named(words, phrase):
    need_root()
    one_line_error(weft(*words.split(), status=None), phrase)
    assert os.listdir() == []


def test_stat_counts_what_the_program_did(split):
    events = "task-clock,{syscalls:sys_enter_getppid,cs},software/config=0xffff/"
    script = f"{build('syscalls.c', '-O2')} 1234 >/dev/null; {split} 300; exit 3"
    # The shell asks once itself.
    result = weft("stat", "-j", "-e", events, "sh", "-c", script, status=3)
    counted = [json.loads(line)["counter-value"] for line in result.stderr.splitlines()]
    assert float(counted[0]) >= 0.97 * int(result.stdout.split()[1]) / 1e6
    assert counted[1] == "1235" and int(counted[2]) > 0 and counted[3] == "<not supported>"


def test_stat_intervals_add_up_for_a_running_process(start):
    need_root()
    shell = start("sh", "-c", f"echo; read line; {build('syscalls.c', '-O2')} 500; read line")
    shell.stdout.readline()
    words = "-x;", "-I", 20, "-d", "weft.data", "-o", "-", "-e", "syscalls:sys_enter_getppid"
    counter = start(WEFT, "stat", *words, "-p", shell.pid)
    assert counter.stderr.readline() == "weft: recording\n"
    shell.stdin.write("\n")
    counted = []
    while sum(counted) < 500 or len(counted) < 3:
        value = counter.stdout.readline().split(";")[1]
        counted.append(0 if value == "<not counted>" else int(value))
    counter.send_signal(signal.SIGINT)
    assert counter.wait() == 0 and sum(counted) == 500
    assert re.search(r" 500 +count +counts: syscalls:sys_enter_getppid", weft("report").stdout)


@pytest.mark.parametrize("command", ["profile", "stat"])
@pytest.mark.parametrize("through", [[], ["sh", "-c", '"$@"; true', "sh"]])
def test_a_setuid_program_that_the_kernel_stops_following_is_a_loss(command, through):
    need_root()
    run("install", "-m", "4755", "-o", "nobody", shutil.which("sleep"), "setuid")
    said = weft(command, "--", *through, "./setuid", 1).stderr
    assert said.count("lost the perf events of setuid (it is setuid") == 1
    assert command == "stat" or "lost the perf events of setuid" in weft("report").stderr


def test_exits_and_the_exec_of_a_second_thread_are_no_loss():
    script = """import os, threading, time
for _ in range(200): os.wait() if os.fork() else os._exit(0)
threading.Thread(target=os.execvp, args=("sleep", ["sleep", "0.2"])).start()
time.sleep(60)"""
    assert "lost" not in weft("stat", "/usr/bin/python3", "-c", script).stderr


def test_a_program_that_is_replaced_in_place_or_deleted_keeps_its_names():
    for name in "first", "second":
        build("split.c", "-O2", f"-Dseventy={name}", name=name)
    # The first is replaced only once the recording shows that weft has read it.
    script = f"""cp first z; ./z 100
        until {WEFT} report 2>/dev/null | grep -qw first; do sleep 0.1; done
        cp second z; ./z 100; rm z"""
    weft("profile", "sh", "-c", script)
    assert min(report()[name].total_ns for name in ("first", "second")) > 30e6


@pytest.mark.parametrize("age", ["now", "2020-01-01"])
@pytest.mark.parametrize("overwrite", [": > z", "cp second z"])
def test_a_program_may_be_written_over_as_soon_as_it_ends(age, overwrite):
    """Its last samples are still on their way. Only a fresh program is copied."""
    build("split.c", "-O0", "-g", "-Dseventy=second", name="second")
    run("touch", "-d", age, build("split.c", "-O2", "-g", name="first"))
    script = f"""cp -p first z; ./z 100
        until {WEFT} report 2>/dev/null | grep -qw seventy; do sleep 0.1; done
        for _ in 1 2 3 4; do ./z 50; {overwrite}; sleep 0.05; cp -p first z; done"""
    warnings = weft("profile", "sh", "-c", script).stderr
    stacks = [frames for frames, _ in folded()]
    assert not any("second" in frames for frames in stacks)
    assert {frames[0] for frames in stacks if "seventy" in frames} == {"_start"}
    if age == "now":
        assert "changed" not in warnings and "cut short" not in warnings


def test_the_samples_of_two_events_are_not_added_up():
    weft("profile", "-e", "cpu-clock,task-clock", build("split.c", "-O2"), 200)
    taken = dict(sql("select name, count(*) from samples group by 1"))
    assert "samples of task-clock are left out" in weft("report").stderr
    for words, event in ([], "cpu-clock"), (["--sampled", "task-clock"], "task-clock"):
        assert sum(count for _, count in folded(*words)) == int(taken[event])
    one_line_error(weft("report", "--sampled", "cs", status=None), "has samples of", *taken)


def test_samples_with_no_time_are_sorted_by_their_count():
    weft("profile", "-e", "page-faults", "-c", 1, build("split.c", "-O2"), 10)
    calls = [row.calls for row in report().values()]
    assert calls == sorted(calls, reverse=True) and calls[0] > calls[-1]


def test_a_tracepoint_takes_a_frequency_that_is_given():
    need_root()
    reads = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000", "status=none"]
    taken = []
    for rate in [], ["-F", 10]:
        weft("profile", "-e", "syscalls:sys_enter_read", "--call-graph", "fp", *rate, *reads)
        taken.append(sum(count for _, count in folded()))
    assert taken[0] >= 5000 > 2 * taken[1]


def test_a_stack_that_is_cut_says_so():
    program = build("split.c", "-O2")
    weft("profile", "--call-graph", "dwarf,64", program, 100)
    assert {frames[0] for frames, _ in folded() if "seventy" in frames} == {"[truncated]"}
    weft("profile", program, 100)
    assert {frames[0] for frames, _ in folded() if "seventy" in frames} == {"_start"}


def test_a_pid_that_is_given_twice_counts_once(start):
    busy = start(build("split.c", "-O2"), 60_000)
    weft("profile", "-p", f"{busy.pid},{busy.pid}", "--duration", "500ms")
    ((samples, span_ms),) = sql("select count(*), (max(ts) - min(ts)) / 1e6 from samples")
    assert 0 < int(samples) <= float(span_ms) + 2
