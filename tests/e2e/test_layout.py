"""The shape of the source tree."""

import re

from harness import ROOT, weft

LAYERS = """cli view export import remote capture source store select decode symbol kernel event
    base""".split()


def test_a_folder_includes_only_from_folders_below_it():
    assert {path.name for path in (ROOT / "src").iterdir()} == set(LAYERS)
    for path in (ROOT / "src").rglob("*.[ch]"):
        above = LAYERS[: LAYERS.index(path.relative_to(ROOT / "src").parts[0])]
        included = re.findall(r'#include "(\w+)/', path.read_text())
        assert not set(included) & set(above), path


def test_the_manual_lists_every_option():
    manual = "".join(path.read_text() for path in (ROOT / "docs").iterdir())
    for command in re.findall(r"^  ([\w-]+) ", weft("--help").stdout, re.MULTILINE):
        for option in re.findall(r"--[a-z-]+", weft(command, "--help").stdout):
            assert option in manual
