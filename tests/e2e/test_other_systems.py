"""Programs on another libc, and under a rule against new executable memory."""

import pytest
from attach_harness import attach, code_of, run_round, start_ready, stop
from harness import EVERY_CALL, WEFT, build, check_unchanged, counts, info, need_tools, run

MARKS = {
    "in_thread": 3,
    "in_fork": 1,
    "in_vfork": 1,
    "in_handler": 1,
    "after_spawn": 1,
    "after_exec": 1,
}


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-O2 -static"])
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_threads_children_and_programs_are_followed(compiler, flags):
    need_tools(compiler)
    check_unchanged([build("libc_neutral.c", *flags.split(), compiler=compiler)], *EVERY_CALL)
    assert {name: counts()[name] for name in MARKS} == MARKS
    assert info()["number of tasks"] == "7"


def test_musl_with_no_symbols_at_all():
    need_tools("musl-gcc")
    program = build("libc_neutral.c", "-O2", "-static", compiler="musl-gcc")
    run("sh", "-c", f"mkdir names; cp {program} names; strip {program}")
    check_unchanged([program], "--with-syms", "names")
    assert {name: counts()[name] for name in MARKS} == MARKS
    check_unchanged([program])
    assert info()["number of tasks"] == "7"


def test_musl_loads_a_library_and_is_patched_itself(tmp_path):
    need_tools("musl-gcc")
    (tmp_path / "plugged.c").write_text("int plugged(int x) { return x + 41; }\n")
    run("musl-gcc", "-shared", "-fPIC", tmp_path / "plugged.c", "-o", "plugged.so")
    program = build("libc_neutral.c", "-O2", compiler="musl-gcc")
    assert check_unchanged([program, "./plugged.so"], "-P", ".@*").stdout == "42\n"
    assert (counts()["plugged"], counts()["pthread_create"]) == (1, 3)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -static"])
def test_attach_to_musl(start, flags):
    need_tools("musl-gcc")
    process = start_ready(start, build("busy.c", *flags.split(), compiler="musl-gcc"), 3, 100)
    before = code_of(process.pid)
    recorder = attach(start, process.pid)
    run_round(process)
    run_round(process)
    stop(recorder)
    assert counts()["leaf"] == 600 and code_of(process.pid) == before


@pytest.fixture
def restricted():
    wrapper = build("no_write_execute.c")
    if run(wrapper, "true", status=None).returncode == 77:
        pytest.skip("this kernel has no PR_SET_MDWE")
    return wrapper


def test_a_program_under_mdwe(restricted):
    check_unchanged([restricted, build("libc_neutral.c", "-O2")], "-P", ".@*")
    assert {name: counts()[name] for name in MARKS} == MARKS


def test_preloading_under_mdwe(restricted):
    denied = [restricted, build("sandbox.c"), "ptrace"]
    run(*denied, WEFT, "record", "--no-event", build("libc_neutral.c", "-O2"))
    assert counts()["in_thread"] == MARKS["in_thread"]


def test_attach_under_mdwe(start, restricted):
    process = start_ready(start, restricted, build("busy.c", "-O2"), 2, 100)
    before = code_of(process.pid)
    recorder = attach(start, process.pid)
    run_round(process)
    stop(recorder)
    assert counts()["leaf"] == 200 and code_of(process.pid) == before
