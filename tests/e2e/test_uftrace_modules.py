"""A uftrace.data in which several modules share a base name."""

import re
from pathlib import Path

import pytest
from harness import WEFT, need_tools, run, weft

LIBRARY = "int {0}_inner(int n) {{ return n + 1; }} int {0}(int n) {{ return {0}_inner(n); }}"
LINKED = "int one(int), two(int); int main(void) { one(1), two(2); }"
OPENED = """#include <dlfcn.h>
#define CALL(name, n) ((int (*)(int))dlsym(dlopen(words[n], RTLD_NOW), name))(n)
int main(int count, char **words) { CALL("one", 1), CALL("two", 2); }"""
CALLS = ["one(1)", "one_inner(1)", "two(2)", "two_inner(2)"]


def compile_into(path, source, *flags):
    Path(path).parent.mkdir(exist_ok=True)
    run("gcc", "-pg", "-g", "-xc", "-", "-xnone", "-o", path, *flags, input=source)
    return Path(path).resolve()


def record_libraries(source, *flags):
    need_tools("uftrace")
    libraries = [
        compile_into(f"{name}/libsame.so", LIBRARY.format(name), "-shared", "-fPIC", *flags)
        for name in ("one", "two")
    ]
    program = compile_into("./program", source, *libraries * (source == LINKED))
    run("uftrace", "record", "--no-event", "--no-libcall", "-a", program, *libraries)


def calls_in(text):
    return [call for call in re.findall(r"\w+\([^)]*\)", text) if not call.startswith("main")]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_each_library_has_its_own_names_and_arguments(build_id):
    record_libraries(LINKED, f"-Wl,--build-id={build_id}")
    said = weft("replay", "-f", "none")
    assert calls_in(said.stdout) == CALLS and said.stderr == ""


def called():
    return re.findall(r"(\w+)\(", weft("replay", "-f", "none").stdout)


def test_libraries_that_are_opened():
    record_libraries(OPENED)
    # Some versions of uftrace make no note of the second.
    noted = Path("uftrace.data/task.txt").read_text().count("DLOP")
    assert noted and called() == ["main", "one", "one_inner", "two", "two_inner"][: 1 + 2 * noted]


@pytest.mark.parametrize("gone, kept", [("one", "two"), ("two", "one")])
def test_a_library_whose_symbols_are_gone_borrows_none(gone, kept):
    record_libraries(LINKED, "-Wl,--build-id=none")
    for path in Path("uftrace.data").glob("libsame.so*.sym"):
        if f"/{gone}/libsame.so" in path.read_text():
            path.unlink()
    assert called() == ["main", kept, f"{kept}_inner"]
    assert re.search(f"has no symbols for .*/{gone}/libsame.so", weft("replay").stderr)


def test_a_program_that_execs_its_namesake():
    need_tools("uftrace")
    second = compile_into("b/app", "int n; void two(void) { n++; } int main(void) { two(); }")
    source = 'int execv(); void one(void) {} int main(int n, char **v) { one(); execv(v[1], v); }'
    run("uftrace", "record", "--no-event", "--no-libcall", compile_into("a/app", source), second)
    ours, theirs = (run(tool, "replay", "-f", "none").stdout for tool in (WEFT, "uftrace"))
    assert calls_in(ours) == calls_in(theirs) == ["one()", "two()"]
