"""Hardware events on a constructed hybrid CPU. See programs/hybrid_kernel.c."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import WEFT, build, counts, need_root, one_line_error, run, weft

CORE_FAULTS, ATOM_FAULTS = 1000, 3000
# What the loader and libc add.
STARTING_FAULTS = 300
CORE_CPU, ATOM_CPU, *_ = *sorted(os.sched_getaffinity(0)), None
PMUS = {
    "cpu_core": {"type": 4, "cpus": CORE_CPU},
    "cpu_atom": {"type": 90, "cpus": ATOM_CPU},
    "cpu_lowpower": {"type": 92, "cpus": ""},
    "uncore_imc": {"type": 91, "cpumask": ATOM_CPU},
    "software": {"type": 1},
}
MOUNT = 'mount --bind pmus /sys/bus/event_source/devices && exec env "$@"'

pytestmark = pytest.mark.skipif(ATOM_CPU is None, reason="needs two CPUs")


def hybrid(*words, first_cpu=CORE_CPU, settings=(), **options):
    """Runs weft on the two CPUs, with a constructed sysfs."""
    need_root()
    for name, files in PMUS.items():
        Path("pmus", name, "format").mkdir(parents=True, exist_ok=True)
        for file, text in {**files, "format/event": "config:0-7"}.items():
            Path("pmus", name, file).write_text(f"{text}\n")
    kernel = build("hybrid_kernel.c", "-shared", "-fPIC")
    settings = [f"CORE_CPU={CORE_CPU}", f"ATOM_CPU={ATOM_CPU}", f"LD_PRELOAD={kernel}", *settings]
    pinned = ["taskset", "-c", first_cpu, "unshare", "-m", "sh", "-c", MOUNT, "sh"]
    return run(*pinned, *settings, WEFT, *words, **options)


def stat(events, **options):
    """Returns {event: (count, percent of the time)}, and the notices."""
    said = hybrid("stat", "-j", "-o", "-", "-e", events, build("two_cores.c"), **options)
    rows = [json.loads(line) for line in said.stdout.splitlines()]
    found = {row["event"]: (float(row["counter-value"]), row["pcnt-running"]) for row in rows}
    return found, said.stderr


def is_planted(count, planted):
    return planted <= count < planted + STARTING_FAULTS


@pytest.mark.parametrize(
    "events",
    [
        "cycles,LLC-loads,r3c,faults",
        "{cycles,instructions},faults",
        "{cycles,minor-faults,instructions},faults",
        "{minor-faults,cycles},faults",
    ],
)
def test_an_event_counts_on_every_kind_of_core(events):
    found, _ = stat(events)
    total = found["faults"][0]
    assert is_planted(total, CORE_FAULTS + ATOM_FAULTS)
    for count, percent in found.values():
        assert count == pytest.approx(total, rel=0.02) and percent > 98


def test_only_the_time_that_no_kind_counted_is_made_up():
    found, _ = stat("cycles,faults", settings=["SHARES_HARDWARE=1"])
    assert found["cycles"] == pytest.approx((found["faults"][0], 50), rel=0.02)


@pytest.mark.parametrize("event", ["cycles", "L1-icache-loads", "r3c", "event=0x3c"])
def test_an_event_of_one_kind_is_not_scaled_up_to_the_others(event):
    found, _ = stat(f"cpu_core/{event}/,cpu_atom/{event}/")
    (core, core_percent), (atom, atom_percent) = found.values()
    assert is_planted(core, CORE_FAULTS) and is_planted(atom, ATOM_FAULTS)
    assert core_percent + atom_percent == pytest.approx(100, abs=2)


def test_a_kind_that_lacks_an_event_is_named():
    found, notices = stat("{cycles,bus-cycles,instructions}")
    assert "bus-cycles leaves out the cores of cpu_atom" in notices
    assert is_planted(found["bus-cycles"][0], CORE_FAULTS)
    assert found["instructions"] == found["cycles"]


@pytest.mark.parametrize("command", ["stat", "profile"])
@pytest.mark.parametrize("member", ["cpu_atom/cycles/", "instructions"])
def test_a_group_of_different_kinds_is_refused(command, member):
    said = hybrid(command, "-e", f"{{cpu_core/cycles/,{member}}}", "true", status=None)
    one_line_error(said, member, "kinds of core")


def opened():
    lines = Path("opened").read_text().splitlines()
    Path("opened").unlink()
    return sorted(tuple(map(int, line.split())) for line in lines)


def test_an_event_of_the_machine_is_opened_only_where_its_pmu_says():
    hybrid("stat", "-a", "-e", "cycles,uncore_imc/event=1/", "true")
    assert opened() == [(4, CORE_CPU), (90, ATOM_CPU), (91, ATOM_CPU)]
    hybrid("stat", "-C", ATOM_CPU, "-e", "cycles", "true")
    assert opened() == [(90, ATOM_CPU)]
    uncore = ["-e", "uncore_imc/event=1/", "true"]
    one_line_error(hybrid("stat", "-C", CORE_CPU, *uncore, status=None), f"CPU {ATOM_CPU}")
    one_line_error(hybrid("stat", *uncore, status=None), "use -a")


@pytest.mark.parametrize(
    "event, planted",
    [
        ("cycles", {"on_core": CORE_FAULTS, "on_atom": ATOM_FAULTS}),
        # The program is mapped on a core where this event is not.
        ("cpu_atom/cycles/", {"on_core": 0, "on_atom": ATOM_FAULTS}),
    ],
)
def test_samples_come_from_every_kind_with_their_names(event, planted):
    hybrid("profile", "-e", event, "-c", 10, "--call-graph", "fp", build("two_cores.c"))
    found = counts()
    for name, faults in planted.items():
        assert found[name] == pytest.approx(faults / 10, abs=3)


def test_the_collector_has_each_counter_on_its_own_cores():
    Path("config.toml").write_text('[bpf.perfcounter]\ncounters = ["cycles", "cpu_atom/r3c/"]\n')
    hybrid("collect", "config.toml", "--data", "weft.data", "--", build("two_cores.c"))
    totals = Counter()
    for line in weft("report").stdout.splitlines():
        if found := re.search(r"(\S+) #(\d+)", line):
            totals[found[1], int(found[2])] += int(line[34:48])
    assert set(totals) == {("cycles", CORE_CPU), ("cycles", ATOM_CPU), ("cpu_atom/r3c/", ATOM_CPU)}
    assert is_planted(totals["cycles", CORE_CPU], CORE_FAULTS)
    assert is_planted(totals["cycles", ATOM_CPU], ATOM_FAULTS)


def test_a_trigger_reads_every_kind():
    hybrid("record", "-P", "^on_", "-T", "on_both@read=pmu-cycle", build("two_cores.c"))
    cycles = re.search(r"diff:pmu-cycle .*cycles?=\+(\d+)", weft("replay").stdout)[1]
    assert is_planted(int(cycles), CORE_FAULTS + ATOM_FAULTS)
