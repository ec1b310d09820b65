"""`weft why` with no name, on unmodified servers under load, each with one planted delay."""

import json
import os
import re
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import pytest
import servers
from harness import WEFT, need_root, need_tools, run, wait_until, weft
from servers import asked_why, main_portion, timed
from why_harness import sql, why

pytestmark = pytest.mark.slow


def near(ns):
    return pytest.approx(ns, rel=0.1)


def ask(client, statement):
    client.stdin.write(f"{statement};\n\\echo done\n")
    client.stdin.flush()
    return "".join(iter(client.stdout.readline, "done\n")).strip()


def waited_for_cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])


def test_postgresql(start):
    with servers.postgres() as server:
        run(*server.command("pgbench", "-i", "-q"))
        start(*server.command("pgbench", "-S", "-n", "-c", 2, "-R", 1000, "-T", 300))
        holder, waiter = (start(*server.command("psql", "-XAtq")) for _ in range(2))
        backends = [int(ask(client, "select pg_backend_pid()")) for client in (holder, waiter)]
        update = "update pgbench_branches set bbalance = 1"

        # It lasts past the check for deadlocks, which interrupts the wait after a second.
        with asked_why(start, server.pid) as answers:
            ask(holder, f"begin; {update}")
            holder.stdin.write("\\! sleep 1.6\ncommit;\n")
            holder.stdin.flush()
            planted_ns = timed(lambda: ask(waiter, update))
        worst = answers[0]
        assert (worst["name"], worst["tid"]) == ("UPDATE", backends[1])
        assert worst["parts"]["lock"] == near(planted_ns)
        waker = worst["evidence"][0]["waker"]
        assert (waker["tid"], waker["last_request"]) == (backends[0], "COMMIT")
        assert "XactLockTableWait" in worst["evidence"][0]["stack"]
        assert "ProcLockWakeup" in waker["stack"]
        first_line = weft("why").stdout.splitlines()[0]
        assert re.search(rf"\[{backends[1]}\].*a lock.*\[{backends[0]}\].*its client", first_line)

        with asked_why(start, server.pid) as answers:
            ask(holder, f"set commit_siblings = 0; set commit_delay = 100000; begin; {update}")
            ask(holder, "commit")
            query = "select count(*) from generate_series(1, 3000) a, generate_series(1, 9000) b"
            queued_ns = waited_for_cpu_ns(backends[1])
            planted_ns = timed(lambda: ask(waiter, query))
            planted_ns -= waited_for_cpu_ns(backends[1]) - queued_ns
        worst = answers[0]
        assert (worst["name"], worst["tid"]) == ("SELECT", backends[1])
        held_ns = sum(e["dur"] for e in worst["evidence"] if e.get("remark") == "waiting for weft")
        assert worst["parts"]["cpu"] == near(planted_ns - held_ns)
        # On a busy machine, a lack of CPU may be the first cause.
        has_computed_most = worst["parts"]["cpu"] == max(worst["parts"].values())
        assert ("% computing: " in weft("why").stdout.splitlines()[0]) == has_computed_most
        (commit,) = why("COMMIT")
        wait = next(one for one in commit["evidence"] if one["part"] == "sleep")
        assert wait["dur"] == near(100e6) and "XLogFlush" in wait["stack"]


def test_a_client_that_polls_for_a_reply_is_not_idle(start):
    with servers.postgres() as server:
        run(*server.command("pgbench", "-i", "-q"))
        holder = start(*server.command("psql", "-XAtq"))
        ask(holder, "begin; lock pgbench_tellers")
        dump = server.command("pg_dump", "-Fc", "-f", "dump")
        recorder = start(WEFT, "record", *dump)
        query = "select count(*) from pg_locks where not granted"
        wait_until(lambda: ask(holder, query) == "1", "pg_dump waits for the lock")
        ask(holder, "select pg_sleep(2); commit")
        assert recorder.wait() == 0
    assert why()[0]["parts"]["network"] > 1.9e9


@pytest.mark.parametrize("limit_s, status", [(60, 0), (1.5, 28)])
def test_polls_that_time_out_before_a_reply_wait_for_the_server(limit_s, status):
    need_tools("curl")
    need_root()
    with servers.sleeper() as port:
        weft("record", "curl", "-sm", limit_s, f"http://127.0.0.1:{port}/?2500", status=status)
    evidence = why("--critical-path")[0]["evidence"]
    waits = [one for one in evidence if one.get("peer") == f"127.0.0.1:{port}"]
    assert sum(one["dur"] for one in waits if one["part"] == "network") > 1.1e9


def load_nginx(start, port):
    need_tools("wrk")
    start("wrk", "-t", 1, "-c", 8, "-d", 300, f"http://127.0.0.1:{port}/ok")
    wait_until(lambda: Path("access.log").stat().st_size, "it is loaded")


def fetch(port, path):
    with urlopen(f"http://127.0.0.1:{port}{path}") as reply:
        return reply.read()


def test_nginx_names_the_request_and_its_upstream(start):
    with servers.sleeper() as upstream, servers.nginx(upstream) as (pid, port):
        load_nginx(start, port)
        with asked_why(start, pid) as answers:
            for delay_ms in 0, 0, 1500, 0:
                fetch(port, f"/api/orders/8271?{delay_ms}")
    portion = main_portion(answers[0])
    assert answers[0]["name"] == "GET /api/orders/*" and answers[0]["calls"] == 4
    assert (portion["kind"], portion["peer"]) == ("upstream", f"127.0.0.1:{upstream}")
    assert portion["dur"] == near(1.5e9)
    assert f"127.0.0.1:{upstream}" in weft("why").stdout.splitlines()[0]


def test_an_upstream_that_was_recorded_is_followed(start):
    upstream = start(sys.executable, servers.__file__)
    with servers.nginx(int(upstream.stdout.readline())) as (pid, port):
        with asked_why(start, pid, upstream.pid) as answers:
            fetch(port, "/api/slow?1000")
    inner = answers[0]["evidence"][0]["waker"]
    assert answers[0]["comm"] == "nginx" and inner["request"] == "GET /api/slow"
    assert inner["parts"]["sleep"] == near(1e9)
    assert all(answer["dur"] < 5e8 for answer in answers[1:])


def test_redis_names_what_a_request_queued_behind(start):
    with servers.redis() as (pid, port):
        run("redis-cli", "-p", port, "debug", "populate", 1_000_000)
        start("redis-benchmark", "-p", port, "-q", "-t", "get", "-c", 10, "-l", stdout=None)
        wait_until(lambda: "get:" in run("redis-cli", "-p", port, "info", "all").stdout, "a GET")
        with asked_why(start, pid) as answers, servers.connect(port) as client:
            peer = "127.0.0.1:%d" % client.getsockname()[1]
            client.sendall(b"KEYS *1*2*3*4*5*6*7*8*9*x\r\n")
            assert client.recv(100) == b"*0\r\n"
            # After two more turns of its loop, it has answered those that were queued.
            for _ in range(2):
                client.sendall(b"PING\r\n")
                client.recv(100)
        logged = run("redis-cli", "-p", port, "slowlog", "get", 100).stdout.split()
    portion = main_portion(answers[0])
    assert answers[0]["name"] == "GET"
    assert (portion["kind"], portion["request"], portion["peer"]) == ("queued", "KEYS", peer)
    assert portion["dur"] == near(int(logged[logged.index("KEYS") - 1]) * 1e3)
    assert why("KEYS")[0]["held_up"] >= 1


def test_the_tail_is_ranked_by_its_causes(start):
    with servers.sleeper() as upstream, servers.nginx(upstream) as (pid, port):
        with asked_why(start, pid):
            # --tail leaves out a request that arrived before the attach had let the server go.
            fetch(port, "/ok")
            for index in range(200):
                fetch(port, f"/api?{500 if index % 100 == 7 else 0}")
            # The client may have the last reply before the server's write has been recorded.
            fetch(port, "/ok")
    tail = json.loads(weft("why", "--tail", "--json", "GET /api").stdout)
    assert (tail["count"], tail["slowest"]["count"]) == (200, 2)
    assert tail["waits"][0]["dur"] == near(5e8) and tail["waits"][0]["median_dur"] < 1e8
    assert "of the requests took" in weft("why", "--tail").stdout
    text = weft("why", "--tail", "GET /api").stdout
    share, cause = re.search(r"(\d+)% of the difference is (.*)", text).groups()
    assert int(share) >= 90 and cause.startswith(f"waiting for the upstream 127.0.0.1:{upstream}")
    assert "means of 2 and of" in text and text.endswith("Look deeper: weft why 'GET /api'\n")


def test_no_share_of_the_tail_exceeds_the_whole(start):
    with servers.sleeper() as upstream, servers.nginx(upstream) as (pid, port):
        with asked_why(start, pid):
            for path in ["/api/small?200"] * 4 + ["/api/large?600", "/api/small?200"]:
                fetch(port, path)
    share = re.search(r"(\d+)% .* ms .*  GET /api/large", weft("why", "--tail").stdout)[1]
    assert 80 <= int(share) <= 100


def test_a_build_is_explained_by_its_critical_path():
    names = [f"f{index}" for index in range(8)]
    for name in names:
        Path(f"{name}.c").write_text(f"int {name};\n")
    lines = "".join(f"int g{i}(int x) {{ return x * {i} / (x + {i}); }}\n" for i in range(3000))
    Path("slow.c").write_text(lines)
    names.insert(3, "slow")
    Path("Makefile").write_text(
        f"all: {'.o '.join(names)}.o\n"
        "%.o: %.c\n\t@date +%s%N >$@.times; gcc -O2 -c $<; date +%s%N >>$@.times\n"
    )
    servers.need_root()
    result = weft("why", "--", "make", "-j2")
    assert re.match(r"make \[\d+\] took .* in cc1 \[\d+\] \(gcc -O2 -c slow.c\)", result.stdout)
    begun_ns, ended_ns = map(int, Path("slow.o.times").read_text().split())
    path = why()[0]
    compiled_ns = sum(one["dur"] for one in path["portions"] if "slow" in one.get("command", ""))
    assert path["kind"] == "run" and compiled_ns == near(ended_ns - begun_ns)


def test_a_slow_request_makes_the_flight_recorder_save(start):
    with servers.redis() as (pid, port):
        words = ["--flight", "2s", "--save-on", "request:*/duration>400ms/", "--max-saves", 1]
        recorder = start(WEFT, "record", "-p", pid, *words)
        assert recorder.stderr.readline() == "weft: recording\n"
        run("redis-cli", "-p", port, "-r", 20, "ping")
        time.sleep(0.2)
        assert recorder.poll() is None
        run("redis-cli", "-p", port, "debug", "sleep", 0.5)
        assert recorder.wait(60) == 0
    assert why()[0]["name"] == "DEBUG" and why()[0]["parts"]["sleep"] == near(5e8)
    assert sql("select count(*) from requests where name = 'PING'") == [(20,)]


POOLED = """
const server = require("http").createServer((request, reply) =>
    require("crypto").pbkdf2("a", "b", 1.5e6, 64, "sha512", () => reply.end()));
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


def test_a_request_that_an_event_loop_set_aside_leads_to_the_pool(start):
    servers.need_root()
    need_tools("node")
    server = start("node", "-e", POOLED, env={"PATH": os.environ["PATH"]})
    port = int(server.stdout.readline())
    with asked_why(start, server.pid) as answers:
        planted_ns = timed(lambda: fetch(port, "/login"))
    wait = answers[0]["evidence"][0]
    assert (answers[0]["name"], wait["file"]) == ("GET /login", "anon_inode:[eventfd]")
    parts = wait["waker"]["parts"]
    assert parts["cpu"] + parts["runqueue"] == near(wait["dur"]) and wait["dur"] > planted_ns / 2
