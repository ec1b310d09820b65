"""A name means all the code that a programmer would call by it, and a miss says why."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    build,
    counts,
    info,
    need_root,
    need_tools,
    record,
    replay,
    run,
    weft,
)

# The calls of each, and the name that a recording of everything shows.
CALLS = {"scale": 1002, "twin": 3, "__also": 193, "chosen": 3}
SHOWN = {"__also": "original", "chosen": "fast_way"}
LOADER = "/lib64/ld-linux-x86-64.so.2"


def many_names(*flags):
    build("many_names.c", "-O3", "-c", "-DSECOND", name="second.o")
    program = build("many_names.c", "-O3", Path("second.o").resolve(), *flags)
    symbols = run("nm", program).stdout
    assert "scale.constprop" in symbols and "guarded.part" in symbols
    return program


def libc():
    return Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()


def calls_in_replay(*words):
    return Counter(line.text.partition("(")[0] for line in replay(*words) if "(" in line.text)


def events(*words):
    return Counter(re.findall(r"(?:func|uprobe):([\w.]+)", weft("trace", "-o", "-", *words).stdout))


@pytest.mark.parametrize("name", CALLS)
def test_every_option_finds_all_the_code_of_a_name(name):
    program, shown = many_names(), SHOWN.get(name, name)
    assert record("--no-libcall", "-P", name, program).stderr == ""
    assert counts() == {name: CALLS[name]}
    for flags in ["-F", name], ["-T", f"{name}@filter"]:
        record("--no-libcall", *flags, program)
        assert counts() == {shown: CALLS[name]}
    assert events("-e", f"func:{name}", program) == {name: CALLS[name]}


@pytest.mark.parametrize("name", CALLS)
def test_every_view_finds_all_the_code_of_a_name(name):
    program, shown = many_names(), SHOWN.get(name, name)
    record(program)
    program.unlink()
    assert calls_in_replay("-F", name) == counts("-F", name) == {shown: CALLS[name]}
    assert shown not in counts("-N", name)
    assert f"({CALLS[name]}) {shown}\n" in weft("graph", name).stdout
    assert shown in weft("why", name).stdout
    assert events("-i", "weft.data", "-e", f"func:{name}") == {shown: CALLS[name]}


@pytest.mark.parametrize("name", CALLS)
def test_a_uprobe_goes_on_all_the_code_of_a_name(name):
    need_root()
    program = many_names()
    assert events("-e", f'uprobe:{name}@"{program}"', program) == {name: CALLS[name]}


@pytest.mark.parametrize("flags", [["-no-pie", "-fno-pie"], ["-static"], ["-fuse-ld=lld"]])
def test_the_loaders_choice_is_found_however_it_is_linked(flags):
    record("--no-libcall", "-P", "chosen", many_names(*flags))
    assert counts() == {"chosen": 3}


def test_a_piece_of_a_function_is_not_a_second_call():
    program = many_names()
    record("-P", "guarded", program)
    assert counts() == {"guarded": 2, "guarded.part.0": 3}
    assert events("-e", "func:guarded", program).total() == 4


def test_a_thunk_is_not_a_second_call():
    Path("thunk.cc").write_text(
        """struct A { virtual void a() {} };
           struct B { virtual int b() = 0; };
           struct C : A, B { __attribute__((noipa)) int b() override { return ++n * 12345; }
                             int n; };
           C c;
           B *volatile base = &c;
           int main() { for (int i = 0; i < 1000; i++) base->b(); }"""
    )
    record("-P", "C::b", build(Path("thunk.cc").resolve(), "-O1"))
    assert counts() == {"C::b": 1000}


def test_a_regex_that_hides_ignores_aliases():
    record("-N", "^__a", "-U", "^__a", many_names())
    assert counts()["original"] == CALLS["__also"]


@pytest.mark.parametrize("flags, first", [(["-g"], r"[4?], 7"), ([], r"\?, \?")])
def test_a_clones_arguments_are_right_or_absent(flags, first):
    record("-F", "scale", "-A", "scale@arg1,arg2", many_names(*flags))
    calls = [line.text for line in replay()]
    assert re.fullmatch(rf"scale\({first}\);", calls[0]) and calls[-2] == "scale(1, 5);"


def test_libcs_versions_and_choices():
    need_root()
    Path("uses.c").write_text(
        """#define _GNU_SOURCE
           #include <pthread.h>
           #include <string.h>
           pthread_cond_t c;
           char a[8], *volatile b;
           int main(void) {
               for (int i = 0; i < 300; i++)
                   pthread_cond_init(&c, 0), b = memrchr(a, 1, 5);
           }"""
    )
    program = build(Path("uses.c").resolve(), "-fno-builtin")
    for name in "pthread_cond_init", "memrchr":
        assert events("-e", f'uprobe:{name}@"{libc()}"', program) == {name: 300}
        assert events("-e", f"func:{name}", program) == {name: 300}
        record("--no-libcall", "-P", f"{name}@libc", program)
        assert counts() == {name: 300}


def test_an_offset_into_one_of_two_functions_is_refused():
    need_root()
    program = many_names()
    told = weft("trace", "-e", f'uprobe:twin+6@"{program}"', program, status=2).stderr
    assert "several functions have that name" in told


@pytest.mark.parametrize(
    "name, reason",
    [
        ("orignal", " original"),
        ("vanished", "the compiler inlined it everywhere in many_names"),
    ],
)
def test_a_miss_says_why(name, reason):
    need_root()
    program = many_names("-g")
    for flags in ["-P", name], ["-F", name], ["-A", f"{name}@arg1"], ["-E", f"func:{name}"]:
        assert reason in record(*flags, program).stderr, flags
    assert reason in weft("trace", "-e", f'uprobe:{name}@"{program}"', program, status=2).stderr
    record(program)
    views = [["replay", "-F", name], ["graph", name], ["why", name], ["top", "-e", f"func:{name}"]]
    for view in views:
        assert reason in weft(*view, "-d", "weft.data", status=None).stderr, view


@pytest.mark.parametrize(
    "pattern, reason",
    [
        ("bypassed", "the compiler inlined it in many_names, where it makes no call"),
        ("guarded", "some uses of guarded cannot be seen (the compiler inlined it"),
        ("gettimeofday@libc", "the loader may choose the kernel's vDSO"),
        ("qsort", "libc.so.6 has it; to trace it there, give -P 'qsort@libc.so.6'"),
        ("qsort@libnone", "no module named libnone was loaded"),
        ("_start", "many_names has it, but not as a function that weft can trace"),
    ],
)
def test_a_patch_that_misses_calls_says_why(pattern, reason):
    assert reason in record("-P", pattern, many_names("-g")).stderr


def test_cxx_names_as_they_are_typed():
    Path("typed.cc").write_text(
        """namespace shop {
           template <class T> struct Cart {
               int operator+(int) { return 0; }
               int operator++() { return 0; }
               int operator*() { return 0; }
               explicit operator bool() { return true; }
               void add(int) {}
               void add(const char *) {}
           };
           }
           int main() {
               shop::Cart<int> a;
               shop::Cart<long> b;
               a + 1, ++a, *a, bool(a), a.add(1), a.add(""), b.add(1);
           }"""
    )
    program = build(Path("typed.cc").resolve())
    wanted = {
        "shop::Cart::add": 3,
        "shop::Cart<int>::add": 2,
        "shop::Cart<int>::add(char const*)": 1,
        "shop::Cart::operator+": 1,
        "shop::Cart::operator*": 1,
        "shop::Cart::operator bool": 1,
    }
    for name, count in wanted.items():
        record("-P", name, program)
        assert counts().total() == count, name
    assert "the nearest is shop::Cart::add" in record("-P", "add", program).stderr


def test_rust_names_read_alike_in_both_manglings():
    need_tools("rustc")
    found = []
    for flags in [], ["-Csymbol-mangling-version=v0"]:
        run("rustc", *flags, "--crate-name", "r", PROGRAMS / "generics.rs", "-o", "generics")
        record("-F", "r::pick", "./generics")
        found.append({name: n for name, n in counts().items() if "r::" in name})
    wanted = {
        "r::pick": 3,
        "r::pick::{{closure}}": 3,
        "<r::Holder as r::Show>::show": 2,
        "r::Holder::size": 2,
        "<u8 as r::Show>::show": 1,
    }
    assert found == [wanted, wanted]


@pytest.mark.parametrize("flags", [[], ["-no-pie"]])
def test_a_program_that_the_loader_runs_is_itself(flags):
    program = build("simple.c", *flags)
    record(program)
    direct = counts()
    record(LOADER, "--library-path", ".", program)
    assert counts() == direct and info()["exe image"] == str(program)


def test_a_program_that_musls_loader_runs_is_itself():
    need_tools("musl-gcc")
    program = build("simple.c", compiler="musl-gcc")
    record(program)
    direct = counts()
    record("/lib/ld-musl-x86_64.so.1", program)
    assert counts() == direct and direct["main"] == 1


def test_a_function_with_no_return_to_patch_ends_in_its_callers_library():
    """glibc's memcpy ends in instructions that must not move, and libsqlite3 calls it."""
    need_root()
    need_tools("sqlite3")
    command = ["sqlite3", ":memory:", "select hex(printf('%d-%s', 1, 'a'))"]
    probed = events("-e", f'uprobe:memcpy@"{libc()}"', *command)
    assert events("-e", "func:memcpy", *command) == probed and probed["memcpy"] > 100
    assert record("-P", "memcpy@libc", *command).stderr == ""


def test_values_in_uftraces_recording_follow_its_own_names():
    """uftrace takes no values of a clone, and its data has no marks to tell that by."""
    need_tools("uftrace")
    run("uftrace", "record", "--no-event", "--no-libcall", "-A", "scale@arg2", many_names("-pg"))
    calls = [line.text for line in replay("-d", "uftrace.data", "-F", "scale")]
    assert calls == ["scale();"] * 1000 + ["scale(5);", "scale(6);"]
