"""Servers with ten times the usual number of connections, goroutines and processes."""

import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from builds import WEFT, Command
from measure import Row, free_port, output_of, run, start_redis
from scale import EVERY_CALL, compared, cost_of
from servers import NGINX, serving

Cost = tuple[float, float]
GOROUTINES = """package main
import ("os"; "strconv"; "sync"; "time")
func main() {
    count, _ := strconv.Atoi(os.Args[1])
    var begun, ended sync.WaitGroup
    begun.Add(count)
    ended.Add(count)
    for i := 0; i < count; i++ {
        go func() { begun.Done(); begun.Wait(); time.Sleep(time.Millisecond); ended.Done() }()
    }
    ended.Wait()
}"""


def expect(query: str, count: int) -> None:
    found = int(output_of([WEFT, "sql", query]).split()[-1])
    if found != count:
        sys.exit(f"bench: `{query}` gave {found}, and not {count}")


def attached_cost(pid: int, load: Command) -> Cost:
    start = time.perf_counter()
    command = [WEFT, "record", "--tree", "-p", str(pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as weft:
        if not weft.stderr or weft.stderr.readline() != "weft: recording\n":
            sys.exit(f"bench: cannot attach to {pid}")
        output_of(load)
        weft.send_signal(signal.SIGINT)
        peak_mb = os.wait4(weft.pid, 0)[2].ru_maxrss * 1024 / 1e6
    return time.perf_counter() - start, peak_mb


def with_connections(count: int) -> Cost:
    server, port = start_redis([], "--maxclients", str(count + 100))
    try:
        load = ["redis-benchmark", "-p", port, "-t", "get", "-c", str(count), "-n", str(20 * count)]
        cost = attached_cost(server.pid, load)
    finally:
        server.kill()
        server.wait()
    expect(f"select min(count(*), {20 * count}) from requests where name = 'GET'", 20 * count)
    return cost


def with_goroutines(count: int) -> Cost:
    cost = cost_of([*EVERY_CALL, "./goroutines", str(count)])
    expect(f"select min(count(*), {count}) from threads where comm like 'goroutine %'", count)
    return cost


def with_workers(count: int) -> Cost:
    port = free_port()
    config = NGINX.format(port=port).replace("worker_processes 2", f"worker_processes {count}")
    Path("nginx.conf").write_text(config, "utf-8")
    command = ["nginx", "-p", str(Path.cwd()), "-e", "nginx.log", "-c", "nginx.conf"]
    fetch = ["curl", "-s", f"http://127.0.0.1:{port}/"]
    with serving(command, fetch) as pid:
        while len(Path(f"/proc/{pid}/task/{pid}/children").read_text("utf-8").split()) < count:
            time.sleep(0.05)
        cost = attached_cost(pid, fetch)
    expect("select count(distinct pid) from open_frames", count + 1)
    return cost


def rows_for(unit: str, small: int, record: Callable[[int], Cost]) -> Iterator[Row]:
    costs = [(record(count), cost_of([WEFT, "why"])) for count in (small, 10 * small)]
    for title, (few, many) in zip(("`record`", "`why`"), zip(*costs)):
        yield compared(f"{title}, {10 * small:,} {unit}", f"{small:,}", few, many, 10)


def bench_crowds() -> Iterator[Row]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    Path("goroutines.go").write_text(GOROUTINES, "utf-8")
    run(["go", "build", "goroutines.go"])
    yield from rows_for("connections", 1000, with_connections)
    yield from rows_for("goroutines", 10_000, with_goroutines)
    yield from rows_for("attached processes", 20, with_workers)
