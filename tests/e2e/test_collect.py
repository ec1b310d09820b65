"""`weft collect` over a command. What needs the whole machine is in guest_collect.py."""

import ctypes
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from collect_harness import EVERY_NET_METRIC, check_network, collect, folded, load, share
from harness import (
    NOBODY,
    ROOT,
    WEFT,
    build,
    counts,
    need_root,
    one_line_error,
    run,
    wait_until,
    weft,
)

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
STATES = """select state, sum(dur), count(blocked_function), max(blocked_function),
    count(waker_utid)
    from thread_state join thread using (utid) where name = 'split' and dur > 0 group by state"""
SAMPLES = """with recursive frames(sample, site) as (select id, callsite_id from perf_sample
      union all select sample, parent_id from frames join stack_profile_callsite on id = site)
    select f.name, count(distinct sample) from frames join stack_profile_callsite c on c.id = site
    join stack_profile_frame f on f.id = c.frame_id group by f.name"""


def has_unit_name(unit):
    """This importer knows only three units, so the rest are looked for in the descriptor."""
    padded_length = bytes([0x80 | len(unit), 0x80, 0x80, 0])
    field = b"\x32" + padded_length + unit.encode()
    return field in Path("trace.perfetto").read_bytes()


def test_network_bytes_in_each_scope():
    need_root()
    printed = collect(EVERY_NET_METRIC, "--data", "weft.data", "--", build("network.c")).stdout
    check_network(load(), printed)
    assert " 17666  bytes     network: tcp_send\n" in weft("report").stdout


@pytest.mark.parametrize("way", ["recv", "splice", "sendfile", "zerocopy"])
def test_bytes_that_bypass_recv_are_counted(way):
    need_root()
    ran = collect("[bpf.nettrack]\n", "--", build("spliced.c"), way)
    counters = load()
    assert counters.total("", "network", "tcp_send") == int(ran.stdout)
    assert counters.total("", "network", "tcp_recv") == int(ran.stdout)
    assert "lost" not in ran.stderr
    sends_only = '[bpf.nettrack]\ndirections = ["send"]\n'
    assert "lost" not in collect(sends_only, "--", "./spliced", way).stderr


def test_network_limits_choices_and_rates():
    need_root()
    more = 'max_peer_tracks = 1\nprotocols = ["TCP"]\ndirections = ["send"]\nscaled = true\n'
    collect(EVERY_NET_METRIC + more, "--", build("network.c"))
    counters = load()
    assert not [name for name in counters.units if "udp" in name or "recv" in name]
    assert has_unit_name("bits/s")
    assert counters.area("", "network", "tcp_send_rate") == pytest.approx(8 * 17666, rel=1e-3)
    other = counters.area("", "other", "tcp_send_rate") / 8
    assert other in (pytest.approx(10333, rel=1e-3), pytest.approx(7333, rel=1e-3))


def test_cpu_time_stacks_and_states_agree_with_the_kernel():
    need_root()
    config = "[bpf.cpu_util]\n[bpf.schedtrace]\n[bpf.profiler]\nfrequency = 999\n"
    config += '[bpf.perfcounter]\ncounters = ["task-clock", "Page-Faults"]\n'
    printed = collect(config, "--", build("split.c", "-O2", "-g"), 1500, "naps").stdout
    cpu_ns = int(printed.split()[1])
    counters, states, samples = load("trace.perfetto", STATES, SAMPLES)
    states, samples = {row[0]: row[1:] for row in states}, {name: int(n) for name, n in samples}

    assert counters.area("split", "", "cpu_time") / 100 == pytest.approx(cpu_ns / 1e9, rel=0.03)
    assert counters.area("split", "", "kernel_time") < counters.area("split", "", "cpu_time") / 4
    assert has_unit_name("%")
    assert samples["seventy"] / samples["main"] == pytest.approx(0.7, abs=0.05)
    assert samples["thirty"] / samples["main"] == pytest.approx(0.3, abs=0.05)
    assert samples["inlined_spin"] > 0.95 * samples["main"]
    # The kernel's count leaves out the time that the host gave to others.
    assert int(states["Running"][0]) > 0.97 * cpu_ns
    assert int(states["S"][0]) > 399e6 and int(states["S"][1]) >= 2
    assert "nanosleep" in states["S"][2]
    clocks = [key for key in counters.tracks if key[2].startswith("task-clock #")]
    on_cpu_ns = sum(sum(counters.values(*key)) for key in clocks)
    assert on_cpu_ns == pytest.approx(int(states["Running"][0]), rel=0.03)
    assert counters.units["task-clock #0"] == "ns" and "page-faults #0" in counters.units


@pytest.mark.parametrize("way", ["sampled", "exact", "without perf events"])
def test_kernel_time_is_that_inside_syscalls(way):
    need_root()
    exact = "exact_kernel_time = true\n" if way == "exact" else ""
    Path("config.toml").write_text("[bpf.cpu_util]\nfrequency = 50\n" + exact)
    prefix = [build("sandbox.c"), "perf_event_open"] if way == "without perf events" else []
    shares = {"kernel": (0.9, 1.001), "mixed": (0.2, 0.5), "faults": (0, 0.5)}
    for mode in shares:
        build("split.c", "-O2", name=mode)
    script = "./kernel 400 kernel; ./mixed 1000 mixed; ./faults 300 faults"
    said = run(*prefix, WEFT, "collect", "config.toml", "--", "sh", "-c", script).stderr
    counters = load()
    for mode, (least, most) in shares.items():
        cpu, kernel = (counters.area(mode, "", name) for name in ("cpu_time", "kernel_time"))
        assert least <= kernel / cpu < most, mode
    assert len(counters.values("kernel", "", "cpu_time")) > 8 and "cannot" not in said


def test_kernel_time_is_left_out_where_the_timer_does_not_reach():
    """The kernel takes its perf events from a program that is setuid to another user."""
    need_root()
    program = shutil.copy(build("split.c", "-O2"), "setuid")
    shutil.chown(program, "nobody")
    os.chmod(program, 0o4755)
    collect("[bpf.cpu_util]\nfrequency = 50\n", "--", "./setuid", 400, "kernel")
    counters = load()
    told = [counters.values(*key) for key in counters.tracks if key[-1] == "kernel_time"]
    # A sample from before the exec may stand for its first 20 ms.
    assert sum(map(len, told)) < len(counters.values("setuid", "", "cpu_time")) / 2


def test_threads_with_too_few_samples_have_no_kernel_time():
    """Each would be sampled at the same point of its life."""
    need_root()
    script = f"for i in $(seq 100); do {build('split.c', '-O2')} 3 mixed; done"
    said = collect("[bpf.cpu_util]\n", "--", "sh", "-c", script).stderr
    assert "set exact_kernel_time = true" in said
    counters = load()
    assert len(counters.each("split", "", "cpu_time")) == 100
    assert len(counters.tracks.get(("split", "", "kernel_time"), [])) < 20


def test_a_thread_that_execs_stops_counting_under_its_old_id():
    need_root()
    program = build("split.c", "-O2")
    script = f"import os, threading as t; t.Thread(target=os.execv, args=({str(program)!r}, "
    script += "['split', '600'])).start()"
    collect("[bpf.cpu_util]\n", "--", sys.executable, "-S", "-c", script)
    counters = load()
    used_s = sum(counters.area(*key) for key in counters.tracks if key[-1] == "cpu_time") / 100
    assert 0.5 < used_s < 1


def test_a_name_filter_matches_past_15_characters_and_follows_children():
    need_root()
    build("network.c", name="a-name-of-more-than-15-characters")
    build("network.c", name="a-name-of-more-than-15-other")
    config = '[bpf]\nfilter_process = ["a-name-of-more-than-15-characters"]\n[bpf.nettrack]\n'
    config += '[bpf.cpu_util]\nfilter_process = ["split"]\n'
    build("split.c")
    collect(config, "--", "sh", "-c", 'for p in ./a-name*; do "$p"; done; ./split 100; :')
    counters = load()
    assert counters.total("", "network", "tcp_send") == 17666
    assert {key[0] for key in counters.tracks if key[2] == "cpu_time"} == {"split"}


def test_sources_join_a_recording_of_calls():
    need_root()
    Path("config.toml").write_text(EVERY_NET_METRIC + "[bpf.schedtrace]\n[bpf.thread_tracker]\n")
    printed = weft("record", "--config", "config.toml", build("network.c")).stdout
    assert (counts()["receive"], counts()["syscall:sendto"]) == (4, 10)
    assert "nettrack:tcp_send" in weft("replay").stdout
    weft("dump", "--perfetto", "-o", "trace")
    check_network(load("trace"), printed)


def test_the_profiler_follows_its_keys():
    need_root()
    program = build("split.c", "-O2", "-g")

    def stacks(keys, *words):
        config = f"[bpf.profiler]\nfrequency = 999\n{keys}"
        pid = collect(config, "--data", "weft.data", "--", program, 150, *words).stdout.split()[0]
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        return folded()

    assert share(stacks("", "kernel"), "vfs_read") == 0
    assert share(stacks("kernel_samples = true", "kernel"), "read_zeroes", "vfs_read") > 0.8
    assert share(stacks("kernel_samples = true\nuser_samples = false", "kernel"), "main") == 0
    assert share(stacks("debug_syms = false"), "inlined_spin") == 0
    assert share(stacks("", "jit"), "JS:generated loop") == 0
    assert share(stacks("perf_map = true", "jit"), "JS:generated loop") > 0.8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_whole_trace(start, number):
    need_root()
    Path("config.toml").write_text(EVERY_NET_METRIC)
    script = f"{build('network.c')} > printed; touch done; exec sleep 100"
    collector = start(WEFT, "collect", "config.toml", "--", "sh", "-c", script)
    wait_until(Path("done").exists, "the program has sent")
    collector.send_signal(number)
    assert collector.wait() == -number
    check_network(load(), Path("printed").read_text())


def test_what_is_missing_is_named_and_the_rest_runs():
    need_root()
    config = '[bpf.perfcounter]\ncounters = ["cs", { name = "odd", type = 1, config = -2 }]\n'
    said = collect(config + '[bpf.block_io]\ndevices = ["no-such-disk"]\n', "--", "true").stderr
    assert "odd: this machine has no such counter" in said and "no-such-disk" in said
    assert {name.split()[0] for name in load().units} == {"cs"}

    shutil.copy(WEFT, "weft")
    os.unlink("trace.perfetto")
    Path("config.toml").write_text("[bpf.nettrack]\n")
    refused = run(*NOBODY, "./weft", "collect", "config.toml", "--", "touch", "ran", status=1)
    one_line_error(refused, "nettrack", "CAP_BPF")
    assert sorted(os.listdir()) == ["config.toml", "weft"]


def test_the_printed_defaults_and_the_examples_run():
    need_root()
    examples = [path.read_text() for path in (ROOT / "examples" / "collect").iterdir()]
    for config in weft("collect", "--print-config").stdout, *examples:
        collect(config, "--data", "weft.data", "--", "true")
        assert "\n# " in weft("report").stdout


CLEAN = '[global]\nbuffer_size = 4096\n# é\n[bpf.nettrack]\nprotocols = ["udp"]\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("udp", "UDP").replace(" = ", "\t=").rstrip().encode(),
        CLEAN.encode("cp1252"),
    ],
)
def test_a_configuration_reads_the_same_however_it_was_saved(saved):
    need_root()
    Path("config.toml").write_bytes(saved)
    weft("collect", "config.toml", "--data", "weft.data", "--", build("network.c"))
    report = weft("report").stdout
    assert " 4100  bytes     network: udp_send" in report and "tcp" not in report


@pytest.mark.parametrize(
    "config, phrases",
    [
        ("[bpf.cpu_util]\n\nfrequncy = 9", ["line 3", "frequncy", "nearest is frequency"]),
        ("[bpf.netrack]", ["line 1", "nearest is nettrack"]),
        ("[nettrack]", ["bpf.nettrack"]),
        ('[bpf.cpu_util]\nfrequency = "9"', ["line 2", "whole number"]),
        ("[bpf.cpu_util]\nfrequency = 0", ["line 2", "from 1 to 1000"]),
        ("[bpf.cpu_util]\npid_filters = [-1]", ["pid_filters"]),
        ("[bpf.block_io]\nringbuf = 5000", ["power of two"]),
        ('[bpf.nettrack]\nscopes = ["peers"]', ["line 2", 'nearest is "peer"']),
        ('[bpf.perfcounter]\ncounters = ["cpu-cycels"]', ["line 2", "cpu-cycles"]),
        ("[[user]]\nlog_filter = 'info'", ["socket is missing"]),
        ("reference.toml\n[bpf]", ["line 1"]),
        ("", ["no module"]),
    ],
)
def test_a_bad_configuration_is_refused_with_its_line(config, phrases):
    Path("trace.perfetto").write_text("earlier")
    one_line_error(collect(config, "--", "touch", "ran", status=None), *phrases)
    assert Path("trace.perfetto").read_text() == "earlier" and not Path("ran").exists()


def test_perfetto_knows_each_processs_parent():
    need_root()
    collect("[bpf.thread_tracker]\n", "--", "sh", "-c", "sleep 0.01; true")
    query = "select p.name, c.name from process c join process p on c.parent_upid = p.upid"
    assert load("trace.perfetto", query)[1] == [["sh", "sleep"]]


def test_a_counter_that_is_listed_twice_counts_once():
    need_root()
    touch = ["--", "/usr/bin/python3", "-c", "b'x' * (40 << 20)"]
    totals = []
    for counters in '["faults"]', '["faults", "Faults"]':
        collect(f"[bpf.perfcounter]\ncounters = {counters}\n", "--data", "weft.data", *touch)
        lines = weft("report").stdout.splitlines()
        totals.append(sum(int(line[34:48]) for line in lines if "faults #" in line))
    assert totals[1] == pytest.approx(totals[0], rel=0.3) and totals[0] > 100


def stall_main_thread(pid, command):
    """Holds it, as long work would, while the command runs. Returns when that began and ended."""
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, pid, None, None) == ptrace(PTRACE_INTERRUPT, pid, None, None) == 0
    os.waitpid(pid, 0)
    start_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    command()
    end_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    assert ptrace(PTRACE_DETACH, pid, None, None) == 0
    return start_ns, end_ns


@pytest.mark.parametrize("ringbuf", [262144, 1])
def test_modules_tick_while_the_collector_is_busy(start, ringbuf):
    need_root()
    modules = "cpu_util", "nettrack", "perfcounter"
    config = "".join(f"[bpf.{module}]\nfrequency = 100\n" for module in modules)
    Path("config.toml").write_text(config + f'counters = ["task-clock"]\nringbuf = {ringbuf}\n')
    script = f"echo ready; read go; {build('split.c', '-O2')} 600; read go"
    collector = start(WEFT, "collect", "config.toml", "--", "sh", "-c", script)
    assert collector.stdout.readline() == "ready\n"

    def work():
        collector.stdin.write("\n")
        collector.stdout.readline()

    start_ns, end_ns = stall_main_thread(collector.pid, work)
    lost = re.findall(r"lost (\d+) ticks? of (\w+)", collector.communicate("\n")[1])
    counters = load()

    def ticks(*keys):
        times = {time_ns for key in keys for time_ns, _ in counters.each(*key)[0]}
        return sum(start_ns < time_ns < end_ns for time_ns in times)

    clocks = [key for key in counters.tracks if key[1] == "CPU counters"]
    assert sum(sum(counters.values(*key)) for key in clocks) >= 600e6 * 0.9
    assert ticks(("split", "", "cpu_time")) > 2 and ticks(("", "network", "tcp_send")) > 2
    if ringbuf == 1:
        assert ticks(*clocks) <= 2 and [module for _, module in lost] == ["perfcounter"]
    else:
        assert ticks(*clocks) > 2 and not lost


@pytest.mark.parametrize("command", ["collect config.toml --data weft.data --", "record"])
def test_every_wait_that_the_kernel_counts_is_there(command):
    """Some kernels leave out about one switch in a thousand."""
    need_root()
    Path("config.toml").write_text("[bpf.schedtrace]\n")
    switches = int(weft(*command.split(), build("naps.c")).stdout)
    assert sum(n for name, n in counts().items() if name.startswith("linux:schedule")) >= switches
