"""scripts/breadth must notice what it is there to notice."""

import sys
from pathlib import Path

from harness import ROOT, WEFT, need_root, run

# `notices` looks for weft's rings among its own mappings. It looks after its first write, which the
# runner holds back until weft has attached.
TABLE = """
[planted.steady]
run = "sh -c 'echo one; exit 3'"
status = 3

[planted.notices]
run = "sh -c 'echo one; if grep -q memfd:weft /proc/$$/maps; then echo seen; exit 4; fi'"

[broken.fails]
run = "sh -c 'echo one; exit 1'"

[broken.varies]
run = "sh -c 'echo $$'"
"""


def breadth(*words: str, status: int, weft: str = WEFT) -> str:
    need_root()
    Path("table.toml").write_text(TABLE)
    runner = [sys.executable, "-B", ROOT / "tests" / "breadth" / "main.py"]
    return str(run(*runner, "--table=table.toml", "--weft", weft, *words, status=status).stdout)


def test_a_planted_difference_is_reported_in_every_mode() -> None:
    output = breadth("planted", status=1)
    for mode in "default", "all", "attach":
        assert f"notices ({mode}): status is 4, not 0; stdout line 2 is b'seen" in output
    assert output.endswith("\n3 passed, 3 failed\n")


def test_a_workload_that_fails_or_varies_is_no_pass() -> None:
    output = breadth("broken", status=1)
    assert "ERROR fails: untraced, its status is 1" in output
    assert "ERROR varies: untraced, it does not repeat" in output
    assert output.endswith("\n0 passed, 6 failed\n")


def test_a_weft_that_records_nothing_is_no_pass() -> None:
    assert breadth("steady", weft="true", status=1).endswith("\n0 passed, 3 failed\n")


def test_a_build_that_patches_less_keeps_a_smaller_share() -> None:
    fewer = Path("fewer")
    only_large = '[ "$1" != record ] || { shift; set -- record -Z 200 "$@"; }'
    fewer.write_text(f'#!/bin/sh\n{only_large}\nexec "{WEFT}" "$@"\n')
    fewer.chmod(0o755)
    output = breadth("steady", "-m", "default", "--against", WEFT, weft="./fewer", status=0)
    [total] = [line.split() for line in output.splitlines() if line.startswith("total")]
    before, now = int(total[1]), int(total[2])
    assert 0 < now < before
    assert total[3] == f"{now / before:.2%}"
