"""Checks what programs/guest_collect.sh saw. It shares the boots of test_kernel.py."""

import json
from pathlib import Path

import pytest
from collect_harness import EVERY_NET_METRIC, check_network, folded, load
from guest_trace import said
from harness import build, weft

USERS = '[[user]]\nsocket = "/run/absent.sock"\nlog_filter = "INFO"\nrandom_process_id = true\n'
FILTERED = """filter_process = ["network"]
[bpf.block_io]
devices = ["/dev/nullb0"]
timeline = true
"""
REQUESTS = """select name, count(*), min(dur), min(extract_arg(arg_set_id, 'debug.task')),
    max(extract_arg(arg_set_id, 'debug.sector')) from slice where name like 'read%' group by name"""


def prepare_guest_collect():
    build("split.c", "-O2")
    build("network.c")
    build("spliced.c")
    Path("spliced.toml").write_text(EVERY_NET_METRIC)
    Path("everything.toml").write_text(weft("collect", "--print-config").stdout + USERS)
    Path("filtered.toml").write_text(EVERY_NET_METRIC + FILTERED)
    Path("flushes.toml").write_text('[bpf.block_io]\noperations = ["write", "flush"]\n')


def fio_job(name):
    return json.loads(Path(f"out/{name}.json").read_text())["jobs"][0]


def only_disk(counters, prefix):
    (disk,) = {key[1] for key in counters.tracks if key[2] == "read_iops"}
    assert disk.startswith(prefix)
    return "", disk


def check_everything():
    assert "cannot run" not in said("everything").replace("cannot run perfcounter", "")
    assert "scheduling events" not in said("everything")
    counters, threads = load("out/everything.perfetto", "select name from thread")
    assert ["kthreadd"] in threads and ["split"] in threads
    cpu_s = sum(float(part) + 0.005 for part in said("split").split())  # time(1) rounds down
    assert counters.area("split", "", "cpu_time") / 100 == pytest.approx(cpu_s, rel=0.03, abs=0.05)
    assert counters.area("split", "", "kernel_time") / 100 < cpu_s / 2
    assert counters.area("dd", "", "kernel_time") > counters.area("dd", "", "cpu_time") / 2
    sampled = {key[0] for key in counters.tracks if key[-1] == "kernel_time"}
    of_kernel = [name for name in sampled if name.startswith(("kworker", "rcu_"))]
    assert not any(max(counters.values(name, "", "kernel_time")) for name in of_kernel)
    disk, job = only_disk(counters, "vda ("), fio_job("vda")
    for way in "read", "write":
        assert round(counters.area(*disk, f"{way}_iops")) == job[way]["total_ios"] > 0
        assert round(counters.area(*disk, f"{way}_throughput")) == job[way]["io_bytes"]
    assert 1 <= max(counters.values(*disk, "max_inflight")) <= 4
    assert counters.total(*disk, "lost_requests") == counters.total(*disk, "inflight") == 0
    assert not [name for name in counters.units if "cycles" in name]


def check_filtered():
    counters, requests = load("out/filtered.perfetto", REQUESTS)
    check_network(counters, said("network"))
    disk, job = only_disk(counters, "nullb0 ("), fio_job("null")["read"]
    ((name, count, shortest_ns, task, last_sector),) = requests
    assert (name, count, task, last_sector) == ("read 4 KiB", "40", "fio", str(39 * 8))
    assert 20e6 <= int(shortest_ns) <= job["lat_ns"]["min"]
    for part in "service_latency_avg", "total_latency_p50", "total_latency_p99":
        for latency_us in counters.values(*disk, f"read_{part}"):
            assert 20_000 * 0.96 <= latency_us <= job["lat_ns"]["max"] / 1e3 * 1.04
    assert 40 * 0.02 * 0.98 <= counters.area(*disk, "busy_percent") / 100 <= job["runtime"] / 980


def check_spliced():
    counters, taken = load("out/spliced.perfetto"), said("spliced").splitlines()[:2]
    assert "lost" not in said("spliced")
    for owner in ("", "network"), ("spliced", ""):
        assert counters.total(*owner, "tcp_recv") == sum(map(int, taken)) > 0
        assert counters.total(*owner, "tcp_recv_calls") == 8


def check_flushes():
    """fio syncs before every write but the first. The summary has totals and weighted means."""
    lines = weft("report", "-d", "out/flushes.data").stdout.splitlines()
    rows = {line.split()[-1]: (line[2:16], line[34:48]) for line in lines if "vda" in line}
    job = fio_job("flushes")["write"]
    assert int(rows["write_iops"][1]) == job["total_ios"] == int(rows["flush_iops"][1]) + 1
    assert int(rows["write_throughput"][1]) == pytest.approx(job["io_bytes"], abs=1)
    assert 0 < float(rows["write_service_latency_avg"][0]) <= job["lat_ns"]["mean"] / 1e3
    assert rows["write_service_latency_p50"][0].isspace()


def check_names_of_an_early_exit():
    pid, data = said("elder").strip(), "out/behind.data"
    assert any("execute_command" in frames for frames, _ in folded("-d", data, "--tid", pid))
    assert f" {pid}]  elder " in weft("info", "--task", "-d", data).stdout


def check_guest_collect():
    check_names_of_an_early_exit()
    check_flushes()
    assert float(said("whole_cpu").split(",")[0]) >= 1000
    check_everything()
    check_filtered()
    check_spliced()
    assert sum(n for frames, n in folded("-d", "out/machine.data") if "seventy" in frames) > 20
    assert said("stat").startswith("77,")
