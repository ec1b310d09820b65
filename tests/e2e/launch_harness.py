"""Runs programs/obeys.c under each command that launches a program."""

import os
import select
import shutil
from pathlib import Path

from harness import NOBODY, TIMEOUT_S, WEFT, build, need_root

LAUNCHERS = {
    "untraced": [],
    "record": ["record"],
    "every-call": ["record", "--overhead", "none"],
    "keep-pid": ["record", "--keep-pid"],
    "live": ["live", "-N", "step", "--no-event"],
    "trace": ["trace", "-o", "out"],
    "trace-record": ["trace", "record", "-o", "out"],
    "ptrace": ["trace", "-o", "out"],
    "profile": ["profile"],
    "stat": ["stat", "-o", "out"],
    "collect": ["collect", "config.toml", "--"],
    "top": ["top", "-e", "syscall:read", "-o", "out"],
    "top-calls": ["top", "-e", "func:step", "-o", "out"],
}


def launcher(name):
    if name == "untraced":
        return []
    Path("config.toml").write_text("[bpf.cpu_util]\n")
    if name == "ptrace":
        shutil.copy(WEFT, "weft")
        return [*(NOBODY if os.geteuid() == 0 else []), "./weft", *LAUNCHERS[name]]
    if name not in ("record", "every-call", "keep-pid", "live"):
        need_root()
    return [WEFT, *LAUNCHERS[name]]


def read_some(fd):
    assert select.select([fd], [], [], TIMEOUT_S / 2)[0], "nothing came"
    return os.read(fd, 1 << 16)


class Program:
    def __init__(self):
        self.path = build("obeys.c", "-O1")
        for name in "orders", "answers":
            os.mkfifo(name)
            os.chmod(name, 0o666)
        self.orders, self.answers = os.open("orders", os.O_RDWR), os.open("answers", os.O_RDWR)
        self.unread = b""

    def answer(self):
        while b"\n" not in self.unread:
            self.unread += read_some(self.answers)
        line, _, self.unread = self.unread.partition(b"\n")
        return line.decode()

    def wait_for_start(self):
        self.pid = int(self.answer())

    def order(self, orders):
        os.write(self.orders, orders.encode())

    def do(self, orders):
        self.order(orders)
        assert [self.answer() for _ in orders] == ["done"] * len(orders)

    def close(self):
        os.close(self.orders)
        os.close(self.answers)
