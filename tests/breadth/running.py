"""One run of a program, in its scratch folder and with a fixed environment."""

import fcntl
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import conda
from table import Program

TIMEOUT_S = 120
POLL_S = 0.0005
# Leaves an ended process unreaped, so that its id and its clock stay valid.
PEEK = os.WEXITED | os.WNOHANG | os.WNOWAIT
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Failure(Exception):
    """A run that cannot count as a pass."""


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: bytes
    stderr: bytes
    cpu_s: float
    elapsed_s: float


def last_line(text: bytes) -> str:
    return text.decode(errors="replace").strip().rpartition("\n")[2][:200]


def user_prefix(program: Program) -> list[str]:
    return NOBODY if program.refuses_root and os.geteuid() == 0 else []


def environment(program: Program, folder: Path) -> dict[str, str]:
    prefix = str(conda.prefix_of(program.conda)) if program.conda else ""
    return {
        "PATH": (prefix and f"{prefix}/bin:") + "/usr/bin:/bin",
        "CONDA_PREFIX": prefix,
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
        **program.env,
    }


@contextmanager
def process_group(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command in a group of its own, and kills what is left of the group afterwards."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def prepare(program: Program, folder: Path) -> None:
    command = [*user_prefix(program), "sh", "-ec", program.prepare]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with process_group(command, cwd=folder, env=environment(program, folder), **pipes) as shell:
        output = shell.communicate(timeout=5 * TIMEOUT_S)[0]
    if shell.returncode:
        raise Failure(f"cannot prepare it: {last_line(output)}")


class Run:
    """A started program, and its client if it is a server.

    Their standard output is a pipe that starts full. Every workload prints something, so it cannot
    end until someone calls `drain`.
    """

    def __init__(
        self, stack: ExitStack, program: Program, folder: Path, launcher: Sequence[str] = ()
    ) -> None:
        reader, writer = os.pipe()
        self._pipe = stack.enter_context(open(reader, "rb", buffering=0))
        self._stdout = bytearray()
        self._stderr = stack.enter_context(tempfile.TemporaryFile("a+b", dir=folder))
        self._started = time.monotonic()
        self._client = None
        with open(writer, "wb") as stdout, open(folder / program.stdin, "rb") as stdin:
            self._filler = os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
            env = environment(program, folder)
            options = {"cwd": folder, "env": env, "stdout": stdout, "stderr": self._stderr}
            command = [*launcher, *user_prefix(program), *shlex.split(program.run)]
            self._process = stack.enter_context(process_group(command, stdin=stdin, **options))
            if program.client:
                client = process_group(["sh", "-ec", program.client], **options)
                self._client = stack.enter_context(client)
        self.pid = self._process.pid

    def has_ended(self) -> bool:
        return os.waitid(os.P_PID, self.pid, PEEK) is not None

    def stop(self) -> bool:
        """Stops every thread, and returns False if the program has ended instead."""
        os.kill(self.pid, signal.SIGSTOP)
        while not os.waitid(os.P_PID, self.pid, os.WSTOPPED | PEEK):
            self._check_time()
            time.sleep(POLL_S)
        return not self.has_ended()

    def _check_time(self) -> None:
        if time.monotonic() - self._started > TIMEOUT_S:
            raise Failure(f"it did not end within {TIMEOUT_S} s")

    def cpu_s(self) -> float:
        """Reads the clock that clock_getcpuclockid(3) would name."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def drain(self, wait_s: float) -> bool:
        """Takes some output, if any comes in time."""
        self._check_time()
        if not select.select([self._pipe], [], [], wait_s)[0]:
            return False
        data = self._pipe.read(1 << 16)
        self._stdout += data
        if not data:
            time.sleep(wait_s)
        return bool(data)

    def finish(self) -> Outcome:
        while not self.has_ended():
            self.drain(0.005)
        cpu_s, elapsed_s = self.cpu_s(), time.monotonic() - self._started
        status = self._process.wait()
        # The client of a server that crashed might wait for ever.
        while status == 0 and self._client and self._client.poll() is None:
            self.drain(0.005)
        while self.drain(0):
            pass
        if status == 0 and self._client:
            status = self._client.returncode
        self._stderr.seek(0)
        stdout = bytes(self._stdout[self._filler :])
        return Outcome(status, stdout, self._stderr.read(), cpu_s, elapsed_s)


def run_to_end(program: Program, folder: Path, launcher: Sequence[str] = ()) -> Outcome:
    with ExitStack() as stack:
        outcome = Run(stack, program, folder, launcher).finish()
    return outcome
