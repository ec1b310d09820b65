"""Values are right or `?`, wherever a compiler puts them. The programs plant them."""

import random
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, WEFT, build, need_tools, record, run
from releases import IS_DEBIAN_12

CLANGS = ["clang-14", "clang-19"] if IS_DEBIAN_12 else ["clang"]
STRUCTS = """struct one { int a; }; struct odd { char a[3]; }; struct pair { long a, b; };
struct mixed { double a; long b; }; struct big { long a, b, c; }; struct real { float a; };
volatile double sink; volatile int zero;
struct pair both = { 1, 2 };
"""
# Each type has how a caller gives it N, how the callee uses P, and how weft shows it.
TYPES = {
    "int": ("N + zero", "P", "N"),
    "short": ("N + zero", "P", "N"),
    "long": ("N + zero", "P", "N"),
    "const long": ("N", "P", "N"),
    "unsigned": ("N + zero", "0", "N"),
    "double": ("N + zero", "P", "N.000000"),
    "float": ("N + zero", "P", "N.000000"),
    "long double": ("N + zero", "P", "N.000000"),
    "char *": ('"N" + zero', "*P", '"N"'),
    "struct pair *": ("&both + zero", "P->a + P->b", "&both"),
    **{
        f"struct {name}": (f"(struct {name}){{ zero }}", f"P.{member}", f"{name}{{...}}")
        for name, member in zip("one odd pair mixed big real".split(), "a a[0] b b c a".split())
    },
}
RESULTS = ["int", "long", "double", "float", "struct one", "struct pair", "struct big"]


def plant(marks, seed=1, count=40):
    """Writes functions of random types, and returns the values of each: arguments, then result."""
    draw, text, calls, planted = random.Random(seed), STRUCTS, "", {}
    for number in range(count):
        result, types = draw.choice(RESULTS), draw.choices(list(TYPES), k=draw.randint(1, 9))
        kinds = [*types, result]
        given, shown = (
            [TYPES[kind][part].replace("N", str(100 + i)) for i, kind in enumerate(kinds)]
            for part in (0, 2)
        )
        parameters = ", ".join(f"{kind} p{i}" for i, kind in enumerate(types))
        uses = "".join(f"sink = {TYPES[t][1].replace('P', f'p{i}')};" for i, t in enumerate(types))
        text += f"{marks} __attribute__((noinline)) {result} f{number}({parameters})\n"
        text += f"{{ {uses} return {given[-1]}; }}\n"
        keeps = "sink = " if "struct" not in result and draw.random() < 0.7 else ""
        calls += f"{keeps}f{number}({', '.join(given[:-1])});\n"
        planted[f"f{number}"] = shown
    Path("planted.c").write_text(f"{text}int main(void) {{ {calls} }}")
    return planted


def values(pattern):
    """Returns the name and the values of each call."""
    text = run(WEFT, "replay", "-f", "none", "-F", pattern, "-D", 1).stdout
    calls = re.findall(r"(?m)^(?:__regcall3__)?([\w:]+)[^(]*\((.*)\)(?: = (.*))?;", text)
    return [(name, [*given.split(", "), *[result] * bool(result)]) for name, given, result in calls]


def share_shown(planted, pattern):
    """Checks that no value is wrong. Returns the share that is not `?`, leaving structs out."""
    calls, known = values(pattern), []
    assert {name for name, _ in calls} == set(planted)
    for name, found in calls:
        for ours, true in zip(found, planted[name], strict=True):
            assert ours in (true, "?"), (name, found, planted[name])
            known += [ours == true] * ("{" not in true)
    return sum(known) / len(known)


def share_for(compiler, flags, marks, **options):
    need_tools(compiler)
    planted = plant(marks, **options)
    run(compiler, "-w", "-g", *flags.split(), "planted.c", "-o", "planted")
    record("-a", "-P", "^(__regcall3__)?f[0-9]", "./planted")
    return share_shown(planted, "^(__regcall3__)?f[0-9]")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", CLANGS[-1]])
@pytest.mark.parametrize("marks", ["", "__attribute__((ms_abi))"])
def test_both_conventions(marks, compiler, level):
    """Optimisation drops what is unused, and Microsoft's passes a long double by its address."""
    assert share_for(compiler, level, marks) >= (0.7 if marks or level == "-O2" else 1)


@pytest.mark.parametrize("flags", ["-O2", "-O3", "-O2 -flto", "-O1 -gdwarf-4"])
@pytest.mark.parametrize("compiler", ["gcc", *CLANGS])
def test_static_functions_and_clones(compiler, flags):
    assert share_for(compiler, flags, "static") > 0.4


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("mark", ["regcall", "preserve_most"])
def test_other_conventions(mark, level):
    share_for(CLANGS[-1], level, f"__attribute__(({mark}))")


def test_a_parameter_that_is_assigned_at_once_and_one_with_no_prototype():
    Path("old.c").write_text(
        """volatile long sink;
           __attribute__((noipa, noinline)) void assign(long a, long b) { a = b; sink = a; }
           __attribute__((noipa, noinline)) void promoted(x) float x; { sink = x; }
           int main(void) { assign(1, 2), promoted(1.5); }"""
    )
    for compiler in "gcc", "clang":
        record("-a", "-P", ".", build(Path("old.c").resolve(), "-g", "-O2", compiler=compiler))
        (_, assigned), (_, promoted) = values("^(assign|promoted)$")
        assert assigned in (["1", "2"], ["?", "2"], ["?", "?"]) and promoted[0] in ("1.500000", "?")


@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(level):
    need_tools("rustc")
    run("rustc", "-g", f"-Copt-level={level}", PROGRAMS / "rust_values.rs", "-o", "program")
    record("-a", "-P", "take_.", "./program")
    planted = {
        "rust_values::take_scalars": ["11", "2.500000", "13", "24"],
        "rust_values::take_big": ["Big{...}", "21", "22"],
        "take_unmangled": ["31", "Big{...}", "32", "64"],
        "take_as_c": ["41", "42", "83"],
    }
    assert share_shown(planted, "take_.") > 0.5


VIEWS = {
    "by_value": ['"hello"s', "7", '"ello"s'],
    "by_reference": ['"a\\x00b"s', '"a\\x00b"s'],
    "on_stack": ["1", "2", "3", "4", "5", '"late"s', "6", "25"],
    "empty": ['""s', '""s'],
    "too_long": [f'"{"x" * 95}..."s', "200"],
    "microsoft": ["8", '"far"s', '"ar"s'],
}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("layout", ["-DOF_LIBRARY", "-UOF_LIBRARY"])
def test_string_views(layout, compiler, level):
    record("-a", "-P", ".", build("views.cc", "-std=c++17", "-g", level, layout, compiler=compiler))
    assert dict(values(f"^({'|'.join(VIEWS)})$")) == VIEWS


def test_a_view_whose_members_clang_leaves_out():
    Path("only.cc").write_text(
        """#include <string_view>
           volatile long sink;
           void pass(const std::string_view &view) { sink = (long)&view; }"""
    )
    Path("main.cc").write_text(
        """#include <string_view>
           void pass(const std::string_view &);
           int main() { pass(std::string_view("hello world", 5)); }"""
    )
    run("clang++", "-std=c++17", "-g", "only.cc", "main.cc", "-o", "program")
    record("-A", "^pass$", "./program")
    assert values("^pass$") == [("pass", ['"hello"s'])]
