"""What the default recording costs a loaded server."""

import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from builds import WEFT, Command
from collect import paired_rate, requests_per_second
from defaults import RECORD, slow_command_row
from measure import Row, build_empty_hooks, free_port, output_of, run

ROUNDS = 7
LOAD_S = "3"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
NGINX = """daemon off; worker_processes 2; pid nginx.pid; error_log nginx.log; events {{}}
http {{
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}"""


def kept_row(what: str, ours: float, plain: float, has_target: bool = True) -> Row:
    ours_text, plain_text = f"{ours:,.0f} requests/s", f"alone: {plain:,.0f} requests/s"
    target, holds = "≥ 0.85" if has_target else "", not has_target or ours >= 0.85 * plain
    return Row(what, ours_text, plain_text, f"{ours / plain:.2f}", target, holds)


@contextmanager
def serving(command: Command, probe: Command) -> Iterator[int]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        while subprocess.run(probe, capture_output=True, check=False).returncode:
            if server.poll() is not None:
                sys.exit(f"bench: {command} did not start")
            time.sleep(0.05)
        try:
            yield server.pid
        finally:
            server.send_signal(signal.SIGINT)


def attached_row(name: str, server: Command, probe: Command, load: Callable[[], float]) -> Row:
    """Each run has a new server, since only one build of weft can attach to a process."""

    def load_under(record: Command) -> float:
        with serving(server, probe) as pid:
            if not record:
                return load()
            with subprocess.Popen([*record, str(pid)], stderr=subprocess.PIPE, text=True) as weft:
                if not weft.stderr or weft.stderr.readline() != "weft: recording\n":
                    sys.exit(f"bench: cannot attach to {name}")
                rate = load()
                weft.send_signal(signal.SIGINT)
                weft.communicate()
            return rate

    record = [WEFT, "record", "-d", f"{name}.data", "--tree", "-p"]
    plain, ours = zip(*((load_under([]), paired_rate(record, load_under)) for _ in range(ROUNDS)))
    return kept_row(f"{name} under `record`", statistics.median(ours), statistics.median(plain))


def rate_of(command: Command, pattern: str) -> float:
    found = re.search(pattern, output_of(command))
    if not found:
        sys.exit(f"bench: {command[0]} gave no rate")
    return float(found[1])


def nginx_row() -> Row:
    port = free_port()
    Path("nginx.conf").write_text(NGINX.format(port=port), "utf-8")
    Path("index.html").write_text("x" * 615, "utf-8")
    wrk = ["wrk", "-t", "1", "-c", "50", f"http://127.0.0.1:{port}/", "-d"]
    command = ["nginx", "-p", str(Path.cwd()), "-e", "nginx.log", "-c", "nginx.conf"]
    return attached_row(
        "nginx", command, [*wrk, "1"], lambda: rate_of([*wrk, LOAD_S], r"Requests/sec: *(\S+)")
    )


def postgres_row() -> Row:
    folder = max(Path("/usr/lib/postgresql").glob("*/bin"))
    place = ["-h", "127.0.0.1", "-p", free_port()]
    initdb = [*NOBODY, str(folder / "initdb"), "--no-sync", "-A", "trust"]
    run([*initdb, "-U", "root", "cluster"])
    command = [*NOBODY, str(folder / "postgres"), "-D", "cluster", "-k", "", *place]
    pgbench = [str(folder / "pgbench"), *place, "postgres"]
    load = [*pgbench, "-S", "-n", "-c", "8", "-T", LOAD_S]
    return attached_row(
        "PostgreSQL", command, [*pgbench, "-i"], lambda: rate_of(load, r"tps = (\S+)")
    )


def bench_server() -> Iterator[Row]:
    prefixes: list[Command] = [[], RECORD + ["--"], [build_empty_hooks()]]
    samples = [[requests_per_second(prefix, 300_000) for prefix in prefixes] for _ in range(ROUNDS)]
    plain, ours, empty = (statistics.median(column) for column in zip(*samples))
    yield kept_row("redis-server under `record`", ours, plain)
    yield kept_row("redis-server under empty programs on the syscall hooks", empty, plain, False)
    yield slow_command_row()
    Path.cwd().chmod(0o777)
    yield nginx_row()
    yield postgres_row()
