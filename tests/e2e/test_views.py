"""Reading recordings: layout, filters, the Perfetto export, and files that are not whole."""

import json
import os
import pty
import random
import re
import struct
import select
import subprocess
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    ROOT,
    WEFT,
    build,
    counts,
    info,
    one_line_error,
    perfetto,
    record,
    replay,
    report,
    run,
    weft,
)

VIEWS = [
    ["replay"],
    ["report"],
    ["info"],
    ["info", "--patches"],
    ["graph"],
    ["dump", "--chrome"],
    ["dump", "--flame-graph"],
    ["dump", "--graphviz"],
    ["dump", "--perfetto"],
]


def record_long():
    record(*EVERY_CALL, build("busy.c", "-O2"), 2, 300_000, input="x")
    return Path("weft.data").read_bytes()


def test_report_finds_a_planted_delay():
    record(build("simple.c", "-pg"))
    rows = report()
    assert rows["main"].total_ns >= rows["nap"].total_ns >= rows["usleep"].self_ns >= 30e6
    assert rows["main"].total_ns <= float(info()["elapsed time"].split()[0]) * 1e9
    inside_main = sum(row.self_ns for name, row in rows.items() if not name.startswith("__"))
    assert inside_main == pytest.approx(rows["main"].total_ns, rel=0.002)


def test_recursion_counts_once_in_the_total():
    record("--max-stack", 6000, build("endings.c", "-pg"), "deep")
    rows = report()
    assert rows["recurse"].calls == 5000
    assert rows["recurse"].total_ns == rows["recurse"].self_ns <= rows["main"].total_ns


def test_cxx_names_are_demangled():
    Path("names.cc").write_text(
        """namespace shapes { template <class T> struct Box {
               Box() {} bool operator<(const Box &) const { return true; } void operator()() {} }; }
           int main() { shapes::Box<int> a, b; a(); return !(a < b); }"""
    )
    record(build(Path("names.cc").resolve(), "-pg"))
    assert counts()["shapes::Box::Box"] == 2
    assert counts()["shapes::Box::operator<"] == counts()["shapes::Box::operator()"] == 1


def test_hostile_names_stay_text():
    program = build("simple.c")
    run("objcopy", "--redefine-sym", os.fsdecode(b'leaf=a\x1b[2J\n"<\xff\xc2\x9b\xc3\xa9'), program)
    record(program.rename("bad\x1b\nname"))
    shown = r'a\x1b[2J\n"<\xff\xc2\x9bé'
    assert counts()[shown] == 6
    for view in VIEWS[:-1]:
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\udc80-\udcff]", weft(*view).stdout)
    events = json.loads(weft("dump", "--chrome").stdout)["traceEvents"]
    assert [event["name"] for event in events].count(shown) == 12
    assert r'-> "a\\x1b[2J\\n\"<' in weft("dump", "--graphviz").stdout
    weft("dump", "--perfetto", "-o", "trace")
    assert perfetto("trace", f"select count(*) from slice where name = '{shown}'") == [[["6"]]]


def test_perfetto_has_every_call_and_its_filters_cut():
    record(build("simple.c", "-pg"))
    names = "select name, count(*), max(depth) from slice group by name"

    def export(*flags):
        weft("dump", "--perfetto", "-o", "trace", *flags)
        rows, [[nap_ns]] = perfetto("trace", names, "select max(dur) from slice where name = 'nap'")
        return {name: (int(calls), int(depth)) for name, calls, depth in rows}, nap_ns

    whole, nap_ns = export()
    assert {name: calls for name, (calls, _) in whole.items()} == counts()
    assert whole["leaf"] == (6, 2)
    assert int(nap_ns) == pytest.approx(report()["nap"].total_ns, rel=0.001)
    assert export("-D", 2)[0] == {name: row for name, row in whole.items() if row[1] < 2}
    slow = {line.text for line in replay() if (line.duration_ns or 0) >= 25e6}
    assert set(export("-t", "25ms")[0]) == {re.search(r"\w+", text)[0] for text in slow}


def test_a_time_range_clips_frames():
    record("sleep", "0.5")
    elapsed_ms = 0
    while "nanosleep" not in counts("-r", f"~{elapsed_ms + 1}ms"):
        elapsed_ms += 10
    span = f"{elapsed_ms + 100}ms~{elapsed_ms + 150}ms"
    assert report("--raw-times", "-r", span)["nanosleep"] == (50e6, 50e6, 0)
    weft("dump", "--perfetto", "-r", span, "-o", "trace")
    assert perfetto("trace", "select distinct dur from slice") == [[["50000000"]]]


def test_perfetto_shows_losses_and_limits_depth():
    record("--no-libcall", build("endings.c", "-pg"), "deep")
    assert "left out 774 calls" in weft("dump", "--perfetto", "-o", "trace").stderr
    query = "select extract_arg(arg_set_id, 'debug.count') from slice where name = 'weft:lost'"
    assert perfetto("trace", query) == [[[str(5000 - 1023)]]]


def test_a_big_export_suggests_the_filters():
    record(*EVERY_CALL, build("busy.c", "-O2"), 1, 5_000_000, input="x")
    assert re.search("-r .*-t .*-D", weft("dump", "--perfetto", "-o", "/dev/null").stderr)
    assert weft("dump", "--perfetto", "-o", "/dev/null", "-D", 1).stderr == ""


@pytest.mark.parametrize("view", VIEWS)
def test_what_is_not_a_recording_gets_one_line(view):
    Path("text").write_text("not a recording, though it is long enough to be one\n")
    Path("empty").write_text("")
    Path("future").write_bytes(b"\x89weft\r\n\x1a" + struct.pack("<II", 99, 16))
    for path in "text", "empty", ".":
        one_line_error(weft(*view, "-d", path, status=1), "not a weft recording")
    one_line_error(weft(*view, "-d", "future", status=1), "version 99")
    one_line_error(weft(*view, status=1), "weft.data", "no such file")


def test_bad_output_and_ranges_get_one_line():
    record("true")
    before = Path("weft.data").read_bytes()
    for path, phrase in (
        ("/no/such/x", "no such"),
        ("/dev/full", "no space"),
        ("weft.data", "itself"),
    ):
        one_line_error(weft("dump", "--perfetto", "-o", path, status=1), phrase)
    for span, phrase in ("5ms", "FROM~TO"), ("2ms~1ms", "ends before"):
        one_line_error(weft("replay", "-r", span, status=2), phrase)
    assert Path("weft.data").read_bytes() == before


def test_a_cut_recording_gives_what_is_intact():
    whole = record_long()
    kept = []
    for size in 16, 100, len(whole) // 3, len(whole) * 2 // 3, len(whole) - 1:
        Path("cut").write_bytes(whole[:size])
        assert all("cut short" in weft(*view, "-d", "cut").stderr for view in VIEWS)
        kept.append(counts("-d", "cut")["leaf"])
    assert kept == sorted(kept) and 0 < kept[3] < kept[4] == 600_000


def test_damage_costs_only_the_chunks_that_it_touches():
    whole = record_long()
    generator = random.Random(2)
    calls = [m.start() for m in re.finditer(b"WFCK\x02\x00", whole)]
    for attempt in range(12):
        broken = bytearray(whole[: -1 if attempt % 2 else None])
        broken[generator.choice(calls) + generator.choice([1, 13, 60])] ^= 0x55
        Path("broken").write_bytes(broken)
        assert "is damaged: 1 of its chunks" in weft("report", "-d", "broken").stderr
        assert 560_000 < counts("-d", "broken")["leaf"] <= 600_000


def test_a_recording_goes_down_a_pipe():
    build("simple.c")
    script = f"{WEFT} record -d /dev/fd/3 ./simple 3>&1 >/dev/null | {WEFT} report -d -"
    assert re.search(r" 6  leaf\n", run("sh", "-c", script).stdout)


@pytest.mark.parametrize("view", ["replay -f all --kernel-full", "report", "dump", "dump --json"])
def test_every_kind_of_event_of_format_1_still_reads(view):
    saved = ROOT / "tests" / "recordings"
    result = weft(*view.split(), "-d", saved / "every-kind.weft")
    name = "json" if "--json" in view else view.split()[0]
    assert result.stdout == (saved / f"every-kind.{name}").read_text()
    assert "damaged" not in result.stderr and "deeper than --max-stack" in result.stderr


def test_a_format_1_recording_still_opens():
    saved = ROOT / "tests" / "recordings"
    for view in "replay", "report":
        assert (
            weft(view, "-d", saved / "format-1.weft").stdout
            == (saved / f"format-1.{view}").read_text()
        )


def test_long_work_shows_its_progress_on_a_terminal(start):
    record(*EVERY_CALL, build("busy.c", "-O2"), 1, 2_000_000, input="x")
    ours, theirs = pty.openpty()
    words = ["setsid", "-c", WEFT, "sql", "select count(*) from calls a, calls b"]
    query = start(*words, stdin=theirs, stderr=theirs)
    shown = b""
    while not re.search(rb"\r\x1b\[Kweft: reading weft.data: \d+% of pass \d+", shown):
        assert select.select([ours], [], [], 60)[0]
        shown += os.read(ours, 4096)
    query.kill()
    os.close(ours)
    os.close(theirs)
    assert weft("report").stderr == ""


@pytest.mark.parametrize("flags, is_paged", [([], True), (["--no-pager"], False)])
def test_the_pager_runs_only_on_a_terminal(flags, is_paged):
    record("true")
    environment = {**os.environ, "PAGER": "cat >paged"}
    weft("report", env=environment)
    assert not Path("paged").exists()
    ours, theirs = pty.openpty()
    subprocess.run([WEFT, "report", *flags], stdout=theirs, env=environment, check=True)
    os.close(ours)
    os.close(theirs)
    assert Path("paged").exists() == is_paged
