"""Programs that were never rebuilt: what is chosen, what it is called, and that it still works."""

import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    EVERY_CALL,
    PROGRAMS,
    ROOT,
    build,
    check_expectations,
    check_unchanged,
    counts,
    need_root,
    need_tools,
    parse_report,
    patches,
    record,
    run,
    weft,
)

OWN = {"main", "branch", "leaf", "nap", "touch_files"}


def address_of(program, name):
    return int(re.search(rf"(\w+) T {name}$", run("nm", program).stdout, re.MULTILINE)[1], 16)


@pytest.mark.parametrize(
    "marks, flags, chosen",
    [
        ("", "", OWN),
        ("", "--force", set()),
        ("", "-P leaf", {"leaf"}),
        ("", "-P lea", set()),
        ("", "-P ^(le|na)", {"leaf", "nap"}),
        ("", "-P leaf;nap", {"leaf", "nap"}),
        ("", "--match glob -P *a?", {"leaf", "nap"}),
        ("", "-P . -U leaf", OWN - {"leaf"}),
        ("", "-U leaf -P .", OWN),
        ("", "-U leaf", OWN - {"leaf"}),
        ("", "-P .@simple", OWN),
        ("", "-P . -Z 10", OWN - {"leaf"}),
        ("-pg", "-U leaf", OWN - {"leaf"}),
        ("-fpatchable-function-entry=5", "-P nap", {"nap"}),
        ("-pg -mfentry -mnop-mcount -mrecord-mcount -fno-pie -no-pie", "", OWN),
    ],
)
def test_choosing_functions(marks, flags, chosen):
    record(*flags.split(), build("simple.c", "-O2", *marks.split()))
    assert set(counts()) & OWN == chosen
    assert counts()["printf"] == 3


def test_a_pattern_that_matches_nothing_gets_a_warning():
    assert "-P nothing@libc matched no function" in record("-P", "nothing@libc", "true").stderr


def test_a_library_call_is_one_call_when_the_library_is_patched_too():
    record("-P", "^usleep$@libc", build("simple.c"))
    assert patches()[0]["libc.so.6"][2] == 1
    assert counts()["usleep"] == 1


def test_a_stripped_function_is_named_by_its_address():
    program = build("simple.c", "-O2")
    name = f"simple+{address_of(program, 'leaf'):#x}"
    run("strip", program)
    record("-P", name, "--no-libcall", program)
    assert counts() == {name: 6}


@pytest.mark.parametrize("where", ["debuglink", "debuglink without build id", "debugdata"])
def test_names_come_from_a_debug_file(where):
    program = build("simple.c", "-O2", *(["-Wl,--build-id=none"] if "without" in where else []))
    run("objcopy", "--only-keep-debug", program, "simple.debug")
    run("strip", program)
    if where == "debugdata":
        run("xz", "simple.debug")
        run("objcopy", "--add-section", ".gnu_debugdata=simple.debug.xz", program)
    else:
        run("objcopy", "--add-gnu-debuglink=simple.debug", program)
    check_expectations(record(program).stderr)


def test_names_come_from_the_debug_file_of_the_build_id():
    need_root()
    program = build("simple.c", "-O2", "-Wl,--build-id=0xabcdef01")
    os.makedirs("upper/debug/.build-id/ab")
    run("objcopy", "--only-keep-debug", program, "upper/debug/.build-id/ab/cdef01.debug")
    run("strip", program)
    script = "mount -t overlay -o lowerdir=upper:/usr/lib none /usr/lib; exec ./simple"
    check_expectations(record("unshare", "--mount", "sh", "-c", script).stderr)


@pytest.mark.parametrize("form", ["binary", "build id", "nm", "nm saved on Windows", "uftrace"])
def test_names_are_added_afterwards(form):
    program = build("simple.c", "-O2")
    listing = run("nm", "-S", program).stdout
    build_id = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", program).stdout)
    os.makedirs(f"names/.build-id/{build_id[1]}")
    if form == "binary":
        shutil.copy(program, "names")
    elif form == "build id":
        shutil.copy(program, f"names/.build-id/{build_id[1]}/{build_id[2]}.debug")
    elif form == "uftrace":
        need_tools("uftrace")
        run("uftrace", "record", "--force", "--no-event", "-d", "theirs", program)
        shutil.copy("theirs/simple.sym", "names")
    else:
        saved = "\ufeff" + listing.replace("\n", " \r\n") if "Windows" in form else listing
        Path("names/simple.sym").write_bytes(saved.encode())
    run("strip", program)
    stderr = record(program).stderr
    assert "leaf" not in counts()
    check_expectations(stderr, "--with-syms", "names")


def test_names_of_another_build_are_not_used():
    os.mkdir("names")
    build("simple.c", "-O0", name="names/simple")
    record(build("simple.c", "-O2", "-s"))
    result = weft("report", "--with-syms", "names")
    assert "no symbols for this recording" in result.stderr and "leaf" not in result.stdout


@pytest.mark.slow
def test_a_malformed_file_never_crashes_the_recorder():
    image = build("cases/exceptions.cc", "-O2").read_bytes()
    sections = run("readelf", "-SW", "exceptions").stdout
    # What the loader does not read: the program still runs, and the planner gets nonsense.
    spans = [(struct.unpack_from("<Q", image, 0x28)[0], len(image)), (0x28, 0x30), (0x3A, 0x40)]
    for name in ".symtab", ".strtab", ".eh_frame", ".gcc_except_table", ".shstrtab":
        offset, size = re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)", sections).groups()
        spans.append((int(offset, 16), int(offset, 16) + int(size, 16)))
    generator = random.Random(1)
    for attempt in range(150):
        broken = bytearray(image)
        for _ in range(generator.choice([1, 5, 40])):
            broken[generator.randrange(*generator.choice(spans))] = generator.choice(
                [0, 1, 127, 255]
            )
        Path(f"broken{attempt}").write_bytes(broken)
        os.chmod(f"broken{attempt}", 0o755)
        record("timeout", "--signal=KILL", "2", f"./broken{attempt}", status=None)
        assert "cut short" not in weft("info").stderr


def test_counts_on_duktape_equal_uftraces():
    need_tools("uftrace")
    source = Path("/usr/share/duktape")
    example = ROOT / "examples" / "duktape"
    flags = ["-O1", "-pg", f"-I{source}", source / "duktape.c", "-lm"]
    flags += [
        PROGRAMS / "fixed_seeds.c",
        "-no-pie",
        "-Wl,--wrap=malloc,--wrap=free,--wrap=gettimeofday",
    ]
    command = [build(example / "run.c", *flags), example / "demo.js", "/etc/passwd"]
    assert "errors caught: 100" in check_unchanged(command, *EVERY_CALL).stdout
    run("uftrace", "record", "--no-event", "--no-libcall", *command)
    theirs = {
        name: row.calls for name, row in parse_report(run("uftrace", "report").stdout).items()
    }
    assert sum(theirs.values()) > 1_000_000
    assert counts("--no-libcall") == theirs


SQL = """create table t(a, b); create index i on t(b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000)
insert into t select i, printf('%x', i * 7919 % 10007) from n;
select count(*), max(b), sum(a) from t where b like 'a%'; select nonsense from t;"""
SHELL = """f() { (( $1 < 2 )) && echo $1 || echo $(( $(f $(($1 - 1))) + $(f $(($1 - 2))) )); }
f 6; trap 'echo bye' EXIT; x=(a b c); echo "${x[@]^^}" | tr A x; eval 'if' 2>/dev/null; exit 3"""
AWK = "{ for (i = 1; i <= NF; i++) n[tolower($i)]++ } END { for (w in n) if (n[w] > 40) print w }"
TEXT = "/usr/share/common-licenses/GPL-3"


@pytest.mark.parametrize(
    "command, module",
    [
        (["bash", "-c", SHELL], "bash"),
        (["/usr/bin/sqlite3", ":memory:", SQL], "libsqlite3"),
        (["gawk", AWK, TEXT], "gawk"),
    ],
    ids=["bash", "sqlite3", "gawk"],
)
def test_debians_programs_work_with_nearly_all_functions_patched(command, module):
    need_tools(command[0])
    check_unchanged(command, "-P", ".", "-P", f".@{module}")
    chosen = {name: row for name, row in patches()[0].items() if module.removeprefix("lib") in name}
    assert chosen and all(patched >= 0.98 * count > 100 for count, _, patched in chosen.values())
    assert sum(counts().values()) > 10_000


@pytest.mark.parametrize(
    "command",
    [
        [
            "/usr/bin/python3",
            "-c",
            "import json, re; print(json.dumps(re.findall(r'\\d', 'a1b2')))",
        ],
        ["perl", "-e", 'eval { die "x\\n" }; print $@, join(",", sort { $b <=> $a } 1..9)'],
        ["git", "hash-object", TEXT],
        ["sort", "--parallel=2", TEXT],
        ["xz", "-T2", "-c", TEXT],
        ["gdb", "-nx", "-batch", "-ex", "print nonsense", "-ex", "print 6 * 7"],
        ["apt-cache", "--version"],
    ],
    ids=lambda command: Path(command[0]).name,
)
def test_more_of_debians_programs(command):
    need_tools(command[0])
    check_unchanged(command, "-P", ".@*")
    assert sum(counts().values()) > 1000
