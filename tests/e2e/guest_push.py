"""Pairs events of the host with those that programs/guest_push.sh sends over a virtio port."""

import re
from pathlib import Path

from analyser_harness import objects
from harness import wait_until, weft

ASK = """
await() { until [ -e out/$1 ]; do kill -0 $guest || exit 1; sleep 0.05; done; }
guest=$1
await push-ready
for size in 101 102 103; do truncate -s $size question; touch out/ask-$size; done
await push-done
"""


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [found for child in children for found in [int(child), *descendants(child)]]


def pull_from_guest(port, guest):
    """Returns weft's run, and the thread of QEMU that runs the guest's CPUs."""
    wait_until(lambda: port.exists() or guest.poll() is not None, "QEMU has started")
    assert guest.poll() is None, Path("guest.log").read_text()
    threads = Path(f"/proc/{descendants(guest.pid)[-1]}/task")

    def vcpus():
        return [int(path.name) for path in threads.iterdir() if "/TCG" in read_name(path)]

    wait_until(vcpus, "QEMU has a thread for its CPUs")
    (vcpu,) = vcpus()
    stages = ["-e", "syscall:ftruncate", "-e", f'syscall:ftruncate//pull="{port}"/vm="{port}"/']
    words = ["--json", "-k", "length", "--than", 0, *stages, "sh", "-c", ASK, "sh", guest.pid]
    return weft("multi-trace", *words, timeout=600), vcpu


def read_name(thread):
    try:
        return (thread / "comm").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def check_pulled(result, vcpu):
    amount, unit = re.search(r"over the link to within +([\d.]+) (\w+)", result.stderr).groups()
    error_ns = float(amount) * {"us": 1e3, "ms": 1e6, "s": 1e9}[unit]
    pairs = [row for row in objects(result.stdout) if row["type"] == "outlier"]
    assert [pair["events"][0]["args"]["length"] for pair in pairs] == [101, 102, 103]
    for pair in pairs:
        asked, answered = pair["events"]
        assert pair["delay_ns"] >= 300e6 - error_ns and "host" not in asked
        assert answered["args"]["length"] == asked["args"]["length"] and "host" in answered
        assert answered["tid"] == vcpu
