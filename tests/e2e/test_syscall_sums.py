"""Over its budget, a recording sums short syscalls. With the stored ones, they are all."""

import json
from collections import Counter, namedtuple

import pytest
from harness import build, lost, need_root, weft
from why_harness import sql

# See programs/short_syscalls.c. It does its work eight times, which is two million getppid calls.
EACH = 250_000
Sum = namedtuple("Sum", "ts tid name count errors total_ns spread_ns")


@pytest.fixture(autouse=True)
def as_root():
    need_root()


def record_sums(*flags, count=EACH):
    weft("record", *flags, build("short_syscalls.c", "-O2", "-pthread"), count)
    rows = sql("select ts, tid, args from events where name = 'weft:syscall_sum'")
    return [Sum(ts, tid, **json.loads(args)) for ts, tid, args in rows]


def stored(name):
    query = f"select tid, count(*) from syscalls where name = '{name}' group by tid"
    return Counter(dict(sql(query)))


def summed(sums, name, field="count"):
    totals = Counter()
    for one in sums:
        if one.name == f"syscall:{name}":
            totals[one.tid] += getattr(one, field)
    return totals


def planted(count):
    """The first thread's id is also that of the second program."""
    return 6 * [count] + [2 * count]


def test_stored_and_summed_syscalls_add_up():
    sums = record_sums()
    assert lost("syscalls") == 0
    assert summed(sums, "getppid").total() > 4 * EACH
    assert sorted((stored("getppid") + summed(sums, "getppid")).values()) == planted(EACH)
    assert sorted((stored("fchdir") + summed(sums, "fchdir")).values()) == planted(EACH // 10)
    assert summed(sums, "fchdir", "errors") == summed(sums, "fchdir")
    assert summed(sums, "getppid", "errors").total() == 0
    assert sorted(stored("nanosleep").values()) == planted(3)
    assert stored("execve").total() == 1
    assert not [one for one in sums if "clone" in one.name or "exit" in one.name]

    ((first_ns, last_ns),) = sql("select min(ts), max(ts + dur) from syscalls")
    for one in sums:
        assert 0 < one.total_ns <= one.spread_ns
        assert first_ns - 10**8 < one.ts - one.spread_ns and one.ts <= last_ns


def test_a_selected_syscall_is_not_summed():
    sums = record_sums("-E", "syscall:fchdir")
    assert not summed(sums, "fchdir")
    assert sorted(stored("fchdir").values()) == planted(EACH // 10)


def test_nothing_is_summed_under_a_filter():
    assert record_sums("-F", "main", count=EACH // 10) == []


def test_readers_tell_of_the_sums():
    count = summed(record_sums(), "fchdir").total()
    told = f"weft: {count} short syscalls were only summed"
    assert count > 0
    assert told in weft("trace", "--data", "weft.data", "-e", "fchdir").stderr
    assert told in weft("top", "--data", "weft.data", "-e", "syscall:fchdir").stderr
    assert "summed" not in weft("trace", "--data", "weft.data", "-e", "nanosleep").stderr
