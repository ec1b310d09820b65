"""The shape of the source tree."""

import re

from harness import ROOT, weft

LAYERS = """cli view export import remote session source pipeline query store select decode symbol
    kernel event base""".split()


def test_a_folder_includes_only_from_folders_below_it():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(LAYERS)
    for path in (ROOT / "src").rglob("*.[ch]"):
        above = LAYERS[: LAYERS.index(path.relative_to(ROOT / "src").parts[0])]
        included = re.findall(r'#include "(\w+)/', path.read_text())
        assert not set(included) & set(above), path


def test_the_manual_lists_every_option():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for command in re.findall(r"^  ([\w-]+) ", weft("--help").stdout, re.MULTILINE):
        for option in re.findall(r"--[a-z-]+", weft(command, "--help").stdout):
            assert option in manual


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]


def test_the_manuals_links_and_paths_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        text = page.read_text()
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors_of(target), (page, anchor)
        for path in re.findall(r"`((?:src|bpf|tests|bench|runtime|scripts)/[a-z_/.-]*)`", text):
            assert (ROOT / path).exists(), (page, path)
