"""perf-prof's profilers, against the values that programs/profiled.c plants."""

import os
import re
import shutil
from pathlib import Path

import pytest
from analyser_harness import objects, rows
from harness import PROGRAMS, TOOLS, WEFT, build, need_root, need_tools, run, wait_until, weft

MS = 1e6
PAGE = 4096
SWITCH = "sched:sched_switch"


def profiled():
    return build("profiled.c", "-O1", "-fno-omit-frame-pointer", "-no-pie")


def address_of(name):
    return int(re.search(rf"^(\w+) . {name}$", run("nm", profiled()).stdout, re.MULTILINE)[1], 16)


def planted(*words):
    """Returns the numbers that the program printed, and weft's rows."""
    text = weft(words[0], "--json", *words[1:]).stdout
    said = re.search(r"^\d[\d ]*$", text, re.MULTILINE)
    return [int(word) for word in said[0].split()] if said else [], objects(text)


def of_type(found, kind):
    return [row for row in found if row["type"] == kind]


def functions(event):
    return [frame["function"] for frame in event["stack"]]


def check_states(found, pid, elapsed_ns):
    """Five naps of 20 ms, and 100 ms in vfork. A timer may run a little before its task leaves."""
    states = {row["state"]: row for row in of_type(found, "state") if row["tid"] == pid}
    assert states["S"]["calls"] == 5 and states["S"]["comm"] == "napper"
    assert 50 * MS < states["S"]["total_ns"] and states["S"]["max_ns"] > 19 * MS
    assert 99 * MS < states["D"]["max_ns"] < elapsed_ns - states["S"]["total_ns"]
    assert states["R"]["calls"] >= 5 and "RD" in states


def test_task_state_live_and_from_a_recording():
    need_root()
    words = ["task-state", "--perins", "--than", "90ms", "--flame-graph", "folded"]
    (pid, elapsed_ns), found = planted(*words, "--no-kernel-callchain", profiled(), "states", 5)
    check_states(found, pid, elapsed_ns)
    stacks = [row["stack"] for row in of_type(found, "outlier") if row["state"] == "D"]
    assert ["vfork", "states", "main"] in [stack[:3] for stack in stacks]
    (micros,) = re.findall(r"^napper;.*;states;vfork;D (\d+)$", Path("folded").read_text(), re.M)
    assert 99e3 < int(micros) < elapsed_ns / 1e3

    pid, elapsed_ns = map(int, weft("record", profiled(), "states", 5).stdout.split())
    check_states(rows("task-state", "--perins", "-d", "weft.data"), pid, elapsed_ns)
    assert {row["state"] for row in rows("task-state", "-D", "-d", "weft.data")} == {"D"}
    assert rows("task-state", "--filter", "other*", "-d", "weft.data") == []


def test_task_state_of_a_running_process(start):
    need_root()
    program = start(profiled(), "states", 5, env={"WAIT": "1"})
    assert program.stdout.readline() == "ready\n"
    wait_until(lambda: ") S" in Path(f"/proc/{program.pid}/stat").read_text(), "it reads")
    watcher = start(WEFT, "task-state", "--json", "--perins", "--ptrace", "--pids", program.pid)
    assert watcher.stderr.readline() == "weft: recording\n"
    pid, elapsed_ns = map(int, program.communicate("\n")[0].split())
    check_states(objects(watcher.communicate()[0]), pid, elapsed_ns)


def test_oncpu_finds_the_time_and_the_cpu_of_a_task_that_never_sleeps():
    need_root()
    (pid, cpu, elapsed_ns), found = planted("oncpu", "-i", 50, profiled(), "burn", 300)
    own = [row for row in found if row["comm"] == "burner" and row["cpu"] == cpu]
    assert {row["tid"] for row in own} == {pid} and len(own) >= 6
    assert all(row["total_ns"] <= 50 * MS for row in own)
    assert 280 * MS < sum(row["total_ns"] for row in own)
    assert sum(row["total_ns"] for row in own[1:-1]) < elapsed_ns
    assert planted("oncpu", "--prio", "0-99", profiled(), "burn", 20)[1] == []


@pytest.mark.parametrize("events", ["", "-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit"])
def test_syscalls_counts_calls_and_errors(events):
    need_root()
    found = rows("syscalls", *events.split(), "--perins", profiled(), "ask", 321)
    by_name = {row["name"].removeprefix("syscall:"): row for row in found}
    assert (by_name["getppid"]["calls"], by_name["getppid"]["errors"]) == (321, 0)
    assert (by_name["chdir"]["calls"], by_name["chdir"]["errors"]) == (321, 321)
    assert by_name["chdir"]["comm"] == "profiled"


def test_nested_trace_makes_a_tree():
    levels = [word for f in ("outer", "inner") for word in ("-e", f"func_entry:{f},func_exit:{f}")]
    outer, inner = rows("nested-trace", *levels, "--heatmap", "map.svg", profiled(), "nest", 7)
    assert [(row["depth"], row["calls"]) for row in (outer, inner)] == [(0, 1), (1, 7)]
    assert outer["total_ns"] > inner["total_ns"] > 7 * MS and "<rect" in Path("map.svg").read_text()


@pytest.mark.parametrize("side, pages", [("kernel", range(1, 40)), ("user", [0])])
def test_page_faults_gives_each_address(side, pages):
    """The kernel touches the first page, and the program the rest."""
    need_root()
    words = ["page-faults", f"--exclude-{side}", "--flame-graph", "folded", "-o", "rows"]
    (first,), _ = planted(*words, profiled(), "touch", 40)
    found = objects(Path("rows").read_text())
    addresses = [int(row["event"]["args"]["address"], 16) for row in of_type(found, "event")]
    assert [(at - first) / PAGE for at in addresses if 0 <= at - first < 40 * PAGE] == list(pages)
    assert sum(row["count"] for row in of_type(found, "count")) == len(addresses)
    folded = re.findall(r";main;touch;linux:minor-fault (\d+)", Path("folded").read_text())
    assert sum(map(int, folded)) >= len(pages) - 1


def test_breakpoint_gives_each_value_that_is_written():
    need_root()
    watched, store = hex(address_of("watched")), hex(address_of("store"))

    def accesses(*words):
        found = rows("breakpoint", *words, "--exclude-kernel", profiled(), "store", 50)
        return [row["event"] for row in of_type(found, "event")]

    writes = accesses(f"{watched}/8", "--call-graph", "dwarf")
    assert [event["args"]["data"] for event in writes] == [i * i for i in range(1, 51)]
    assert all(functions(event)[:2] == ["store", "main"] for event in writes)
    # Only 16, 32 and 48 have squares with a low byte of 0.
    assert len(accesses(watched, "--filter", "data == 0")) == 3
    call, *rest = accesses(f"{watched}/8:rw", f"{store}:x", "-v")
    assert " rdi=0x32 " in call["args"]["registers"] and len(rest) == 51


def test_percpu_stat_of_a_command():
    need_root()
    cpu = max(os.sched_getaffinity(0))
    words = ["percpu-stat", "--json", "--syscalls", "-i", 0, profiled(), "ask", 4000]
    found = objects(run("taskset", "-c", cpu, WEFT, *words).stdout)
    counts = {row["cpu"]: row["raw_syscalls:sys_enter"] for row in found}
    assert 8000 < counts.pop(cpu) < 8100 and not any(counts.values())


def test_profile_writes_a_flame_graph():
    need_root()
    weft("profile", "--exclude-kernel", "--flame-graph", "folded", profiled(), "burn", 200)
    folded = Path("folded").read_text()
    assert re.search(r";burn;spin\b", folded) and "do_syscall" not in folded


def test_stat_and_trace_take_perf_profs_interval():
    need_root()
    events = f"syscalls:sys_enter_getpp*,mem:{address_of('watched')}/8:w"
    text = weft("stat", "-x,", "-i", "1min", "-e", events, profiled(), "ask", 77).stderr
    assert ",77,,syscalls:sys_enter_getppid," in text and ",mem:" in text
    traced = weft("trace", "-e", "getppid", "-i", 1000, profiled(), "ask", 3).stderr
    assert "perf-prof's interval" in traced and traced.count("getppid(") == 3


def test_quoted_text_is_an_expression_only_where_a_number_is_needed():
    def top(attributes):
        return rows("top", "-i", 0, "-e", f"func:nap//{attributes}/", profiled(), "nest", 2)

    (row,) = top("""key="arg1/4"/top-by="20/arg1"/top-add='9/3'/top-add='a'""")
    assert (row["key"], row["20/arg1"], row["9/3"], row["'a'"]) == ("arg1/4", 40, 6, 2 * 97)
    (row,) = top('key=20*arg1+__pid*0/printkey=printf("%d+%d", key / 8, key % 8)')
    assert row["key"] == "2+4"


def test_help_after_the_options_lists_the_fields():
    assert weft("top", "-e", "syscall:chdir//key=1/", "help").stdout.startswith("syscall:chdir(")
    assert "help" in weft("top", "-e", "func:main", "--", "help", status=1).stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ("kmemprof -e a -e b", "the nearest is `weft multi-trace --impl kmemprof`"),
        ("watchdog", "use `weft -- watchdog`"),
        ("python -e sched:sched_switch x.py", "perf-prof's python is not provided"),
        ("task-state --tsc", "perf-prof's option --tsc"),
        ("profile -F 99 --irqs_disabled", "perf-prof's option --irqs_disabled"),
        ("oncpu -g", "does not support the option --frame-pointers"),
        ("oncpu --prio high true", "a list such as"),
        ("task-state -S --no-interruptible true", "not both"),
        ("rundelay -e sched:sched_switch -e irq:softirq_exit true", "cannot use irq:softirq_exit"),
        ("rundelay -k prio true", "always the pid"),
        ("profile -G -g true", "-G needs the name of a cgroup"),
        ("syscalls -k id true", "always common_pid"),
        ("nested-trace true", "-e ENTRY,EXIT"),
        ("blktrace -d /dev/null true", "no such block device"),
        ("irq-off --period 10ms --than 5ms true", "longer than the period"),
        ("hrtimer -e sched:sched_switch switch==0 true", "it has sched_switch, period"),
        ("breakpoint true", "give an address"),
        ("breakpoint counter/8 true", "takes no symbol"),
        ("breakpoint 0000000000001002/4 true", "a multiple of the size"),
        ("breakpoint ffffffff81000002/4 true", "a multiple of the size"),
        ("expr -e sched:sched_switch", "perf-prof's expr is not provided"),
        ("oncpu -d weft.data --duration 1s", "when reading a file"),
        ("breakpoint 0x1001/4 true", "a multiple of the size"),
        ("breakpoint 0x1000/3 true", "1, 2, 4 or 8 bytes"),
        ("breakpoint 0x1000:rw --filter data==1 true", "has no field data"),
        ("trace -e task-state,profile// true", "only profile can be a source"),
    ],
)
def test_refusals_name_their_cause(words, message):
    assert message in weft(*words.split(), status=2).stderr


def test_a_program_with_a_profilers_name_still_runs():
    assert weft("--", "expr", 6, "*", 7).stdout.startswith("42\n")


def test_a_pid_namespace_hides_the_machine():
    need_root()
    inside = ["unshare", "--fork", "--pid", "--mount-proc", WEFT]
    assert "pid namespace" in run(*inside, "rundelay", "true", status=1).stderr
    text = run(*inside, "task-state", "--json", "--perins", profiled(), "states", 5).stdout
    check_states(objects(text), *map(int, text.splitlines()[0].split()))


def said(name):
    return [int(word) for word in Path("out", name).read_text().split()]


def seen(name, kind):
    return of_type(objects(Path("out", name).read_text()), kind)


def check_scheduler():
    check_states(objects(Path("out/task-state").read_text()), *said("states"))
    assert {row["comm"] for row in seen("task-state", "state")} == {"napper"}
    check_states(rows("task-state", "--perins", "-d", "out/machine.data"), *said("states"))
    names = {row["comm"] for row in rows("oncpu", "-d", "out/machine.data")}
    assert "napper" in names and "swapper" not in names

    hog, victim = said("starve")
    waits = seen("rundelay", "outlier")
    waits = [row for row in waits if row["in_its_place"] and row["in_its_place"][0]["tid"] == hog]
    assert [row["events"][0]["name"] for row in waits] == [SWITCH, "sched:sched_wakeup"]
    for row in waits:
        assert row["events"][-1]["args"]["next_pid"] == victim
        assert 200 * MS < row["in_its_place"][0]["ns"] <= row["delay_ns"]

    runs = {row["tid"]: row for row in seen("oncpu", "run")}
    assert {row["cpu"] for row in runs.values()} == {1} and victim not in runs
    assert runs[hog]["total_ns"] > 400 * MS and runs[hog]["max_ns"] > 200 * MS

    (moves,) = seen("sched-migrate", "migrations")
    second, last = (sharers == "0-1" for sharers in Path("out/caches").read_text().split())
    assert moves["same_l2" if second else "same_llc" if last else "other_llc"] == 30
    assert moves["migrations"] == 30
    ends = [row["event"]["args"]["dest_cpu"] for row in seen("sched-migrate", "migration")]
    assert ends == [1, 0] * 15


def check_samples():
    samples = seen("hrtimer", "sample")
    assert sum(row["asks"] for row in samples) == 500
    burning = [row for row in samples if row["tid"] == said("burn")[0] and not row["sched_switch"]]
    assert burning and any("burn" in row["stack"] or "spin" in row["stack"] for row in burning)
    assert not [row for row in samples if "bpf_link_release" in row["stack"]]

    (late,) = [row for row in seen("irq-off", "sample") if "__x64_sys_kill" in row["stack"]]
    assert (late["cpu"], late["comm"]) == (0, "irqs_off") and late["period_ns"] > 150 * MS

    (write,) = seen("breakpoint", "event")
    assert write["event"]["args"]["data"] == 31337
    assert "proc_sys_call_handler" in functions(write["event"])


def check_devices():
    steps = {row["name"].replace("block:block_", ""): row for row in seen("blktrace", "delay")}
    service = steps["rq_issue => rq_complete"]
    assert (service["calls"], service["slower"]) == (12, 12) and service["min_ns"] > 20 * MS
    assert sum(row["calls"] for name, row in steps.items() if name.startswith("getrq")) == 12

    (ports,) = [row for row in seen("kvm-exit", "delay") if row["name"] == "io"]
    assert ports["calls"] == 100 and ports["max_ns"] > 70 * MS
    assert ports["max_ns"] in [row["delay_ns"] for row in seen("kvm-exit", "outlier")]

    quiet, busy = (row["raw_syscalls:sys_enter"] for row in seen("percpu-stat", "counts"))
    assert quiet < 10000 < busy


@pytest.mark.guest
@pytest.mark.slow
def test_the_whole_machine():
    """One boot runs all of programs/guest_profilers.sh."""
    need_root()
    need_tools("qemu-system-x86_64", "clang")
    profiled()
    build("irqs_off.c", "-lbpf")
    for_bpf = ["-O2", "-g", "-c", "-target", "bpf", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    build("irqs_off.c", *for_bpf, compiler="clang", name="irqs_off.o")
    shutil.copy(WEFT, "weft")
    script = PROGRAMS / "guest_profilers.sh"
    result = run(TOOLS / "in-guest", "-o", "out", "bash", script, status=None, timeout=900)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    check_scheduler()
    check_samples()
    check_devices()
