"""`report` on calls that never return, or return twice. uftrace judges where it is right, and the
times in its own dump judge every row."""

import re
from collections import Counter, defaultdict

import pytest
from harness import WEFT, build, counts, need_tools, record, replay, run, weft

RECORD = re.compile(r"^(\d+)\.(\d{9}) +(\d+): \[(entry|exit |event)\] ([\w:-]+).*?(\d*)$", re.M)

# The rows in which uftrace disagrees with its own records; see docs/from-uftrace.md.
WRONG_IN_UFTRACE = {
    "plain": set(),
    "exit": set(),
    "kill": set(),
    "thread": set(),
    "exec": {"main", "run_again", "execl"},
    "jump": {"jump", "longjmp", "_setjmp"},
    "fork-plain": {"spawn"},
    "fork-exit": {"main", "spawn", "<0>"},
    "fork-exec": {"main", "spawn", "run_again", "execl"},
}
WRONG_WITH_EVENTS = {
    "thread": {"linger", "usleep", "linux:schedule", "linux:schedule (pre-empted)"},
    "fork-plain": {"main", "fork", "linux:schedule", "linux:schedule (pre-empted)"},
    "fork-exit": {"quit", "exit", "fork", "linux:schedule", "linux:schedule (pre-empted)"},
    "fork-exec": {"fork", "linux:schedule", "linux:schedule (pre-empted)"},
    "exec": {"linux:schedule", "linux:schedule (pre-empted)"},
}


def dumped_tasks():
    tasks = defaultdict(list)
    for seconds, rest, tid, kind, name, depth in RECORD.findall(run("uftrace", "dump").stdout):
        if kind != "event" or name in ("linux:task-exit", "linux:task-name"):
            tasks[tid].append((int(seconds + rest), kind, name, int(depth or 0)))
    return [sorted(steps, key=lambda step: step[0]) for steps in tasks.values()]


def dumped_frames():
    """The name, length and count of calls of each frame."""
    for steps in dumped_tasks():
        first_ns, kind, _, _ = next(step for step in steps if step[1] != "event")
        inherited = ["main", "spawn", "fork"] if kind == "exit " else []
        stack = [(name, first_ns, False) for name in inherited]
        for time_ns, kind, called, depth in [*steps, (steps[-1][0], "event", "", 0)]:
            while len(stack) > depth and time_ns >= first_ns:
                name, start_ns, is_own = stack.pop()
                yield name, time_ns - start_ns, is_own or kind == "exit "
            if kind == "entry":
                stack.append((called, time_ns, True))


def shown(ns):
    for unit, size in ("us", 1), ("ms", 10**3), (" s", 10**6):
        if ns < size * 10**6:
            return f"{ns // size // 1000:3}.{ns // size % 1000:03} {unit}" if ns else " " * 10


def rows(tool, fields):
    lines = run(tool, "report", "-f", fields).stdout.splitlines()[2:]
    width = 12 * len(fields.split(","))
    return {line[width + 2 :]: line[:width] for line in lines}


@pytest.mark.parametrize("has_events", [False, True])
@pytest.mark.parametrize("way", WRONG_IN_UFTRACE)
def test_a_report_is_uftraces_unless_its_records_say_otherwise(way, has_events):
    need_tools("uftrace")
    flags = [] if has_events else ["--no-event"]
    run("uftrace", "record", *flags, build("unreturned.c", "-pg"), way, status=None)
    fields = "total,total-min,total-max,self,self-avg,call"
    ours, theirs = rows(WEFT, fields), rows("uftrace", fields)
    differing = {name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)}
    assert differing <= WRONG_IN_UFTRACE[way] | WRONG_WITH_EVENTS.get(has_events and way, set())
    totals, calls = Counter(), Counter()
    for name, length_ns, is_call in dumped_frames():
        totals[name] += length_ns
        calls[name] += is_call
    expected = {name: f"  {shown(totals[name])}  {calls[name]:10}" for name in totals}
    found = {name: row for name, row in rows(WEFT, "total,call").items() if ":" not in name}
    assert found == expected and "main" in found


@pytest.mark.parametrize("view", ["replay", "graph", "report --task -f total,func"])
def test_other_views_of_a_program_that_exits(view):
    need_tools("uftrace")
    run("uftrace", "record", build("unreturned.c", "-pg"), "exit")
    ours, theirs = (
        re.sub(r"session: .*|\w+ stopped.*\n=+", "", run(tool, *view.split()).stdout)
        for tool in (WEFT, "uftrace")
    )
    assert ours == theirs


def test_a_childs_returns_are_counted_and_timed_as_in_uftrace():
    need_tools("uftrace")
    program = build("unreturned.c", "-pg")
    run("uftrace", "record", "--no-event", program, "fork-plain")
    assert weft("replay").stdout == run("uftrace", "replay").stdout
    assert weft("report", "--task").stdout == run("uftrace", "report", "--task").stdout
    theirs = rows("uftrace", "call")
    record(program, "fork-plain")
    ours = rows(WEFT, "call")
    assert all(ours[name] == theirs[name] for name in ("main", "spawn", "fork", "leaf"))
    assert all(line.duration_ns for line in replay() if line.text == "} /* main */")


def test_a_frame_that_a_child_never_leaves_is_in_no_average():
    record(build("unreturned.c", "-pg"), "fork-exit")
    row = rows(WEFT, "total-avg,total-min,total-max")["main"]
    average, least, most = re.findall(r"\S+ \S+", row)
    assert counts()["main"] == 1 and average == least == most
