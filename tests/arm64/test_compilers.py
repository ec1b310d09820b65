"""The other tests rely on these to make arm64 programs, which in the guest the host does."""

from pathlib import Path

import pytest
from harness import build, run

GREETS = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
THROWS = """#include <iostream>
int main() { try { throw 7; } catch (int n) { std::cout << n; } }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_compiler_makes_programs_that_run_here(compiler, flags):
    Path("greets.c").write_text(GREETS)
    Path("throws.cc").write_text(THROWS)
    assert run(build(Path.cwd() / "greets.c", *flags, compiler=compiler)).stdout == "hello\n"
    assert run(build(Path.cwd() / "throws.cc", *flags, compiler=compiler)).stdout == "7"


@pytest.mark.short
def test_a_tool_gives_back_its_files_its_output_and_its_status():
    run("gcc", "-xc", "-", "-o", "greets", input=GREETS)
    assert " T main\n" in run("nm", "greets").stdout
    run("strip", "greets")
    assert b"\0call_weak_fn\0" not in Path("greets").read_bytes()
    assert "absent.c" in run("gcc", "absent.c", status=1).stderr


def test_go_makes_programs_that_run_here():
    Path("greets.go").write_text('package main\nfunc main() { println("hello") }\n')
    run("go", "build", "greets.go", timeout=600)
    assert run("./greets").stderr == "hello\n"
