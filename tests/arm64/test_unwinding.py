"""Stacks on arm64, against the calls that the programs are known to make."""

from pathlib import Path

import pytest
from collect_harness import folded, share
from harness import build, need_root, weft
from test_heap import by_site, leaks, stack_of
from test_profile import SQL
from trace_harness import parse, tracer
from why_harness import sql

SIGNS = "-mbranch-protection=standard"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
BUILDS = [
    pytest.param("gcc", f"-O2 {SIGNS} -fomit-frame-pointer", marks=pytest.mark.short),
    ("gcc", "-O0"),
    ("gcc", "-O2 -static -mbranch-protection=pac-ret+leaf+b-key"),
    ("gcc", f"-O2 {SIGNS} {NO_TABLES}"),
    ("clang", "-O2 -fomit-frame-pointer"),
    ("clang", f"-O2 {SIGNS}"),
]
CALLERS = {
    "outer": [],
    "large": ["outer"],
    "leaf": ["large", "outer"],
    "variable": ["outer"],
    "roomy_leaf": ["variable", "outer"],
    "library": ["outer"],
    "strlen@plt": ["library", "outer"],
}
IN_LIBRARY = ["library", "outer"]
LEAF = """volatile long sink;
__attribute__((noinline)) void leaf(void) { for (long i = 0; i < 30000000; i++) sink++; }
__attribute__((noinline)) void middle(void) { leaf(); sink++; }
int main(void) { middle(); return 0; }
"""
CHATTY = """volatile long sink;
__attribute__((noinline)) void tiny(void) { for (int i = 0; i < 300; i++) sink++; }
__attribute__((noinline)) void chatty(void) { for (int i = 0; i < 200000; i++) tiny(); sink++; }
int main(void) { chatty(); return 0; }
"""
SCALABLE = """#include <arm_sve.h>
#include <unistd.h>
__attribute__((noinline)) svint32_t scalable(svint32_t a) { getppid(); return a; }
int main(void) { return svaddv(svptrue_b32(), scalable(svdup_s32(0))); }
"""


@pytest.fixture(autouse=True)
def root():
    need_root()


def stacks_at_getppid(program, way="dwarf,32768"):
    said = weft(*tracer()[1:], "-o", "out.txt", "-e", "getppid", "--call-graph", way, program)
    return [line.stack for line in parse(Path("out.txt").read_text()) if line.stack], said.stdout


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_a_stack_is_whole_at_every_instruction(compiler, flags):
    program = build("aarch64/stepped.c", "-fno-builtin", *flags.split(), compiler=compiler)
    stacks, count = stacks_at_getppid(program)
    assert len(stacks) == int(count)
    for stack in stacks:
        assert stack[1:3] == ["handler", "__kernel_rt_sigreturn"] and stack[-1] == "_start", stack
        inner, *callers = stack[3 : stack.index("main")]
        known = callers if inner in CALLERS else callers[-2:]
        assert known == CALLERS.get(inner, IN_LIBRARY), stack
    assert {stack[3] for stack in stacks} >= {*CALLERS, "__kernel_clock_getres"}


def test_a_frame_of_scalable_vectors():
    Path("scalable.c").write_text(SCALABLE)
    program = build(Path.cwd() / "scalable.c", "-O2", "-march=armv8-a+sve", "-fomit-frame-pointer")
    (stack,), _ = stacks_at_getppid(program)
    assert stack[:3] == ["getppid", "scalable", "main"] and stack[-1] == "_start"


@pytest.mark.parametrize("way", ["dwarf", "fp"])
@pytest.mark.parametrize("flags", ["-O2", f"-O2 {SIGNS}"])
def test_a_profile_has_the_callers_of_leaves(flags, way):
    Path("leaf.c").write_text(LEAF)
    weft("profile", "--call-graph", way, build(Path.cwd() / "leaf.c", *flags.split()))
    stacks = folded()
    assert share(stacks, "_start", "main", "middle", "leaf") == share(stacks, "leaf") > 0.5


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_planted_leaks_have_their_stacks(compiler, flags):
    rows = leaks(build("aarch64/leaks.c", *flags.split(), compiler=compiler))
    planted = ["leak_plainly", "leak_in_large_frame", "leak_in_variable_frame", "leak_in_handler"]
    assert by_site(rows) == {name: (101 + i, 1) for i, name in enumerate(planted)}
    for name in planted:
        stack = stack_of(rows, name)
        assert stack[stack.index("middle") :][:2] == ("middle", "main") and stack[-1] == "_start"


def test_a_sample_in_a_traced_program_is_wefts_own_or_has_a_whole_stack():
    Path("chatty.c").write_text(CHATTY)
    weft("record", "-P", ".", build(Path.cwd() / "chatty.c", "-O2", SIGNS))
    stacks = [stack.split(" < ") for (stack,) in sql("select stack from samples")]
    inside = [stack for stack in stacks if "tiny" in stack or "chatty" in stack]
    assert inside and ["[weft]"] in stacks
    for stack in inside:
        assert stack[stack.index("chatty") + 1] == "main" and stack[-1] == "_start", stack
    assert not [stack for stack in stacks if "weft" in stack[0] and stack != ["[weft]"]]


def test_debians_sqlite_unwinds_to_its_entry_point():
    weft("profile", "-F", 200, "/usr/bin/sqlite3", ":memory:", SQL.replace("400000", "60000"))
    stacks = [(frames, count) for frames, count in folded() if "sqlite3_step" in frames]
    assert sum(count for _, count in stacks) > 10 and share(stacks, "__libc_start_main") > 0.97
