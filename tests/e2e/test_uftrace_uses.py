"""Every option of uftrace's manual, against the outputs that scripts/compare-uftrace has pinned."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from harness import ROOT, WEFT, build, masked, need_root, record, weft
from releases import IS_DEBIAN_12

sys.path.append(str(ROOT / "tests" / "oracle"))
import uses  # noqa: E402

PARTS = 4


def bare(text, command):
    """A time that happens to be 0 is a blank. The pinned sizes are those of Debian 12's gcc."""
    if not IS_DEBIAN_12 and re.search("size|--symbols|-f all", command):
        text = re.sub(r"0x\w+|\d+", "N", text)
    return re.sub(r"TIME +", "", text)


@pytest.mark.parametrize("part", range(PARTS))
def test_each_use_prints_what_was_pinned(part):
    need_root()
    uses.build(Path.cwd())
    expected = uses.read_expected()
    for number, use in list(enumerate(uses.read_uses()))[part::PARTS]:
        if not use.needs_guest:
            place = uses.prepare(Path.cwd(), Path(str(number)).resolve())
            shown = uses.without_times(uses.run(use.command, WEFT, place, [], False))
            ours, pinned = (bare(text, use.command) for text in (shown, expected[use.command]))
            assert (use.command, ours) == (use.command, pinned)


def test_the_manual_gives_a_reason_for_each_difference():
    rows = re.findall(r"(?m)^\| (.*?) \|", (ROOT / "docs" / "from-uftrace.md").read_text())
    assert {use.topic for use in uses.read_uses()} - {None} <= set(rows)


def test_one_file_of_options_serves_every_command():
    Path("options").write_text(
        "-F twig -A leaf@arg1 -P . -U slow -b 1M -g -v --no-merge --column-view -s call --avg-self "
        "--diff-policy=full --sample-time=1us --no-event --port=1 --run-cmd=true -W var:none"
    )
    record("--opt-file", "options", build("tree.c"))
    for command, own in [
        ("replay", "--no-merge --column-view"),
        ("report", "-s call --avg-self"),
        ("graph", ""),
        ("dump", ""),
    ]:
        alone = weft(command, "-F", "twig", *shlex.split(own)).stdout
        assert "leaf" in alone and weft(command, "--opt-file", "options").stdout == alone
    assert weft("info", "--opt-file", "options").stdout == weft("info").stdout


def test_a_word_after_the_command_is_a_recording_or_an_ignored_program():
    program = build("tree.c")
    record("-d", "twigs", "-F", "twig", program)
    record(program)
    for command in "replay", "report", "graph", "dump", "info":
        whole, twigs = weft(command).stdout, weft(command, "-d", "twigs").stdout
        assert masked(whole) != masked(twigs) and weft(command, "twigs").stdout == twigs
        if command != "graph":
            assert (weft(command, program, "x").stdout, weft(command, "ls").stderr) == (whole, "")
    assert weft("replay", "twigs", "-D", 1).stdout == weft("replay", "-d", "twigs", "-D", 1).stdout
    assert "ignoring 'twgis'" in weft("replay", "twgis").stderr
    assert "such as -D" in weft("replay", program, "-D", 1).stderr
