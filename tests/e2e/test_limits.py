"""Input past each limit of docs/limits.md is refused, with little memory and time."""

import sqlite3
from pathlib import Path

import pytest
from harness import WEFT, build, one_line_error, record, run

CAPPED = ["prlimit", f"--as={400 << 20}", "--cpu=5", WEFT]
DEEP = "(" * 30000 + "1" + ")" * 30000

CASES = {
    "options": (["report", "--opt-file", "/dev/zero"], "larger than 16 MB"),
    "configuration": (["collect", "/dev/zero", "--", "true"], "larger than 16 MB"),
    "token": (["recv", "--port", 0, "--token-file", "/dev/zero"], "larger than 16 MB"),
    "nested TOML": (["collect", "deep.toml", "--", "true"], "nested"),
    "recording": (["report", "-d", "/dev/zero"], "not a weft recording"),
    "nested pattern": (["report", "-F", DEEP], "nest 64 deep"),
    "repeated pattern": (["report", "-F", "((a{200}){1,200}){200}"], "multiply to 1024"),
    "nested expression": (["top", "-d", "weft.data", "-e", f"func:leaf/{DEEP}/"], "deep"),
    "nested filter": (["trace", "-e", "read", "--filter", DEEP, "true"], "deep"),
    "long filter": (["trace", "-e", "read", "--filter", "||".join(["fd==1"] * 65), "true"], "64"),
    "nested log filter": (["record", "--log-filter", "info/(((((a)))))", "true"], "4 deep"),
    "long query": (["sql", "select 1" + "+1" * 30000], "too large"),
    "depth": (["record", "--max-stack", 65536, "true"], "from 1 to 65535"),
    "kernel depth": (["record", "-K", 51, "true"], "from 1 to 50"),
    "ring": (["trace", "-m", "2G", "true"], "at most 1G"),
    "argument": (["record", "-A", "main@arg101", "true"], "arg101"),
    "kept files": (["record", "--rotate", "1M", "--keep", 1001, "true"], "from 1 to 1000"),
    "explained calls": (["why", "--slowest", 10001, "main"], "from 1 to 10000"),
    "hosts": (["merge", *["weft.data"] * 201, "-o", "out"], "from 2 to 200"),
}
# Later versions grow their parser's stack, and answer it.
if sqlite3.sqlite_version_info < (3, 46):
    CASES["nested query"] = ["sql", f"select {DEEP}"], "overflow"


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(case):
    words, phrase = CASES[case]
    record(build("tree.c", "-pg"))
    Path("deep.toml").write_text("a = " + "[" * 100000)
    one_line_error(run(*CAPPED, *words, status=None), phrase)


def test_input_at_a_limit_is_taken():
    record("--max-stack", 65535, build("tree.c", "-pg"))
    assert "leaf" in run(*CAPPED, "report", "-F", "(" * 64 + "le.{1,1024}" + ")" * 64).stdout
    run(*CAPPED, "merge", *["weft.data"] * 200, "-o", "all")
    query = "select count(distinct host), count(*) from calls where name = 'leaf'"
    assert run(*CAPPED, "sql", "-d", "all", query).stdout.split()[-2:] == ["200", "2200"]
