"""For the tests of summaries and of `weft view`."""

import json
import struct
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

from harness import EVERY_CALL, WEFT, build, weft

ROUNDS = 9000
SUMMARY = 6


def record_long_run():
    weft("record", *EVERY_CALL, build("long_run.c", "-O1", "-pthread"), ROUNDS)


def chunks_of(data):
    """The kind, the class, the offset and the end of each."""
    at = 16
    while at < len(data):
        kind, group, size = struct.unpack_from("<HH4xI", data, at + 4)
        yield kind, group, at, at + 56 + size
        at += 56 + size


def without_summaries(path="plain.data"):
    data = Path("weft.data").read_bytes()
    first = next(at for kind, _, at, _ in chunks_of(data) if kind == SUMMARY)
    Path(path).write_bytes(data[:first])
    return path


def serve(start, *words, **options):
    """Returns the server and its link."""
    server = start(WEFT, "view", "--no-open", *words, **options)
    link = server.stdout.readline().strip()
    assert link, server.stderr.read()
    return server, link


def ask(link, name, **values):
    with urlopen(f"{link}{name}?{urlencode(values)}") as reply:
        return json.load(reply)
