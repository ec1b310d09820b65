"""Runs commands in turn, and states their costs as the rows of a table."""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from builds import OTHER, WEFT, Command, paired, uses_weft

BENCH = Path(__file__).resolve().parent
ROUNDS = 5


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_bytes: int


@dataclass
class Row:
    what: str
    weft: str
    beside: str
    ratio: str
    target: str
    holds: bool


def run_once(command: Command) -> Usage:
    # Not measured: moving an old output aside, and deleting the one before.
    if command[:2] == ["uftrace", "record"]:
        shutil.rmtree("uftrace.data", ignore_errors=True)
    if {(WEFT, "record"), (OTHER, "record")} & set(zip(command, command[1:])):
        Path("weft.data").unlink(missing_ok=True)
    if "-o" in command and command[command.index("-o") + 1].endswith(".trace"):
        Path(command[command.index("-o") + 1]).unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"bench: {' '.join(command)} failed with status {process.returncode}")
    return Usage(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def run(command: Command) -> Usage:
    def wall_s(usage: Usage) -> float:
        return usage.wall_s

    return paired(command, run_once, "s", wall_s)


def medians(*commands: Command, rounds: int = ROUNDS) -> list[Usage]:
    """The commands take turns, so that drift in the machine reaches them all."""
    samples = [[run(command) for command in commands]]
    for _ in range(rounds - 1):
        # Between two builds, only weft's times count.
        row = zip(commands, samples[0])
        samples.append([first if OTHER and not uses_weft(one) else run(one) for one, first in row])
    return [
        Usage(
            statistics.median(usage.wall_s for usage in column),
            statistics.median(usage.cpu_s for usage in column),
            max(usage.peak_bytes for usage in column),
        )
        for column in zip(*samples)
    ]


def peak_once_mb(command: Command) -> float:
    """GNU time is small, where a child of this process would start at Python's size."""
    run_once(["sh", "-c", 'exec /usr/bin/time -f %M -o peak "$@" 2>/dev/null', "sh", *command])
    return int(Path("peak").read_text()) * 1024 / 1e6


def peak_mb(command: Command) -> float:
    return paired(command, peak_once_mb, "MB", float)


def output_of(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def stated_ns(command: Command) -> float:
    """Runs a program that times itself."""
    return paired(command, lambda words: float(output_of(words)), "ns", float)


def at_most(what: str, ours: float, theirs: float, unit: str, peer: str, limit: float) -> Row:
    ratio = ours / theirs
    beside = f"{peer}: {theirs:.1f} {unit}"
    shown = f"{ratio:.3f}" if ratio < 0.1 else f"{ratio:.2f}"
    return Row(what, f"{ours:.1f} {unit}", beside, shown, f"≤ {limit:.2f}", ratio <= limit)


def lossless(what: str, lossy_runs: int) -> Row:
    return Row(what, f"{lossy_runs} of {ROUNDS}", "", "", "none", not lossy_runs)


def under(what: str, ours: float, unit: str, limit: float, beside: str = "") -> Row:
    return Row(what, f"{ours:.1f} {unit}", beside, "", f"≤ {limit:g} {unit}", ours <= limit)


def build_empty_hooks() -> str:
    """Returns a program that runs a command with empty BPF programs on the syscall hooks."""
    run(["gcc", "-O2", str(BENCH / "empty_hooks.c"), "-o", "empty_hooks", "-lbpf"])
    return "./empty_hooks"


def free_port() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def start_redis(prefix: Command, *options: str) -> tuple["subprocess.Popen[bytes]", str]:
    """Returns the server and its port on loopback."""
    port = free_port()
    server = subprocess.Popen(
        [*prefix, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *options],
        stdout=subprocess.DEVNULL,
    )
    ping = ["redis-cli", "-p", port, "ping"]
    while subprocess.run(ping, capture_output=True, check=False).returncode:
        if server.poll() is not None:
            sys.exit("bench: redis-server did not start")
        time.sleep(0.05)
    return server, port
