"""`weft merge`: hosts with their own names, clocks and pids."""

import json
import re
import uuid
from pathlib import Path

import pytest
import why_harness
from harness import (
    WEFT,
    build,
    counts,
    need_root,
    one_line_error,
    perfetto,
    record,
    run,
    weft,
)
from remote_harness import Receiver

# A wall clock that is a minute fast.
WRONG_WALL = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
int clock_gettime(clockid_t clock, struct timespec *time)
{
    static int (*real)(clockid_t, struct timespec *);
    real = real ? real : dlsym(RTLD_NEXT, "clock_gettime");
    const int result = real(clock, time);
    time->tv_sec += clock == CLOCK_REALTIME ? 60 : 0;
    return result;
}
"""


def as_host(name, skew_s, *command):
    """Runs the command as on a machine of its own, where it has the same pids as on any other."""
    Path(f"{name}.boot").write_text(f"{uuid.uuid4()}\n")
    script = f"mount --bind {name}.boot /proc/sys/kernel/random/boot_id; hostname {name}"
    isolate = f"unshare -muTpf --kill-child --mount-proc --monotonic {skew_s}".split()
    return [*isolate, "sh", "-ec", f'{script}; exec "$@"', "sh", *command]


def exchange(start, *flags, wrong_wall=False):
    need_root()
    program = build("echoes.c", "-O2")
    preload = []
    if wrong_wall:
        run("gcc", "-shared", "-fpic", "-xc", "-", "-o", "wall.so", input=WRONG_WALL)
        preload = ["env", f"LD_PRELOAD={Path('wall.so').resolve()}"]
    words = [WEFT, "record", *flags, "-d"]
    server = start(*as_host("back", 7000, *preload, *words, "server", program, "serve", "socket"))
    assert server.stdout.readline() == "ready\n"
    run(*as_host("front", 500, *words, "client", program, "ask", "socket", 20))
    assert server.wait(60) == 0


def sql(query, path="both"):
    return [list(row) for row in why_harness.sql(query, "-d", path)]


def check_order():
    names = "'send_request', 'got_request', 'got_answer'"
    assert sql(f"select name, host from calls where name in ({names}) order by ts") == 20 * [
        ["send_request", "front"],
        ["got_request", "back"],
        ["got_answer", "front"],
    ]


def test_the_link_aligns_hosts_whose_clocks_are_all_wrong(start):
    receiver = Receiver(start)
    exchange(start, *receiver.flags, wrong_wall=True)
    notices = weft("merge", "inbox/client", "inbox/server", "-o", "both").stderr
    check_order()
    amount, unit = re.search(
        r"back, aligned over the link to within +(\S+) (\w+)", notices
    ).groups()
    first = "select min(ts) from calls where name = 'got_request'"
    moved_ns = sql(first)[0][0] - sql(first, "inbox/server")[0][0]
    assert abs(moved_ns + 6500 * 10**9) <= (float(amount) + 0.001) * {"us": 1e3, "ms": 1e6}[unit]
    assert f"within {amount} {unit}" in re.sub(" +", " ", weft("info", "-d", "both").stdout)


def test_hosts_stay_apart_though_their_pids_collide(start):
    exchange(start)
    assert "aligned by the wall clocks" in weft("merge", "client", "server", "-o", "both").stderr
    check_order()
    (pid,), (same,) = [
        sql("select distinct pid from calls", path)[0] for path in ("client", "server")
    ]
    assert pid == same
    apart = {
        f"{name} [{host}]": calls
        for path, host in [("client", "front"), ("server", "back")]
        for name, calls in counts("-d", path).items()
    }
    assert counts("-d", "both") == apart and apart["main [back]"] == 1
    for table in "calls", "syscalls", "thread_states":
        query = f"select host, name, count(*), sum(dur) from {table} group by 1, 2"
        assert sql(query) == sql(query, "server") + sql(query, "client")
    assert re.search(r"back \| +got_request\(\);", weft("replay", "-d", "both").stdout)
    for words in "graph", "report --task", "dump --flame-graph", "dump --chrome", "info --task":
        text = weft(*words.split(), "-d", "both").stdout
        assert "[front]" in text and "[back]" in text
    assert "[back] echoes/" in weft("trace", "-i", "both", "-e", "accept").stderr
    assert json.loads(weft("why", "--json", "-d", "both", "got_request").stdout)["host"] == "back"

    weft("dump", "--perfetto", "-d", "both", "-o", "trace")
    calls, overlaps = perfetto(
        "trace",
        """select p.name, s.name, count(*) from slice s join thread_track t on t.id = s.track_id
           join thread using (utid) join process p using (upid)
           where s.name like 'got_%' group by 1, 2 order by 1""",
        """select count(*) from sched a join sched b using (cpu)
           join thread x on x.utid = a.utid join thread y on y.utid = b.utid
           where x.tid between 1 and 9999999 and y.tid > 10000000""",
    )
    assert calls == [["echoes [back]", "got_request", "20"], ["echoes [front]", "got_answer", "20"]]
    assert overlaps == [["0"]]


def test_values_stacks_and_losses_survive():
    record("-d", "first", build("simple.c", "-pg"))
    record("-a", "-d", "second", build("tree.c", "-pg", "-g"), "thread")
    weft(
        "profile",
        "-d",
        "third",
        "-e",
        "cpu-clock:u",
        "sh",
        "-c",
        "for i in $(seq 99999); do :; done",
    )
    whole = Path("first").read_bytes()
    Path("cut").write_bytes(whole[:-100])
    weft("merge", "cut", "second", "third", "-o", "both")
    for table, columns, path in ("calls", "name, dur, args", "second"), (
        "samples",
        "stack",
        "third",
    ):
        query = f"select {columns} from {table} where host like '%{{}}' order by ts"
        assert sql(query.format(f":{path}")) == sql(query.format(""), path) != []
    said = weft("report", "-d", "both")
    assert "a recording that was merged was cut short" in said.stderr
    assert ":second]" in said.stdout and ":third]" in said.stdout


def test_a_recording_from_before_the_first_host_booted_keeps_its_place():
    need_root()
    record("-d", "early", build("tree.c", "-pg"))
    uptime_s = int(float(Path("/proc/uptime").read_text().split()[0]))
    run("sleep", 1.1)
    run(*as_host("young", -uptime_s - 1, WEFT, "record", "--no-event", "-d", "late", "./tree"))
    weft("merge", "late", "early", "-o", "both")
    order = sql("select host = 'young', ts > 0 from calls where name = 'main' order by ts")
    assert order == [[0, 1], [1, 1]]


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("a -o out", "give from 2 to 200 recordings"),
        ("a a", "the one to write with -o"),
        ("a absent -o out", "cannot read absent"),
        ("a both -o out", "it is itself merged"),
        ("a a -o /absent/out", "cannot write /absent/out"),
    ],
)
def test_faults_are_named(words, phrase):
    record("-d", "a", "true")
    weft("merge", "a", "a", "-o", "both")
    one_line_error(weft("merge", *words.split(), status=None), phrase)
    assert not Path("out").exists()
