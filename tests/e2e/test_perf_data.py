"""The forms of perf.data, against perf script and against constructed records."""

import os
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import WEFT, build, counts, lost, need_tools, one_line_error, report, run, weft
from trace_harness import perf

WORK = ["sh", "-c", "./two_cores & ./two_cores; wait"]
GROUP = "{cpu-clock,page-faults,minor-faults}:S"
SAMPLE, DEFERRED, COMM, EXIT, MMAP2 = 9, 22, 3, 4, 10
KERNEL, USER_DEFERRED = 2**64 - 128, 2**64 - 640
PID = 4000000


@pytest.fixture(autouse=True)
def program(monkeypatch):
    cpus = os.sched_getaffinity(0)
    monkeypatch.setenv("CORE_CPU", str(min(cpus)))
    monkeypatch.setenv("ATOM_CPU", str(max(cpus)))
    return build("two_cores.c", "-no-pie")


def record(*words, **options):
    return perf("record", "-N", "--no-bpf-event", *words, **options)


def theirs(path="perf.data"):
    text = perf("script", "-i", path, "--ns", "-F", "tid,time,period,event").stdout
    rows = re.findall(r"(\d+) +(\d+)\.(\d+): +(\d+) +(\S+):", text)
    assert len(rows) > 20
    return Counter((tid, str(int(s + ns)), period, name) for tid, s, ns, period, name in rows)


def rows_of(query, path="perf.data", feed=""):
    script = f'{feed} "$0" sql -d {path} --format tsv "$1"'
    said = run("bash", "-c", script, WEFT, query)
    return [tuple(line.split("\t")) for line in said.stdout.splitlines()[1:]], said.stderr


def has_only_losses(notices):
    """The kernel may drop some of what perf asks for."""
    return all(line.startswith("weft: lost ") for line in notices.splitlines())


def ours(*where):
    rows, notices = rows_of("select tid, ts, period, name from samples", *where)
    assert has_only_losses(notices)
    return Counter(rows)


def their_leaves(name="on_atom"):
    count = perf("script", "-i", "perf.data", "-G", "-F", "ip,sym").stdout.split().count(name)
    assert count > 50
    return count


@pytest.mark.parametrize("flags", [[], ["-z"], ["-o", "-"], ["-z", "-o", "-"]])
def test_standard_input_and_other_streams(flags):
    record("-e", "page-faults", "-c", 20, *flags, *WORK, into="perf.data" * ("-" in flags))
    expected = ours()
    # perf cannot read back what it compresses into a pipe.
    assert expected == theirs() if len(flags) < 3 else len(expected) > 200
    for where in ("-", "cat perf.data |"), ("- <perf.data",), ("<(cat perf.data)",):
        assert ours(*where) == expected
    named, _ = rows_of("select 1 from samples where function = 'on_atom'", "-", "cat perf.data |")
    assert len(expected) / 2 < len(named) <= 304
    cut, notices = rows_of("select 1 from samples", "-", "head -c -3 perf.data |")
    assert "damaged or cut short" in notices and len(cut) <= sum(expected.values())


def test_tracepoints_and_a_recording_on_standard_input():
    record("-e", "sched:sched_process_exec", "-o", "-", *WORK, into="piped")
    said = run("sh", "-c", 'cat piped | "$0" trace -i - -o -', WEFT).stdout
    assert said.count('sched_process_exec(filename: "./two_cores"') == 2
    weft("record", "--no-event", "-P", "on_", "./two_cores")
    assert run("sh", "-c", 'cat weft.data | "$0" report -d -', WEFT).stdout == weft("report").stdout
    one_line_error(weft("report", "-d", "-", input="PERFILE2", status=1), "header is damaged")
    one_line_error(weft("report", "-d", "-", input="", status=1), "it is empty")


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_the_directory_of_threads(flags):
    # Large enough to be passed on in several parts.
    stacks = ["--call-graph", "dwarf,1024", "-m", "16M"]
    record("--threads", *flags, "-e", "page-faults", "-c", 2, *stacks, *WORK)
    expected = theirs()
    assert ours() == expected
    # The mappings are in one CPU's file, and these samples in another's.
    assert counts()["on_atom"] == their_leaves()
    one_line_error(weft("report", "-d", "perf.data/data", status=1), "whole directory")

    largest = max(Path("perf.data").glob("data.*"), key=lambda path: path.stat().st_size)
    os.truncate(largest, largest.stat().st_size - 3)
    kept, notices = rows_of("select tid, ts, period, name from samples")
    assert "cut short" in notices and not Counter(kept) - expected
    assert flags or len(kept) >= sum(expected.values()) - 1
    Path("perf.data/data.0").unlink()
    assert "lacks some of its data.N files" in weft("info").stderr


@pytest.mark.parametrize(
    "flags", [["-e", GROUP], ["-e", GROUP, "-z", "--threads"], ["-e", "cpu-clock:S"]]
)
def test_leader_sampling(flags):
    record(*flags, "-F", 10000, "./two_cores")
    expected = theirs()
    assert ours() == expected
    leaders = [int(period) for _, _, period, name in expected if name.startswith("cpu-clock")]
    rows = report().values()
    assert sum(row.calls for row in rows) == len(leaders)
    assert sum(row.self_ns for row in rows) == pytest.approx(sum(leaders), rel=0.001)


def build_other():
    flags = ["-no-pie", "-Don_atom=in_disguise", "-Wl,--build-id=md5"]
    return build("two_cores.c", *flags, name="new")


def check_no_names():
    said = weft("report")
    assert "two_cores has changed since it was recorded" in said.stderr
    assert not re.search("on_atom|on_core|in_disguise", said.stdout)


@pytest.mark.parametrize("flags", [["--buildid-mmap"], ["--buildid-mmap", "-z", "--threads"]])
def test_a_build_id_in_a_mapping_decides(flags):
    record(*flags, "-e", "page-faults", "-c", 20, "./two_cores")
    expected = their_leaves()
    shutil.copy("two_cores", "copy")
    os.rename("copy", "two_cores")
    assert counts()["on_atom"] == expected
    os.rename(build_other(), "two_cores")
    os.utime("two_cores", (0, 0))
    check_no_names()


def test_a_binary_that_is_replaced_while_perf_records():
    script = f"./two_cores; mv {build_other()} two_cores; ./two_cores"
    record("--buildid-mmap", "-e", "page-faults", "-c", 20, "sh", "-c", script)
    found = counts()
    assert 75 < found["in_disguise"] <= 152 and "on_atom" not in found


@pytest.mark.parametrize("replace", [shutil.copy, os.rename])
def test_a_binary_with_no_recorded_build_id(replace):
    record("-B", "-e", "page-faults", "-c", 20, "./two_cores")
    assert "on_atom" in counts()
    replace(build_other(), "two_cores")
    check_no_names()


def test_a_path_means_what_it_does_to_the_reader():
    """Every other process has the wrong binary there."""
    record("--buildid-mmap", "-e", "page-faults", "-c", 20, "./two_cores")
    os.rename("two_cores", "right")
    os.rename(build_other(), "two_cores")
    said = run("unshare", "-m", "sh", "-c", 'mount --bind right two_cores && "$0" report', WEFT)
    assert "on_atom" in said.stdout and has_only_losses(said.stderr)


class Constructed:
    """A stream of two events, laid out as linux/perf_event.h says."""

    IP, TID, TIME, READ, CALLCHAIN, PERIOD, IDENTIFIER = 1, 2, 4, 16, 32, 256, 1 << 16

    def __init__(self, names, config=(1, 0), fields=0, inherits=False):
        need_tools("nm")
        self.data, self.time_ns = b"PERFILE2" + struct.pack("<Q", 16), 1000
        fields |= self.IP | self.TID | self.TIME | self.CALLCHAIN | self.PERIOD | self.IDENTIFIER
        # The bits are inherit, freq, sample_id_all, defer_callchain and defer_output.
        bits = inherits << 1 | 1 << 10 | 1 << 18 | 3 << 38
        attributes = struct.pack("<IIQQQQQ80x", config[0], 128, config[1], 1000, fields, 12, bits)
        described = struct.pack("<QII", 12, len(names), len(attributes))
        for number, name in enumerate(names, 1):
            self.put(64, attributes + struct.pack("<Q", number))
            described += attributes + struct.pack("<II64sQ", 1, 64, name.encode(), number)
        self.put(80, described)
        path = os.path.abspath("two_cores").encode()
        where = struct.pack("<IIQQQ24xII256s", PID, PID, 0x400000, 0x10000, 0, 5, 2, path)
        self.note(MMAP2, where)
        symbols = re.findall(r"(\w+) T (\w+)", run("nm", "two_cores").stdout)
        self.addresses = {name: int(address, 16) + 5 for address, name in symbols}

    def put(self, kind, body, misc=2):
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body
        Path("perf.data").write_bytes(self.data)

    def stamp(self, tid):
        self.time_ns += 1000
        return struct.pack("<IIQ", PID, tid, self.time_ns)

    def note(self, kind, body, tid=PID, misc=2):
        self.put(kind, body + self.stamp(tid) + struct.pack("<Q", 1), misc)

    def sample(self, chain, tid=PID, event=1, totals=()):
        words = [1, *totals, len(chain), *chain]
        start = struct.pack("<QQ", event, self.addresses["on_core"]) + self.stamp(tid)
        self.put(SAMPLE, start + struct.pack(f"<{len(words)}Q", *words))

    def chain(self, cookie, *names, tid=PID):
        words = [cookie, len(names), *(self.addresses[name] for name in names)]
        self.note(DEFERRED, struct.pack(f"<{len(words)}Q", *words), tid)


def test_deferred_call_chains():
    file = Constructed(["cpu-clock"])

    def sample(cookie, tid=PID):
        file.sample([KERNEL, 0xFFFFFFFF81000000, USER_DEFERRED, cookie], tid)

    sample(7), sample(7, PID + 1), sample(7)
    file.chain(7, "on_atom", "main", tid=PID + 1)
    file.chain(7, "on_core", "on_both", "main")
    # After the chain was written, but before the task returned.
    sample(7)
    # The chain of the first is lost, and the second's task exits.
    sample(8), sample(9)
    file.chain(9, "main")
    sample(10, PID + 1)
    file.note(EXIT, struct.pack("<IIIIQ", PID, PID, PID + 1, PID, 0), PID + 1)
    # The file ends first.
    sample(11)
    rows, _ = rows_of("select stack from samples order by ts")
    whole = ["on_core", "on_both", "main"]
    expected = [whole, ["on_atom", "main"], whole, whole, [], ["main"], [], []]
    assert [stack.split(" < ")[1:] for stack, in rows] == expected
    assert lost("user stacks") == 2


def test_each_thread_of_an_inherited_group_has_its_own_totals():
    file = Constructed(["first", "second"], fields=Constructed.READ, inherits=True)
    for tid, first, second in (0, 100, 5), (1, 300, 1), (0, 250, 5), (1, 301, 9):
        file.sample([], PID + tid, totals=[2, first, 1, second, 2])
    rows, _ = rows_of("select group_concat(period) from samples group by name, tid")
    assert rows == [("100,150",), ("300,1",), ("5",), ("1,8",)]


def test_the_kinds_of_core_add_up():
    file = Constructed(["cpu_atom/cycles/P", "cpu_core/cycles/P", "cpu_core/branches/"], (0, 0))
    for event in 1, 2, 2, 3:
        file.sample([], event=event)
    assert report()["on_core"] == (3e6, 3e6, 3)


def test_another_build_of_the_kernel_lends_no_names():
    record("-e", "cpu-clock:k", "-F", 10000, "./two_cores")
    assert any("fault" in name for name in counts())
    build_id = bytes.fromhex(perf("buildid-list", "-k").stdout.split()[0])
    Path("perf.data").write_bytes(Path("perf.data").read_bytes().replace(build_id, build_id[::-1]))
    said = weft("report")
    assert "not the build that was recorded" in said.stderr and "fault" not in said.stdout


def test_a_file_of_another_architecture_keeps_its_samples_and_says_so():
    record("-e", "page-faults", "-c", 20, "--call-graph", "dwarf", *WORK)
    before, _ = rows_of("select ts from samples")
    data = Path("perf.data").read_bytes()
    Path("perf.data").write_bytes(data.replace(b"@\0\0\0x86_64\0\0", b"@\0\0\0aarch64\0"))
    after, notices = rows_of("select ts from samples")
    assert before and after == before and "is from aarch64" in notices
