"""Values by Arm's calling convention, against what the programs plant and what uftrace shows."""

from pathlib import Path

import pytest
from harness import WEFT, build, record, run, weft
from test_values import shown

PLANTED = """
homogeneous(three_floats{...}, 4.000000, four_doubles{...}, 5.000000) = 9.000000;
crowded(four_doubles{...}, 1.000000, 2.000000, three_floats{...}, 6.000000) = 9.000000;
in_integers(mixed{...}, 9, 10.000000) = 19;
even_pair(1, __int128{...}, 3) = 4;
split(1, 2, 3, 4, 5, 6, 7, pair{...}, 'a', -10) = 115;
by_address(1, big{...}, 5) = big{...};
quad(-9007199254740993.000000, 0.500000, 0.250000) = -9007199254740992.250000;
plain('\\xc8') = '\\xc8';
""".strip().splitlines()
NAMES = "^(" + "|".join(line.partition("(")[0] for line in PLANTED) + ")$"
NESTED = """#include <string>
std::string letters(int n) { return n ? letters(n - 1).append(1, 'a' + n) : "a"; }
int main() { letters(2); }
"""


@pytest.mark.parametrize(
    "compiler, level",
    [pytest.param("gcc", "-O2", marks=pytest.mark.short), ("gcc", "-O0"), ("clang", "-O0")],
)
def test_each_way_of_passing(compiler, level):
    record("-a", "-P", ".", build("aarch64/passing.c", "-g", level, compiler=compiler))
    assert shown(WEFT, "-F", NAMES, "-D", 1) == PLANTED


def test_members_of_structs_in_registers_and_on_the_stack():
    members = {
        "homogeneous@arg1.y,arg1.z,arg2.d": "homogeneous(2.500000, 3.500000, 40.000000);",
        "crowded@arg2.y,arg2.z": "crowded(2.500000, 3.500000);",
        "in_integers@arg1.real,arg1.whole,arg1.wide": "in_integers(0.500000, 7, 8.500000);",
        "split@arg8.b": "split(9);",
        "by_address@arg2.c": "by_address(4);",
    }
    record(*(f"-A{spec}" for spec in members), build("aarch64/passing.c", "-g"))
    assert shown(WEFT, "-F", "|".join(m.split("@")[0] for m in members)) == [*members.values()]


def test_specs_need_no_debug_information():
    specs = "-A split@arg7,arg11/c,arg12/i16 -A quad@fparg1/128,fparg3/80 -R quad@retval/f128"
    record(*specs.split(), build("aarch64/passing.c"))
    assert shown(WEFT, "-F", "split|quad", "-D", 1) == [
        "split(7, 'a', -10);",
        "quad(-9007199254740993.000000, 0.250000) = -9007199254740992.250000;",
    ]


def test_places_mean_what_they_do_in_uftrace():
    """Only registers are compared, since uftrace misses the stack's arguments in gcc's frames."""
    specs = "-A split@arg1/i32%x6,arg2/i32 -A crowded@fparg1%d4,fparg6 -R split@retval"
    words = [*specs.split(), "-F", "split|crowded", build("aarch64/passing.c", "-pg")]
    record(*words)
    run("uftrace", "record", "--no-event", *words)
    planted = ["crowded(1.000000, 2.000000);", "split(7, 2) = 115;"]
    assert shown(WEFT) == shown("uftrace") == planted
    assert weft("replay", "-d", "uftrace.data").stdout == run("uftrace", "replay").stdout


def test_strings_that_nested_calls_return():
    Path("nested.cc").write_text(NESTED)
    record("-R", "^letters$", "-P", "^letters$", build(Path.cwd() / "nested.cc", "-g"))
    results = [line.split('"')[1] for line in shown(WEFT, "-F", "^letters$") if '"' in line]
    assert results == ["a", "ab", "abc"]
