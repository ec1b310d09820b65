"""What release 1.0 wrote still reads whole. tests/recordings/release-1.0.sh made the recordings."""

import re

import pytest
from harness import ROOT, weft
from why_harness import sql, why

SAVED = ROOT / "tests" / "recordings" / "release-1.0"
SERVICES = ["-d", SAVED / "services.weft"]
TABLES = """calls spans open_frames syscalls thread_states samples counters block_requests events
    losses requests upstream_requests""".split()


def contents(path):
    selects = (f"select '{one}' kind, host, name, ts, dur from {one}" for one in TABLES)
    rows = " union all ".join(selects)
    query = f"""select kind, host, count(distinct name) names, count(*) count, total(dur) dur,
        min(ts) first, max(ts) last from ({rows}) group by 1, 2"""
    return weft("sql", "-d", path, "--format", "csv", query).stdout


@pytest.mark.parametrize("name", ["every-kind", "services"])
def test_each_table_has_what_it_had(name):
    assert contents(SAVED / f"{name}.weft") == (SAVED / f"{name}.csv").read_text()


@pytest.mark.parametrize("name", ["every-kind", "services"])
@pytest.mark.parametrize("view", ["replay", "graph", "info", "dump --perfetto -o out", "why"])
def test_each_view_opens_it(name, view):
    assert "damaged" not in weft(*view.split(), "-d", SAVED / f"{name}.weft").stderr


def test_what_was_planted_is_there():
    held = r"for a lock in main\.reserve, until woken by goroutine .* main\.countStock"
    assert re.search(held, why(*SERVICES, "GET /reserve")[0]["cause"])
    assert sql("select count(*) from requests where name = 'GET'", *SERVICES) == [(5000,)]
    assert sql("select name from upstream_requests", *SERVICES) == [("BLPOP",)]
    assert sql("select count(*) from calls where name = 'py:__main__.count'", *SERVICES) == [(2,)]
    replayed = weft("replay", *SERVICES).stdout
    assert "watch:var (level=201)" in replayed and "step(); /* from watched.c:30 */" in replayed
    kinds = set(re.findall(r"(?:weft|runtime|go):[a-z_-]+", weft("dump", *SERVICES).stdout))
    assert kinds >= {"weft:dropped", "weft:saved", "weft:syscall_hooks", "weft:syscall_sum"}
    assert kinds >= {"runtime:lock-wait", "go:wait"}


def test_its_summaries_agree_with_its_events():
    assert b"WFCK\x06\x00" in (SAVED / "services.weft").read_bytes()
    stored = sql("select calls from functions where name like 'processCommand%'", *SERVICES)
    assert stored == sql("select count(*) from calls where name = 'processCommand'", *SERVICES)
