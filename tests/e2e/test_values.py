"""Arguments and return values, against what the programs plant and what uftrace shows."""

import json
import re
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    PROGRAMS,
    WEFT,
    build,
    check_expectations,
    check_unchanged,
    counts,
    info,
    lost,
    need_tools,
    perfetto,
    record,
    replay,
    run,
    weft,
)

PLANTED = f"""
integers('a', -2, -3, -4, 0xee6b2800, 0x1cbe991a14, 1, -5, 200) = -3;
integers('\\n', 100, 0x186a1, 100000, 99999, 7, 0, 0, 0) = 0x186a1;
reals(1.500000, 2.250000, 3.125000, 7) = 1.500000;
half(5.000000) = 2.500000;
widen(8) = 8.000000;
text("plain") = "plain";
text("a\\n\\x1b[2J\\"\\xff") = "a\\n\\x1b[2J\\"\\xff";
text(NULL) = NULL;
text(<0x1>) = <0x1>;
text(<ADDRESS>) = <ADDRESS>;
text("xxx") = "xxx";
text("{"x" * 98}") = "{"x" * 98}";
text("{"x" * 95}...") = "{"x" * 95}...";
as_text("jump") {{
as_pointer("jump") {{
text("jump") = "jump";
}} = ADDRESS; /* as_pointer */
}} = "jump"; /* as_text */
paint(GREEN) = GREEN;
paint(BLUE|GREEN) = BLUE|GREEN;
rank(BELOW) = BELOW;
rank(7) = 7;
point(&variable, &zero) = &variable;
point(0, 0) = 0;
structs(mixed{{...}}, 5, big{{...}}, floats{{...}}, 6.500000) = big{{...}};
many(1, 2, 3, 4, 5, 6, 7, 8) = -36;
access("/dev/null", R_OK) = 0;
kill(2147483632, SIGURG) = -1;
getenv("WEFT_UNSET") = NULL;
""".strip().splitlines()
NAMES = "|".join({line.partition("(")[0] for line in PLANTED if "(" in line})


def shown(tool, *words):
    lines = run(tool, "replay", "-f", "none", *words).stdout.splitlines()
    return [re.sub(r"0x[57af][0-9a-f]{11}\b", "ADDRESS", line.strip()) for line in lines]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-g"),
        ("gcc", "-g -O2 -pg"),
        ("gcc", "-gdwarf-4 -O2 -no-pie"),
        ("gcc", "-g -O2 -gsplit-dwarf"),
        ("gcc", "-g -O2 -finstrument-functions"),
        ("clang", "-g"),
        ("clang", "-gdwarf-4"),
    ],
)
def test_types_come_from_dwarf(compiler, flags):
    check_unchanged([build("values.c", *flags.split(), compiler=compiler)], "-a")
    found = shown(WEFT, "-F", f"^({NAMES})$")
    assert [re.sub(r"= 0x4.{5}; ", "= ADDRESS; ", line) for line in found] == PLANTED
    assert info()["lost"] == "nothing" and info()["auto-args"] == "true"


def test_types_come_from_a_separate_debug_file():
    program = build("values.c", "-g")
    run("objcopy", "--only-keep-debug", program, "values.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=values.debug", program)
    record("-A", "half", "-R", "half|paint", program)
    assert shown(WEFT, "-F", "half") == ["half(5.000000) = 2.500000;"]
    assert shown(WEFT, "-F", "paint", "--no-args") == ["paint();"] * 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cpp_values(compiler):
    record("-a", build("strings.cc", "-g", compiler=compiler))
    long = "a string that is too long to be kept inline"
    assert shown(WEFT, "-F", "join;make;Owner::add", "-D", 1) == [
        f'join("a\\x00b"s, "{long}"s) = "a\\x00b{long}"s;',
        "make(Owner{...}, 2) = Owner{...};",
        "Owner::add(ADDRESS, 4) = 7;",
    ]


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -fdebug-types-section"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_arguments_beside_unusual_types(compiler, flags):
    record("-a", build("layouts.cc", *flags.split(), compiler=compiler))
    assert [line.partition(" = ")[0] for line in shown(WEFT, "-F", "^(after|around|to)_")] == [
        "after_method({...}, 42)",
        "after_aligned(1, 2, 3, 4, 5, 6, 7, Aligned{...}, 42)",
        "around_big(42, Big{...}, 43)",
        "to_complex(42)",
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_specialised_function_shows_nothing_false(compiler):
    Path("clone.c").write_text(
        """static __attribute__((noinline)) int scale(int unused, int fixed, int varied)
           { asm volatile("nop; nop; nop; nop; nop"); return fixed * varied; }
           int main(int argc, char **argv) {
                return scale(argc + 4, 3, argc + 6) + scale(argc + 4, 3, argc + 6) * 0
                                                    - scale(argc + 4, 3, 7); }"""
    )
    record("-a", build(Path("clone.c").resolve(), "-g", "-O3", compiler=compiler))
    lines = shown(WEFT, "-F", "^scale")
    assert lines and all(
        re.fullmatch(r"scale\S*\([?5], [?3], [?7]\) = (\?|21);", line) for line in lines
    )


SPECS = [
    "-A integers@arg1,arg2/i16,arg3/i32,arg4/u,arg5/x,arg6/d32,arg1/c%rdi,arg8/x8,arg9/u8"
    " -R integers@retval/x32",
    "-A integers@arg3,arg4/d,arg3/i32%rsi,arg1/u8%stack+1,arg2/i8%stack2 -R integers@retval",
    "-A reals@fparg1/32,fparg2,fparg3/80%stack+1,arg1"
    " -R reals@retval/f32 -R widen@retval/f80 -A half@fparg1%xmm0",
    "-A many@arg2 -A ^ma.y@arg1,arg2/x -A many@arg8 -T many@arg3,retval",
    "-A point@arg1/p,arg2/p -R point@retval/p -A as_text@arg1/s -R as_text@retval/s",
    "-A integers -R integers -A paint -R paint -A reals -A access -R access -A kill -R kill",
    "--match glob -A ma?y@arg1 -R m*y",
]


@pytest.mark.parametrize("specs", SPECS)
def test_specs_mean_what_they_do_in_uftrace(specs):
    need_tools("uftrace")
    program = build("values.c", "-g", "-pg")
    record(*specs.split(), program)
    run("uftrace", "record", "--no-event", *specs.split(), program)
    theirs = shown("uftrace")
    assert shown(WEFT) == theirs
    assert shown(WEFT, "--no-merge", "--no-comment") == shown(
        "uftrace", "--no-merge", "--no-comment"
    )
    assert weft("replay", "-d", "uftrace.data").stdout == run("uftrace", "replay").stdout


def test_std_strings_are_as_in_uftrace():
    need_tools("uftrace")
    words = ["-A", "join@arg3/S", "-F", "join", "-D", 1, build("strings.cc", "-pg")]
    record(*words)
    run("uftrace", "record", "--no-event", *words)
    assert shown(WEFT) == shown("uftrace") and '"a string' in shown(WEFT)[0]


@pytest.mark.parametrize("case", sorted(path.name for path in (PROGRAMS / "cases").iterdir()))
def test_wrong_specs_on_every_function_do_no_harm(case):
    specs = "arg1/s,arg2/S,arg3/p,fparg1,fparg2/80,arg4%stack+4000"
    program = build(f"cases/{case}", "-O2", "-pthread", "-lm")
    result = check_unchanged(
        [program], "-A", f".@{specs}", "-R", "^[a-l]@retval/s", "-R", "^[^a-l]@retval/f80"
    )
    check_expectations(result.stderr, "--no-args")


def test_values_stay_with_their_calls_when_the_ring_overflows():
    program = build(PROGRAMS.parents[1] / "bench" / "calls.c", "-O2")
    record(
        *EVERY_CALL,
        "--on-full=drop",
        "--no-libcall",
        "-A",
        "add@arg1/i",
        "-R",
        "add@retval/i",
        "-P",
        "add",
        program,
        900_000,
        8,
    )
    first = replay("-r", "~1us", "-f", "duration,tid")[0]
    pairs = re.findall(r"add\((\d+)\) = (\d+);", weft("replay", "--tid", first.tid).stdout)
    assert pairs and all(int(result) == int(given) + 1000 for given, result in pairs)
    assert counts()["add"] + lost() == 8 * 300_000


def test_values_reach_the_exports():
    record("-a", build("values.c", "-g"))
    events = json.loads(weft("dump", "--chrome", "-F", "half").stdout)["traceEvents"]
    assert [e["args"] for e in events if e["name"] == "half"] == [
        {"arguments": "(5.000000)"},
        {"retval": "2.500000"},
    ]
    assert (
        "  args[1] i16: 0xfffe\n" in weft("dump").stdout
        and '  retval str: "plain"\n' in weft("dump").stdout
    )
    weft("dump", "--perfetto", "-o", "trace")
    query = """select extract_arg(arg_set_id, 'debug.arguments'),
        extract_arg(arg_set_id, 'debug.retval') from slice where name = 'paint'"""
    assert perfetto("trace", query) == [[["GREEN"] * 2, ["BLUE|GREEN"] * 2]]


def test_a_uftrace_data_may_name_the_registers_of_another_architecture():
    need_tools("uftrace")
    words = ["-A", "many@arg1%rsi,arg1%rdx,arg8", "-F", "many", build("values.c", "-pg")]
    run("uftrace", "record", "--no-event", *words)
    header = Path("uftrace.data/info")
    header.write_bytes(header.read_bytes().replace(b"%rsi", b"%x1").replace(b"%rdx", b"%x2"))
    assert shown(WEFT, "-d", "uftrace.data") == ["many(2, 3, 8);"]
