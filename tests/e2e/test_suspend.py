"""A recording across a suspend of the guest, against the clocks that the program itself read."""

import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, TOOLS, WEFT, build, info, need_root, need_tools, run, weft
from span_harness import STATIC

# Under emulation, reading two clocks takes long.
TOLERANCE_NS = 2e6


def times_of(rows, path="out/weft.data"):
    text = weft("sql", "-d", path, "--format", "tsv", f"select ts from {rows} order by ts").stdout
    return [int(word) for word in text.split()[1:]]


def check_between(times, stamps):
    assert len(times) == len(stamps) - 1
    for time_ns, before, after in zip(times, stamps, stamps[1:]):
        assert before - TOLERANCE_NS < time_ns < after + TOLERANCE_NS


@pytest.mark.guest
@pytest.mark.slow
def test_the_timeline_survives_a_suspend():
    need_root()
    need_tools("qemu-system-x86_64")
    build("suspends.c", "-O1", *STATIC)
    shutil.copy(WEFT, "weft")
    shutil.copy(PROGRAMS / "guest_suspend.sh", ".")
    words = ["-t", 400, "-o", "out", "bash", "guest_suspend.sh"]
    said = run(TOOLS / "in-guest", *words, status=None, timeout=600)
    assert Path("out/status").exists(), said.stderr
    assert Path("out/status").read_text() == "0\n", Path("out/log").read_text()
    stamps = [int(word) for word in Path("out/stamps").read_text().split()]
    monotonic, boot = stamps[::2], stamps[1::2]

    check_between(times_of("calls where name = 'beat'"), monotonic)
    check_between(times_of("spans"), monotonic)

    shown = weft("replay", "-d", "out/weft.data", "-f", "time").stdout
    times = [int(s + ns) for s, ns in re.findall(r"(\d+)\.(\d+) \| beat", shown)]
    check_between(times[:100], boot[:101])
    check_between(times[-100:], boot[-101:])

    # The program may be pre-empted between its two readings, which only adds to their difference.
    offsets = [later - earlier for earlier, later in zip(monotonic, boot)]
    slept_ns = min(offsets[-500:]) - min(offsets[:500])
    assert slept_ns > 1e8
    about = info("-d", "out/weft.data")
    amount, unit = re.match(r"([\d.]+) (m?s)", about["suspended"]).groups()
    assert about["call clock"] == "tsc"
    assert float(amount) * {"s": 1e9, "ms": 1e6}[unit] == pytest.approx(slept_ns, abs=TOLERANCE_NS)

    # These were stamped with CLOCK_BOOTTIME.
    samples = times_of("samples where comm = 'suspends'", "out/samples.data")
    for part in monotonic[:1000], monotonic[-1000:]:
        assert any(part[0] < time_ns < part[-1] for time_ns in samples)
