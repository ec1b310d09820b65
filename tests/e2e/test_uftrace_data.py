"""Reading and writing uftrace.data, with uftrace itself as the judge."""

import os
import random
import re
import struct
from pathlib import Path

import pytest
from harness import (
    WEFT,
    build,
    counts,
    info,
    need_root,
    need_tools,
    one_line_error,
    parse_report,
    record,
    report,
    run,
    weft,
)
from releases import IS_DEBIAN_12

DATA = Path("uftrace.data")


@pytest.fixture(autouse=True)
def uftrace():
    need_tools("uftrace")


def check_same(*words):
    ours, theirs = (run(tool, *words).stdout for tool in (WEFT, "uftrace"))
    assert ours == theirs and ours.count("\n") > 2


def check_same_report(*words):
    check_same("report", "-s", "func", *words)


@pytest.mark.parametrize(
    "flags", [["-pg"], ["-pg", "-no-pie", "-fno-pie"], ["-finstrument-functions"]]
)
@pytest.mark.parametrize("events", [[], ["--no-event"]])
def test_uftraces_own_data_gives_uftraces_figures(flags, events):
    need_tools("uftrace")
    run("uftrace", "record", *events, build("tree.c", *flags), "thread")
    check_same_report("-f", "total,total-max,self,call")
    if events:
        assert weft("replay").stdout == run("uftrace", "replay").stdout


def test_uftraces_data_with_dlopen_fork_and_exec():
    need_tools("uftrace")
    shared = ["-pg", "-shared", "-fPIC", "-DNUMBER=1"]
    libraries = [
        build("plugin.c", *shared, f"-DNAME={name}", name=f"lib{name}.so") for name in "ab"
    ]
    run("uftrace", "record", "--no-event", build("loader.c", "-pg"), *libraries)
    check_same_report()
    run(
        "uftrace",
        "record",
        "--no-event",
        "--force",
        "sh",
        "-c",
        f"{build('tree.c', '-pg')}; (true)",
    )
    assert (counts()["leaf"], counts()["branch"]) == (11, 3)
    assert not any(name.startswith("<") for name in counts())


def test_uftraces_data_that_is_not_whole():
    need_tools("uftrace")
    program = build("tree.c", "-pg")
    run("uftrace", "record", program, "thread")
    first, second = sorted(Path("uftrace.data").glob("[0-9]*.dat"), key=lambda p: -p.stat().st_size)
    first.write_bytes(first.read_bytes()[:500])
    second.unlink()
    stderr = weft("report").stderr
    assert f"{first} is cut short" in stderr and f"{second} is missing" in stderr
    assert counts()["main"] == 1
    Path("uftrace.data/tree.sym").unlink()
    assert "no symbols for" in weft("report").stderr
    run("uftrace", "record", "-a", build("tree.c", "-pg", "-g"))
    Path("uftrace.data/tree.dbg").unlink()
    assert counts()["leaf"] == 11 and "values of calls" in weft("report").stderr
    Path("uftrace.data/task.txt").unlink()
    assert "has no task.txt" in weft("report").stderr and sum(counts("--no-event").values()) == 38


def test_threads_is_the_older_name_of_task():
    run("uftrace", "record", "--no-event", build("tree.c", "-pg"), "thread")
    assert weft("report", "--threads").stdout == run("uftrace", "report", "--task").stdout


def test_cut_lists_of_tasks_and_symbols():
    run("uftrace", "record", "--no-event", build("tree.c", "-pg"), "thread")
    whole, tasks = weft("report"), (DATA / "task.txt").read_text()
    for size in tasks.rindex("TASK"), tasks.rindex(" pid=") - 1:
        (DATA / "task.txt").write_text(tasks[:size])
        cut = weft("report")
        assert cut.stdout == whole.stdout and "task.txt is cut short" in cut.stderr
    (DATA / "task.txt").write_text(tasks)
    symbols = (DATA / "tree.sym").read_text()
    (DATA / "tree.sym").write_text(symbols[: symbols.index(" twig")])
    assert "are cut short" in weft("report").stderr and not whole.stderr
    max(DATA.glob("[0-9]*.dat"), key=os.path.getsize).write_bytes(b"")
    assert ".dat is cut short" in weft("report").stderr


def test_calls_deeper_than_a_records_ten_bits():
    limits = ["--max-stack", 8000, "-D", 8000]
    run("uftrace", "record", "--no-event", *limits, build("endings.c", "-pg"), "deep")
    check_same_report("-f", "self,call", *limits)
    ours, theirs = report(), parse_report(run("uftrace", "report", *limits).stdout)
    assert ours["main"] == theirs["main"] and ours["recurse"].calls == 5000
    assert ours["recurse"].total_ns == ours["recurse"].self_ns


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cxx_names_and_their_rows(compiler):
    program = build("names.cc", "-pg", "-pthread", compiler=compiler)
    run("uftrace", "record", "--no-event", "-P", ".", program)
    theirs = run("uftrace", "report", "-s", "func").stdout.replace("::cxx11\n", "\n")
    assert sorted(weft("report").stdout.splitlines()) == sorted(theirs.splitlines())
    # Nearly all are libstdc++'s, and version 14 makes do with fewer.
    assert "Both::operator(cast)" in theirs and theirs.count("\n") > (500 if IS_DEBIAN_12 else 450)
    for pattern in "_ZN4BothD1Ev", "std::__detail::_Scanner::_M_get_value::cxx11":
        theirs = run("uftrace", "replay", "-F", pattern, "-D", 1).stdout.replace("::cxx11(", "(")
        assert weft("replay", "-F", pattern, "-D", 1).stdout == theirs and "();" in theirs


def test_known_values_of_cxx_operators():
    Path("new.cc").write_text("int main() { delete new int; }")
    run("uftrace", "record", "--no-event", "-a", build(Path("new.cc").resolve(), "-pg", "-g"))
    check_same("replay")
    assert "operator delete(0x" in weft("replay").stdout


@pytest.mark.parametrize("depth", [3, 4, 5])
def test_a_wait_takes_a_level_and_can_have_two_lines(depth):
    run("uftrace", "record", build("tree.c", "-pg"))
    words = ["replay", "--no-merge", "-F", "main", "-D", depth]
    ours, theirs = (run(tool, *words).stdout for tool in (WEFT, "uftrace"))
    assert ours == theirs.replace(" (pre-empted)", "")
    assert depth < 5 or "linux:sched-out" in ours


@pytest.mark.parametrize(
    "words",
    [
        "replay --color yes -T slow@color=red -F slow",
        "replay --srcline --libname -F main",
        "replay --flat",
        "replay -r ~100s",
        "replay -r 1~",
        "replay -F !twig",
        "-s call,func --no-pager report",
        "report --color yes --srcline",
        "report --task",
        "report --task -f tid,func -s func",
        "graph -f total,self --srcline --color yes -F twig",
    ],
)
def test_views_of_uftraces_data_are_uftraces(words):
    run("uftrace", "record", "--no-event", "--srcline", build("tree.c", "-pg", "-g"), "thread")
    ours, theirs = (
        re.sub("session: .*", "", run(tool, *words.split()).stdout) for tool in (WEFT, "uftrace")
    )
    assert ours == theirs


def test_every_field_of_info():
    run(
        "uftrace",
        "record",
        "-a",
        "-A",
        "branch@arg1",
        "-R",
        "main",
        build("tree.c", "-pg"),
        "thread",
    )
    theirs = {
        line[2:22].strip(): line[24:]
        for line in run("uftrace", "info").stdout.splitlines()
        if line[22:24] == ": "
    }
    assert len(theirs) > 20 and theirs.items() <= info().items()


def test_values_and_events():
    flags = [
        "-a",
        "-E",
        "shop:open",
        "-T",
        "touch@read=proc/statm,read=page-fault",
        "-W",
        "cpu",
        "--no-sched",
    ]
    run("uftrace", "record", *flags, build("probes.c", "-pg", "-g"))
    check_same("replay", "-F", "main")
    run(
        "uftrace",
        "record",
        "--no-event",
        "-a",
        "-N",
        "pass_strings",
        build("values.c", "-pg", "-g"),
    )
    check_same("replay", "-N", "rank|getenv")


def plant_times(generator):
    """Gives each record of uftrace.data a time that is the same in every run."""
    for path in sorted(Path("uftrace.data").glob("[0-9]*.dat"), key=os.path.getsize):
        records = list(struct.iter_unpack("<QQ", path.read_bytes()))
        time_ns, planted = records[0][0], b""
        for _, word in records:
            planted += struct.pack("<QQ", time_ns, word)
            time_ns += generator.randrange(500, 1500)
        path.write_bytes(planted)


@pytest.mark.parametrize(
    "policy",
    [
        "abs",
        "full",
        "percent",
        "full,percent",
        "full --sort-column=0",
        "full --sort-column=1 -s call,func",
    ],
)
def test_a_diff_is_uftraces_with_the_right_sign(policy):
    for extra in [], ["thread"]:
        run("uftrace", "record", "--no-event", build("tree.c", "-pg"), *extra)
        plant_times(random.Random(len(extra)))
    words = ["report", "--diff", "uftrace.data.old", "--diff-policy", *policy.split()]
    # Without colour, uftrace turns the sign of a time round.
    theirs = re.sub("\033\\[\\d+m", "", run("uftrace", *words, "--color=yes").stdout).replace(
        "# uftrace", "# weft"
    )
    assert sorted(weft(*words).stdout.splitlines()) == sorted(theirs.splitlines())
    assert "percent" in policy or weft(*words).stdout.splitlines()[7] == theirs.splitlines()[7]


def test_a_diff_shows_what_grew_first():
    record("-d", "short", "--force", "sleep", "0.001")
    record("-d", "long", "--force", "sleep", "0.3")
    first = weft(
        "report", "-d", "short", "--diff", "long", "--diff-policy", "no-abs"
    ).stdout.splitlines()[7]
    assert re.match(r" +\+\d+\.\d+ +m?s .* nanosleep", first)


def rewrite(order="<", version=4, long="q"):
    """Makes the recording another machine's. Only `many` has values: two longs."""
    header = list(struct.unpack("<8sIHBBQQH6x", (DATA / "info").read_bytes()[:40]))
    header[1], header[3], header[4] = version, 1 if order == "<" else 2, 2 if long == "q" else 1
    (DATA / "info").write_bytes(
        struct.pack(order + "8sIHBBQQH6x", *header) + (DATA / "info").read_bytes()[40:]
    )
    for path in DATA.glob("[0-9]*.dat"):
        old, new = path.read_bytes(), b""
        while old:
            time, word = struct.unpack("<QQ", old[:16])
            new, old = new + struct.pack(order + "QQ", time, word), old[16:]
            if word & 4:
                new, old = (
                    new + struct.pack(f"{order}{long}{long}", *struct.unpack("<qq", old[:16])),
                    old[16:],
                )
        path.write_bytes(new)


@pytest.mark.parametrize("order, long", [(">", "q"), ("<", "i"), (">", "i")])
def test_data_from_other_machines(order, long):
    run(
        "uftrace",
        "record",
        "--no-event",
        "-A",
        "many@arg2,arg8",
        build("values.c", "-pg", "-no-pie"),
    )
    before = run("uftrace", "replay").stdout
    rewrite(order, long=long)
    assert "many(2, 8);" in before and weft("replay").stdout == before
    assert "many(" in run("uftrace", "replay").stdout


def test_version_3_under_its_old_name():
    run("uftrace", "record", "--no-event", build("tree.c", "-pg"), "thread")
    before = run("uftrace", "replay").stdout
    rewrite(version=3)
    assert run("uftrace", "replay").stdout == before
    messages = b""
    for line in (DATA / "task.txt").read_text().splitlines():
        fields = dict(re.findall(r'(\w+)="?([^" ]+)', line))
        pid = int(fields["pid"])
        body = struct.pack(
            "<Qii", int(fields["timestamp"].replace(".", "")), pid, int(fields.get("tid", pid))
        )
        if "sid" in fields:
            name = fields["exename"].encode()
            body += (
                struct.pack("<16sii", fields["sid"].encode(), 0, len(name))
                + name
                + bytes(-len(name) % 8)
            )
        messages += struct.pack("<HHI", 0xFACE, 6 if "sid" in fields else 3, len(body)) + body
    (DATA / "task").write_bytes(messages)
    (DATA / "task.txt").unlink()
    DATA.rename("ftrace.dir")
    assert weft("replay").stdout == before


def test_a_newer_version_is_refused():
    run("uftrace", "record", "--no-event", build("tree.c", "-pg"))
    rewrite(version=5)
    one_line_error(weft("report", status=1), "version 5")


def test_damage_never_crashes_a_view():
    run(
        "uftrace", "record", "-a", "-W", "cpu", "-N", "pass_strings", build("values.c", "-pg", "-g")
    )
    generator = random.Random(4)
    files = [
        path
        for path in sorted(DATA.iterdir())
        if not path.name.startswith(("lib", "ld-")) and path.stat().st_size
    ]
    for path in files * 12:
        whole = path.read_bytes()
        damaged = bytearray(whole[: generator.randint(len(whole) // 2, len(whole))])
        for _ in range(generator.randint(0, 20)):
            damaged[generator.randrange(len(damaged))] = generator.choice(
                b"\x00\xff\n 9@," + whole[:40]
            )
        path.write_bytes(damaged)
        assert weft("replay", "--srcline", status=None).returncode in (0, 1), path
        path.write_bytes(whole)


def test_uftrace_reads_what_weft_writes():
    record(
        "-A",
        "integers|reals|many",
        "-R",
        "integers|widen|reals",
        "-A",
        "as_text",
        "-R",
        "as_text",
        "-W",
        "cpu",
        "-T",
        "many@read=page-fault",
        build("values.c", "-g"),
    )
    weft("dump", "--uftrace", "-o", DATA)
    check_same("replay", "--srcline", "-F", "integers|reals|many|widen|as_text")
    words = ["report", "-s", "func", "-f", "total,self,call,total-max"]
    assert weft(*words, "--raw-times").stdout == run("uftrace", *words).stdout
    assert "values" in run("uftrace", "info").stdout
    assert weft("replay", "-d", DATA).stdout == weft("replay").stdout


def test_uftrace_reads_processes_syscalls_and_scheduling():
    need_root()
    weft("record", "sh", "-c", f"{build('tree.c', '-pg')} thread; true")
    weft("dump", "--uftrace", "-F", "main")
    weft("dump", "--uftrace")
    theirs = parse_report(run("uftrace", "report").stdout)
    for name in "branch", "leaf", "second", "usleep", "syscall:getpid":
        assert theirs[name] == report("--raw-times")[name]
    assert re.search(
        r"usleep\(\) \{\n.*syscall:clock_nanosleep\(\) \{\n.*linux:sched",
        run("uftrace", "replay").stdout,
    )
    assert Path("uftrace.data.old/info").exists()


def test_uftrace_follows_a_jump():
    Path("jump.c").write_text(
        """#include <setjmp.h>
        jmp_buf back; void after(void) {} void inner(void) { longjmp(back, 1); }
        int main(void) { if (!setjmp(back)) inner(); after(); }"""
    )
    program = build(Path("jump.c").resolve(), "-pg")
    run("uftrace", "record", "--no-event", program)
    theirs = run("uftrace", "replay", "-f", "none").stdout
    record(program)
    weft("dump", "--uftrace")
    assert run("uftrace", "replay", "-f", "none").stdout == theirs


def test_the_export_overwrites_nothing_else():
    record(build("tree.c", "-pg"))
    Path("mine").mkdir()
    Path("mine/notes").write_text("kept")
    one_line_error(weft("dump", "--uftrace", "-o", "mine", status=1), "not empty")
    assert [path.name for path in Path("mine").iterdir()] == ["notes"]
