"""Runs `weft recv` and its senders."""

import re
import signal
import socket
from pathlib import Path

from harness import WEFT, wait_until


def said(log, phrase):
    """Waits until a log has a match for the pattern, and returns it."""
    wait_until(lambda: re.search(phrase, Path(log).read_text()), f"{log} says {phrase}")
    return re.search(phrase, Path(log).read_text())


def start_logged(start, log, *command, **options):
    with open(log, "w") as file:
        return start(*command, stderr=file, **options)


class Receiver:
    def __init__(self, start, *flags, prefix=(), port=0, log="recv.log"):
        words = [*prefix, WEFT, "recv", "-d", "inbox", "--port", port, *flags]
        self.log = log
        self.process = start_logged(start, log, *words)
        self.host, port = said(log, r"listening on (\S+):(\d+)\n").groups()
        self.port = int(port)
        self.flags = ["--host", self.host, "--port", self.port]

    def said(self, phrase):
        return said(self.log, phrase)

    def connect(self):
        return socket.create_connection((self.host, self.port), timeout=60)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0


def work(busy):
    """Has programs/busy.c do one round."""
    busy.stdin.write("x")
    busy.stdin.flush()
    while (line := busy.stdout.readline()) != "done\n":
        assert line == "ready\n"


def finish(busy):
    busy.stdin.close()
    assert busy.wait(120) == 0
