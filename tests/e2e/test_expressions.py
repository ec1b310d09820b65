"""The expression language, against the C compiler."""

import random
from pathlib import Path

import pytest
from harness import build, one_line_error, record, run, weft
from span_harness import STATIC

BINARY = "* / % + - << >> < > <= >= == != & ^ | && ||".split()
TYPES = """char,unsigned char,short,unsigned short,int,unsigned,long,unsigned long,_Bool,int8_t,
uint16_t,size_t,long long""".split(
    ","
)
ATOMS = """a b c 0 1 2 3 7 31 63 255 017 0x7f 0xffffffff 2147483647 2147483648 4294967296 1u 3U 5l
9ul 0x8000000000000000 'a' '\\n' s[1] s[0] sizeof(int) sizeof(b) sizeof("abc") "xyz"[2]""".split()

# The sanitizer's hooks tell which results C leaves undefined.
ORACLE = """
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
static sigjmp_buf undefined;
void __ubsan_handle_shift_out_of_bounds(void *d, void *l, void *r) { siglongjmp(undefined, 1); }
void __ubsan_handle_divrem_overflow(void *d, void *l, void *r) { siglongjmp(undefined, 1); }
static void on_overflow(int signal) { siglongjmp(undefined, 1); }
static long a, b; static unsigned long c; static char s[] = "\\xc3\\xa9t";
#define CASE(...) a = -7, b = 5000000123, c = 3; \\
    if (sigsetjmp(undefined, 1)) puts("undefined"); else printf("%ld\\n", (long)(__VA_ARGS__));
int main(void) {
    signal(SIGFPE, on_overflow);
#include "cases.h"
}
"""


def generate(draw, depth):
    """Parentheses come only by chance, so precedence decides most of the shape."""
    shape = draw.random() if depth else 1
    first, second, third = (generate(draw, depth - 1) if shape < 0.9 else "" for _ in range(3))
    if shape < 0.5:
        return f"{first} {draw.choice(BINARY)} {second}"
    if shape < 0.6:
        return f"{draw.choice('-+~!')} {first}"
    if shape < 0.7:
        return f"({draw.choice(TYPES).strip()}) {first}"
    if shape < 0.77:
        return f"{first} ? {second} : {third}"
    if shape < 0.9:
        return f"({first})"
    return draw.choice(ATOMS)


def with_assignment(draw):
    name, operator = draw.choice("abc"), draw.choice(["", *BINARY[:7], "&", "^", "|"])
    change = draw.choice(
        [f"{name} {operator}= {generate(draw, 2)}"] * 4 + [f"{name}++", f"--{name}"]
    )
    return f"{change}, {generate(draw, 2)} + {name}"


def recorded(text="ét"):
    record(build("analysed.c", "-O2", *STATIC), "labels", text)


def evaluate(expressions, conversion="%ld", cast="(long)"):
    selectors = (f'span:labels//exec=printf("={conversion}\\n", {cast}({e}))/' for e in expressions)
    text = weft("top", "-d", "weft.data", *(f"-e{selector}" for selector in selectors)).stdout
    return [line[1:] for line in text.splitlines() if line.startswith("=")]


def test_thousands_of_expressions_equal_the_compilers():
    draw = random.Random(8)
    cases = [generate(draw, 4) for _ in range(3500)] + [with_assignment(draw) for _ in range(500)]
    Path("oracle.c").write_text(ORACLE)
    Path("cases.h").write_text("".join(f"CASE({case})\n" for case in cases))
    checks = "-fsanitize=shift-exponent,integer-divide-by-zero"
    run("gcc", "-w", "-fwrapv", checks, "-c", "oracle.c")
    run("gcc", "oracle.o", "-o", "oracle")
    theirs = run("./oracle").stdout.split()
    recorded()
    ours = [value for at in range(0, len(cases), 500) for value in evaluate(cases[at : at + 500])]
    compared = [row for row in zip(cases, theirs, ours, strict=True) if row[1] != "undefined"]
    assert len(compared) > 3000 and len(set(theirs)) > 300
    assert [row for row in compared if row[1] != row[2]] == []


def test_what_c_lacks_or_leaves_undefined():
    expected = {
        "1 / (a + 7)": 0,
        "b % 0": 0,
        "(-9223372036854775807 - 1) / -1": -(2**63),
        "s[1000000]": 0,
        "s[-1]": 0,
        "50ms": 50_000_000,
        "1.5s + 2us": 1_500_002_000,
        "4K": 4096,
        's == "hello"': 1,
        's != "hell"': 1,
        's ~ "h*[m-p]"': 1,
        's ~ "h?o"': 0,
        'strncmp(s, "help", 3)': 0,
        'strncmp(s, "help", 4) < 0': 1,
        "s_len": 6,
        "ntohs(0x1234)": 0x3412,
        "ntohl(1)": 1 << 24,
        "_pid == common_pid": 1,
    }
    names = {
        "syscall_name(257)": "openat",
        "comm_get(_pid)": "analysed",
        "exit_reason_str(1, 12)": "HLT",
        "ksymbol(16)": "0x10",
        'a < 0 ? s + 3 : "no"': "lo",
    }
    recorded("hello")
    assert dict(zip(expected, map(int, evaluate(expected)), strict=True)) == expected
    assert dict(zip(names, evaluate(names, "%s", ""), strict=True)) == names


@pytest.mark.parametrize("quote", ["", "'", '\\"'])
def test_system_takes_an_events_text_as_data(quote):
    text = "a'b\" $(touch bad) `touch bad`; touch bad *"
    recorded(text)
    command = f'system("printf %%s {quote}%s{quote} > said", s)'
    weft("top", "-d", "weft.data", "-e", f"span:labels//exec={command}/")
    assert Path("said").read_text() == text and not Path("bad").exists()


def test_mistakes_name_their_column():
    recorded()
    for selector, *phrases in (
        ("span:labels/a > /", "column 16", "a value is missing"),
        ("span:labels/a > 1 2/", "column 19", "an operator is missing"),
        ("span:labels/(a > 1/", "column 13", "not closed"),
        ("span:labels//key=1 + kcymbol(a)/", "column 22", "nearest is ksymbol"),
        ("span:labels//keys=a/", "column 14", "nearest is key"),
        ("span:labels//key=5xs/", "column", "units"),
        ('span:labels//exec=printf("%n", a)/', "column 26", "format"),
        ("span:labels//key=" + "(" * 5000 + "1" + ")" * 5000, "nested more than 64"),
        ("span:labels//key=" + "-" * 5001 + "1", "nested more than 64"),
        ("span:lables", "nearest is span:labels"),
    ):
        one_line_error(weft("top", "-d", "weft.data", "-e", selector, status=2), *phrases)
    for selector, phrase in (
        ("span:labels/duraton > 1/", "nearest is duration; it has a, b, c, s"),
        ("span:labels/s * 2/", "column 13"),
    ):
        assert phrase in weft("top", "-d", "weft.data", "-e", selector, status=1).stderr


def test_no_mangled_selector_crashes():
    recorded()
    draw = random.Random(1)
    whole = 'span:labels/s ~ "h*" && (char)a[1] > 5ms/key=b ? c : a/exec=printf("%5s %d", s, a)/'
    for _ in range(300):
        letters = list(whole)
        for _ in range(draw.randint(1, 3)):
            letters[draw.randrange(len(letters))] = draw.choice(["", *"()[]/,\"'\\%=?:*0a"])
        result = weft("top", "-d", "weft.data", "-e", "".join(letters), status=None)
        assert result.returncode in (0, 1, 2)
