"""Control flow and calling conventions that break tracers, in every kind of build."""

import signal
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    PROGRAMS,
    build,
    check_expectations,
    check_unchanged,
    counts,
    lost,
    need_tools,
    patches,
    record,
    replay,
    run,
    weft,
)

CASES = sorted(path.name for path in (PROGRAMS / "cases").iterdir())
BUILDS = {
    "pg": ["-pg"],
    "fentry": ["-pg", "-mfentry"],
    "instrument": ["-finstrument-functions"],
    "patchable": ["-fpatchable-function-entry=5"],
    "none": [],
    "static": ["-static"],
}


def check_program(program, *flags):
    """Where the default budget has acted, the calls are checked in a run that keeps them all."""
    traced = check_unchanged([program], *flags)
    if "--overhead" in traced.stderr:
        traced = check_unchanged([program], *EVERY_CALL, *flags)
    check_expectations(traced.stderr)
    assert lost() == 0


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("case", CASES)
def test_case(case, compiler, level, kind):
    check_program(build(f"cases/{case}", level, *BUILDS[kind], compiler=compiler))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("case", CASES)
def test_case_under_a_budget_that_drops_nearly_all(case, level):
    check_unchanged([build(f"cases/{case}", level)], "-P", ".@*", "--overhead", "0.001%")


@pytest.mark.parametrize("case", CASES)
def test_case_without_library_calls(case):
    check_program(build(f"cases/{case}", "-O2"), "--no-libcall")


@pytest.mark.parametrize("case", CASES)
def test_case_with_every_library_patched(case):
    check_program(build(f"cases/{case}", "-O2"), "-P", ".@*")


@pytest.mark.parametrize("case", CASES)
def test_case_with_the_kernels_clock(case):
    check_program(build(f"cases/{case}", "-O2"), "--no-tsc")


@pytest.mark.parametrize("case", CASES)
def test_case_stripped_and_static(case):
    program = build(f"cases/{case}", "-O2", "-static-pie", "-DSTRIPPED")
    Path("symbols").mkdir()
    run("cp", program, "symbols")
    run("strip", program)
    check_expectations(check_unchanged([program], *EVERY_CALL).stderr, "--with-syms", "symbols")


@pytest.mark.parametrize("kind", ["pg", "none"])
@pytest.mark.parametrize(
    "flags",
    [
        "-fno-plt",
        "-Wl,-z,now",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fno-pie -no-pie",
        "-flto",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fno-asynchronous-unwind-tables",
    ],
)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_ways_to_link(compiler, flags, kind):
    linker = ["-fuse-ld=lld"] if (compiler, flags) == ("clang", "-flto") else []
    check_program(
        build("simple.c", "-O2", *flags.split(), *linker, *BUILDS[kind], compiler=compiler)
    )


@pytest.mark.parametrize("flags", ["-static", "-static-pie", "-static -pg"])
def test_static_programs(flags):
    check_unchanged([build("simple.c", "-O2", *flags.split())])
    assert (counts()["branch"], counts()["leaf"]) == (3, 6)


@pytest.mark.parametrize(
    "flags", ["-static-libgcc -static-libstdc++ -s", "-l:libunwind.so.1", "-lunwind"]
)
def test_exceptions_with_other_unwinders(flags):
    program = build("cases/exceptions.cc", "-O2", *flags.split(), compiler="clang")
    traced = check_unchanged([program])
    if "-s" not in flags.split():
        check_expectations(traced.stderr)


@pytest.mark.parametrize("kind", ["pg", "none"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_libunwind_sees_the_real_callers(level, kind):
    check_program(build("cases/backtraces.c", level, *BUILDS[kind], "-DLIBUNWIND", "-lunwind"))


@pytest.mark.parametrize("flags", [[], ["--no-tsc"]])
def test_every_register_is_kept(flags):
    if " avx " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the CPU has no AVX")
    check_program(build("registers.c", "-O2"), "--no-libcall", *flags)


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"], ["-fuse-ld=lld"]])
def test_awkward_prologues_are_moved_or_skipped(flags):
    check_program(build("prologues.c", *flags))
    assert patches()[1] == {
        "walled_short": "it is too short, and has no padding nearby",
        "walled_loop": "a jump leads into its first bytes",
    }


def test_rust_panic():
    need_tools("rustc")
    run("rustc", "-O", PROGRAMS / "panics.rs", "-o", "panics")
    check_program("./panics")


def test_lua_jumps():
    need_tools("lua5.4")
    traced = check_unchanged(["lua5.4", "-e", 'print(pcall(error, "x"))'])
    assert traced.stdout == "false\tx\n"
    assert counts()["lua_error"] == 1


def test_go_is_patched_only_on_request():
    need_tools("go")
    run("go", "build", "-o", "stacks", PROGRAMS / "stacks.go")
    assert "by default Go has stacks and waits" in check_unchanged(["./stacks"]).stderr
    assert "Go is" not in check_unchanged(["./stacks"], "-P", ".").stderr


def test_recursion_past_the_limit_is_counted():
    record("--max-stack", 100, "--no-libcall", build("endings.c", "-pg"), "deep")
    assert (counts()["recurse"], lost()) == (99, 5000 - 99)
    assert replay()[-2][2:] == (1, "last_words();")
    assert "lost 4901 calls (deeper than --max-stack)" in weft("report").stderr


def test_stack_overflow():
    record("--no-libcall", build("endings.c", "-pg"), "overflow", status=-signal.SIGSEGV)
    assert counts()["recurse"] == 1023
    assert lost() > 100_000
