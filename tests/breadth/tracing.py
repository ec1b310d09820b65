"""Runs a program under weft, by launching it or by attaching to it."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from running import POLL_S, TIMEOUT_S, Failure, Outcome, Run, last_line, process_group, run_to_end
from table import Program

LAUNCH_OPTIONS: dict[str, list[str]] = {"default": [], "all": ["-P", ".@*"]}
MODES = [*LAUNCH_OPTIONS, "attach"]
# The options of each attach to one process. The last one stays until the process ends.
ATTACHES = [LAUNCH_OPTIONS["default"], LAUNCH_OPTIONS["all"], LAUNCH_OPTIONS["default"]]

# How many functions were patched in each module.
Patches = dict[str, int]


@dataclass(frozen=True)
class Traced:
    outcome: Outcome
    events: int
    patches: Patches


@contextmanager
def recording_in(folder: Path) -> Iterator[Path]:
    try:
        yield folder / "weft.data"
    finally:
        for path in folder.glob("weft.data*"):
            path.unlink()


def info(weft: str, recording: Path, *options: str) -> str:
    command = [weft, "info", "-d", str(recording), *options]
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S)
    if result.returncode:
        raise Failure(f"the recording does not open: {last_line(result.stderr)}")
    return result.stdout.decode(errors="replace")


def count_events(weft: str, recording: Path) -> int:
    counts = re.search(r"for (\d+) calls?, (\d+) kernel event", info(weft, recording))
    return int(counts[1]) + int(counts[2]) if counts else 0


def count_patches(weft: str, recording: Path) -> Patches:
    patches: Patches = {}
    table = info(weft, recording, "--patches")
    for patched, module in re.findall(r"^ +\d+ +\d+ +(\d+) +\d+ +\d+  (.*)", table, re.MULTILINE):
        patches[module] = max(int(patched), patches.get(module, 0))
    return patches


def launch(weft: str, program: Program, folder: Path, mode: str) -> Traced:
    with recording_in(folder) as recording:
        files = ["-d", str(recording), f"--logfile={folder}/weft.log"]
        outcome = run_to_end(program, folder, [weft, "record", *files, *LAUNCH_OPTIONS[mode]])
        return Traced(outcome, count_events(weft, recording), count_patches(weft, recording))


def advance(run: Run, untraced: Outcome, is_drained: bool = True) -> None:
    """Lets the program work for one step.

    A step is a share of its untraced CPU time, so a busy machine does not change where it stops.
    """
    goal_s = run.cpu_s() + untraced.cpu_s / (3 * len(ATTACHES))
    deadline = time.monotonic() + untraced.elapsed_s
    os.kill(run.pid, signal.SIGCONT)
    while not run.has_ended() and run.cpu_s() < goal_s and time.monotonic() < deadline:
        if is_drained:
            run.drain(POLL_S)
        else:
            time.sleep(POLL_S)


def await_recording(recorder: subprocess.Popen[bytes], log: Path) -> bool:
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        has_exited = recorder.poll() is not None
        if b"weft: recording" in log.read_bytes().splitlines():
            return True
        if has_exited or time.monotonic() > deadline:
            return False
        time.sleep(0.005)


def attach_once(weft: str, run: Run, folder: Path, untraced: Outcome, turn: int) -> int | None:
    """Attaches to the stopped program, and returns the number of events that were recorded.

    Returns None if weft asks for the program to run on first.
    """
    log = folder / "weft.log"
    with recording_in(folder) as recording, log.open("wb") as notices:
        command = [weft, "record", "-d", str(recording), "-p", str(run.pid), *ATTACHES[turn]]
        with process_group(command, stdout=notices, stderr=notices) as recorder:
            if not await_recording(recorder, log):
                if b"let the process run, and try again" in log.read_bytes():
                    return None
                raise Failure(f"weft did not attach: {last_line(log.read_bytes())}")
            advance(run, untraced)
            while turn + 1 == len(ATTACHES) and not run.has_ended():
                run.drain(0.005)
            # Once the program has ended, weft ends by itself, and a signal might kill it.
            if run.stop():
                recorder.send_signal(signal.SIGINT)
                advance(run, untraced)
                run.stop()
            if recorder.wait(TIMEOUT_S):
                reason = last_line(log.read_bytes())
                raise Failure(f"weft ended with status {recorder.returncode}: {reason}")
        return count_events(weft, recording)


def attach(weft: str, program: Program, folder: Path, untraced: Outcome) -> Traced:
    """Attaches and detaches in turn while the program works.

    weft takes longer to start and to end than many workloads take to run, so the program runs in
    steps and is stopped between them. A detach meets it running, or stopped where its step ended.
    Its output is not drained before the first attach, so it cannot end without one.
    """
    counts: list[int] = []
    with ExitStack() as stack:
        run = Run(stack, program, folder)
        while not run.has_ended():
            advance(run, untraced, is_drained=bool(counts))
            if run.stop():
                count = attach_once(weft, run, folder, untraced, len(counts))
                counts += [] if count is None else [count]
        outcome = run.finish()
    return Traced(outcome, sum(counts), {})


def trace(weft: str, program: Program, folder: Path, mode: str, untraced: Outcome) -> Traced:
    if mode == "attach":
        return attach(weft, program, folder, untraced)
    return launch(weft, program, folder, mode)
