"""Checks the models in tests/litmus with herd7. Emulation keeps the host's stronger memory order.

A model ends with its fault, which no execution may have. Models in C are checked under RC11, and
those in assembly under Arm's own model. Each ordering in a model is then weakened in turn, and that
twin must have the fault or a data race. Comments in a model say:

    PATH has: TEXT       the code that the model stands for, which must still be there
    twin: OLD => NEW     one more twin
    needless: TEXT       an ordering that the code has and this fault does not need
"""

import re
from pathlib import Path

import pytest
from harness import ROOT, TOOLS, run

MODELS = sorted((ROOT / "tests" / "litmus").glob("*.litmus"))
WEAKER = {
    r"memory_order_(acquire|release|seq_cst)": "memory_order_relaxed",
    r"LDAR": "LDR",
    r"STLR": "STR",
    r"SWPAL": "SWP",
    r"CASA": "CAS",
    r"DMB \w+": "NOP",
}


def twins_of(code, notes):
    needless = tuple(re.findall(r"needless: (.*) \*\)", notes))
    for strong, weak in WEAKER.items():
        for found in re.finditer(strong, code):
            if not code.startswith(needless, found.start()):
                yield code[: found.start()] + weak + code[found.end() :]
    for old, new in re.findall(r"twin: (.*) => (.*) \*\)", notes):
        assert code.count(old) == 1
        yield code.replace(old, new)


def have_faults(codes):
    paths = [Path(f"{i}.litmus") for i in range(len(codes))]
    for path, code in zip(paths, codes):
        path.write_text(code.replace("\n", f"-{path.stem}\n", 1))
    model = "rc11.cat" if codes[0].startswith("C ") else "aarch64.cat"
    result = run(TOOLS / "herd", "-model", model, *paths, timeout=600)
    counts = re.findall(r"Positive: (\d+) Negative: (\d+)\n(Flag \*undef\*)?", result.stdout)
    assert len(counts) == len(codes), result.stderr
    assert all(int(sound) for _, sound, _ in counts)
    return [int(faulty) > 0 or bool(race) for faulty, _, race in counts]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_protocol_is_sound_and_needs_each_of_its_orderings(path):
    notes = path.read_text()
    code = re.sub(r"^\(\*.*\n", "", notes, flags=re.MULTILINE)
    twins = list(twins_of(code, notes))
    is_faulty, *twins_are_faulty = have_faults([code, *twins])
    assert twins and not is_faulty
    assert [twin for twin, fails in zip(twins, twins_are_faulty) if not fails] == []
    for source, text in re.findall(r"(\S+) has: (.*?) +\*\)", notes):
        assert text in (ROOT / source).read_text(), source
