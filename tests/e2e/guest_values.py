"""Checks what programs/guest_values.sh saw. It shares the boots of test_kernel.py."""

from pathlib import Path

from guest_trace import said
from harness import build
from wakers_harness import check_wakers
from why_harness import sql

WAYS = """plain sendfile-to splice-to sendmmsg zerocopy ring ring-zerocopy splice-from sendfile-from
    recvmmsg mapped"""
BYTES = 3 * 4096 + 100
TOTALS = """select comm, name, max(value) from counters
    where comm in ({}) and name like 'nettrack:tcp_%' group by 1, 2"""


def prepare_guest_values():
    build("wakers.c", "-O1", "-pthread")
    build("carriers.c")
    Path("ways.txt").write_text(WAYS)
    Path("carriers.toml").write_text('[bpf.nettrack]\nscopes = ["process"]\n[bpf.schedtrace]\n')


def check_guest_values(series):
    check_wakers("out/carriers.data")
    wanted = {(way, f"nettrack:tcp_{to}", BYTES) for way in WAYS.split() for to in ("send", "recv")}
    for name in ["carriers"] + ["carriers-without-fexit"] * (series != "6.1"):
        assert set(sql(TOTALS.format(str(WAYS.split())[1:-1]), "-d", f"out/{name}.data")) == wanted
        assert "lost" not in said(name)
