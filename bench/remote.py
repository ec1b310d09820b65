"""The cost of sending a recording."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from builds import WEFT
from measure import Row, at_most, medians, output_of

# A file with more would also be summarised, which one that is sent is not.
CALLS = 12_000_000


def bench_remote() -> Iterator[Row]:
    with open("recv.log", "w", encoding="utf-8") as log:
        words = [WEFT, "recv", "-d", "inbox", "--port", "0"]
        receiver = subprocess.Popen(words, stderr=log)
    try:
        while not (found := re.search(r"on (\S+)\n", Path("recv.log").read_text("utf-8"))):
            if receiver.poll() is not None:
                sys.exit("bench: weft recv did not start")
        load = [str(CALLS), "1"]
        record = [WEFT, "record", "--no-event"]
        plain, local, sent = medians(
            ["./calls", *load],
            [*record, "./calls-pg", *load],
            [*record, "--logfile", "send.log", "--host", found[1], "./calls-pg", *load],
            rounds=9,
        )
    finally:
        receiver.terminate()
        receiver.wait()
    query = "select count(*) from calls where name in ('add', 'twice', 'both')"
    if output_of([WEFT, "sql", "-d", "inbox/weft.data", query]).split()[-1] != str(CALLS):
        sys.exit("bench: the receiver lacks some calls")
    local_ns, sent_ns = ((usage.wall_s - plain.wall_s) / CALLS * 1e9 for usage in (local, sent))
    what = "time added per call, sent to `recv` on loopback"
    yield at_most(what, sent_ns, local_ns, "ns", "to a file", 1.2)
