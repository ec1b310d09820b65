"""`weft kmemleak` with no selectors, against planted leaks and against valgrind."""

import os
import re
import shutil
import signal
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest
from analyser_harness import objects, server
from attach_harness import code_of, start_ready
from harness import NOBODY, WEFT, build, need, need_tools, one_line_error, run, weft

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
JEMALLOC = LIBRARIES / "libjemalloc.so.2"
TCMALLOC = LIBRARIES / "libtcmalloc.so.4"
LEAKS = "--alloc", "func:malloc//ptr=retval/size=arg1/", "--free", "func_entry:free//ptr=arg1/"

# The bytes that each function leaks in each of three rounds.
FAMILY = {
    "leak_malloc": 101,
    "leak_nothing_sized": 0,
    "leak_calloc": 102,
    "leak_from_null": 103,
    "leak_moved": 3_000_000,
    "leak_in_place": 999,
    "leak_not_grown": 104,
    "leak_array": 2100,
    "leak_posix_memalign": 105,
    "leak_aligned_alloc": 384,
    "leak_memalign": 107,
    "leak_valloc": 108,
    "leak_strdup": 10,
    "leak_asprintf": 111,
    "leak_comparing": 112,
    "leak_in_handler": 113,
    "leak_realigned": 114,
    "leak_deep": 115,
}
OPERATORS = {
    "leak_new": 201,
    "leak_array": 202,
    "leak_nothrow": 203,
    "leak_array_nothrow": 204,
    "leak_aligned": 205,
    "leak_array_aligned": 206,
    "leak_aligned_nothrow": 207,
    "leak_array_aligned_nothrow": 208,
    "leak_in_new_handler": 209,
}
JEMALLOCS_OWN = {
    "leak_malloc": 300,
    "leak_mallocx": 301,
    "leak_rallocx": 30200,
    "leak_xallocx": 303,
    "leak_not_grown": 304,
}


def need_file(path):
    need(path.exists(), f"needs {path} (scripts/test installs it)")
    return path


def whole(text):
    """The rows of a report that is complete."""
    total, *rows = objects(text)
    assert "warning" not in total
    assert total["bytes"] == sum(row["bytes"] for row in rows)
    assert total["objects"] == total["allocations"] - total["frees"]
    assert [row["bytes"] for row in rows] == sorted((row["bytes"] for row in rows), reverse=True)
    return rows


def leaks(*command, status=0):
    """Also checks that the program does what it does untraced."""
    untraced = run(*command, status=status)
    traced = weft("kmemleak", "--json", "-o", "leaks.json", *command, status=status)
    assert (traced.stdout, traced.stderr) == (untraced.stdout, untraced.stderr)
    return whole(Path("leaks.json").read_text())


def site_of(row):
    return next((name for name in row["stack"] if re.match("leak_|tidy_", name)), None)


def by_site(rows):
    """Bytes and objects, by the innermost of the program's functions that say what they leak."""
    sums = {}
    for row in filter(site_of, rows):
        bytes_so_far, objects_so_far = sums.get(site_of(row), (0, 0))
        sums[site_of(row)] = bytes_so_far + row["bytes"], objects_so_far + row["objects"]
    return sums


def times(count, sizes):
    return {name: (count * size, count) for name, size in sizes.items()}


def stack_of(rows, site):
    (stack,) = {tuple(row["stack"]) for row in rows if site_of(row) == site}
    return stack


def linked(allocator):
    """The compiler, its flags, and the words that start the program."""
    if allocator.startswith("musl"):
        need_tools("musl-gcc")
    if allocator.endswith("preloaded"):
        library = need_file(JEMALLOC if allocator.startswith("je") else TCMALLOC)
        # tcmalloc reports a large allocation with its addresses, which differ from run to run.
        quiet = f"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD={2**63 - 1}"
        return "gcc", [], ["env", quiet, f"LD_PRELOAD={library}"]
    if allocator == "jemalloc-static":
        return "gcc", [need_file(LIBRARIES / "libjemalloc_pic.a"), "-lm"], []
    flags = ["-static"] if allocator.endswith("static") else []
    return "musl-gcc" if allocator.startswith("musl") else "gcc", flags, []


OTHERS = ["jemalloc-preloaded", "jemalloc-static", "tcmalloc-preloaded"]


@pytest.mark.parametrize("allocator", ["glibc", "glibc-static", "musl", "musl-static", *OTHERS])
def test_the_family_of_malloc(allocator):
    compiler, flags, prefix = linked(allocator)
    has_pvalloc = allocator.startswith(("glibc", "tcmalloc"))
    flags += ["-DHAS_PVALLOC"] * has_pvalloc
    rows = leaks(*prefix, build("heap_family.c", "-O2", *flags, compiler=compiler))
    assert by_site(rows) == times(3, FAMILY | ({"leak_pvalloc": 109} if has_pvalloc else {}))
    for row in filter(site_of, rows):
        assert "main" in row["stack"]
        assert row["stack"][0] == site_of(row) or site_of(row) in ("leak_strdup", "leak_asprintf")
    assert "sort" in stack_of(rows, "leak_comparing")
    assert "interrupt" in stack_of(rows, "leak_in_handler")
    assert stack_of(rows, "leak_realigned")[1:3] == ("realign", "main")
    assert stack_of(rows, "leak_deep")[1:303] == ("descend",) * 301 + ("main",)


@pytest.mark.parametrize("allocator", ["glibc", "glibc-static", "own", *OTHERS])
def test_every_new_and_delete_and_what_new_throws(allocator):
    _, flags, prefix = linked(allocator)
    flags += ["-DOWN_OPERATORS"] * (allocator == "own")
    rows = leaks(*prefix, build("heap_operators.cc", "-O2", *flags))
    assert by_site(rows) == times(3, OPERATORS)
    for row in filter(site_of, rows):
        assert row["stack"][0] == site_of(row) and "main" in row["stack"]
        assert row["event"].startswith("malloc" if "handler" in site_of(row) else "operator new")


@pytest.mark.parametrize("library", [JEMALLOC, TCMALLOC], ids=["jemalloc", "tcmalloc"])
def test_an_allocator_that_is_loaded_late(library):
    room = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=16384"
    rows = leaks("env", room, build("heap_own_names.c", "-O2"), need_file(library))
    # The loader keeps some memory for each library whose thread-local variables are used.
    rows = [row for row in rows if row["stack"][0] == site_of(row)]
    tcmallocs = dict(leak_tc_malloc=401, leak_tc_new=402, leak_tc_realloc=403, leak_tc_skip=404)
    assert by_site(rows) == times(1, JEMALLOCS_OWN if library == JEMALLOC else tcmallocs)


@pytest.mark.parametrize("prefix", ["je_", "_rjem_"])
def test_jemalloc_with_a_prefix(prefix):
    names = """malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx
        rallocx xallocx dallocx sdallocx""".split()
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in names]
    run("objcopy", *renames, need_file(LIBRARIES / "libjemalloc_pic.a"), "prefixed.a")
    program = build("heap_own_names.c", "-O2", f"-DPREFIX={prefix}", "./prefixed.a", "-lm")
    assert by_site(leaks(program)) == times(1, JEMALLOCS_OWN)


def test_an_allocator_that_also_has_a_name_of_its_own():
    Path("pool.c").write_text(
        "static char pool[4096]; static long used;"
        "void *take(long size) { return pool + (used += size); }"
        'void *_Znwm(long) __attribute__((alias("take"))), *volatile sink;'
        "void leak_pooled(void) { sink = take(48); } int main(void) { leak_pooled(); }"
    )
    run("gcc", "pool.c", "-Wl,--build-id", "-o", "pool")
    assert by_site(leaks("./pool")) == {"leak_pooled": (48, 1)}


def tasks():
    return build("heap_tasks.c", "-O2")


@pytest.mark.parametrize("allocator", ["glibc", "tcmalloc-preloaded"])
def test_threads_that_free_each_others_blocks(allocator):
    rows = leaks(*linked(allocator)[2], tasks(), "threads", status=7)
    rows = [row for row in rows if row["stack"][0] == site_of(row)]
    assert by_site(rows) == {"leak_in_thread": (24 * 4000, 4000)}


def test_a_row_for_each_thread():
    text = weft("kmemleak", "--json", "--perins", tasks(), "threads", status=7).stdout
    rows = [row for row in whole(text) if site_of(row)]
    assert [row["objects"] for row in rows] == [1000] * 4
    assert len({row["tid"] for row in rows}) == 4


def test_fork_vfork_and_exec_with_no_privileges():
    shutil.copy(WEFT, "weft")
    user = NOBODY if os.geteuid() == 0 else []
    text = run(*user, "./weft", "kmemleak", "--json", tasks(), "processes", status=7).stdout
    assert by_site(whole(text)) == times(
        1, {"leak_in_parent": 501, "leak_in_child": 502, "leak_after_exec": 503}
    )


def test_stacks_that_end_oddly():
    rows = leaks(tasks(), "stacks", status=7)
    assert stack_of(rows, "leak_in_fiber") == ("leak_in_fiber", "fiber")
    assert stack_of(rows, "leak_under_wrong_table") == ("leak_under_wrong_table", "mislead")
    assert stack_of(rows, "leak_too_deep")[1:] == ("descend",) * 999 + ("[truncated]",)


def test_a_library_in_the_place_of_one_that_was_unloaded():
    for name, size in ("one", 11), ("two", 22):
        Path("plugin.c").write_text(
            "void *malloc(unsigned long), *volatile sink;"
            f"void leak_{name}(void) {{ sink = malloc({size}); }}"
            f"void run(void) {{ leak_{name}(); }}"
        )
        run("gcc", "-shared", "-fPIC", "plugin.c", "-o", f"{name}.so")
    text = weft("kmemleak", "--json", tasks(), "plugins", "./one.so", "./two.so", status=7).stdout
    first, second = text.splitlines()[:2]
    assert first == second
    assert by_site(whole(text)) == {"leak_one": (11, 1), "leak_two": (22, 1)}


def attach(start, process, *flags):
    watcher = start(WEFT, "kmemleak", "--json", *flags, "-p", process.pid)
    assert watcher.stderr.readline() == "weft: recording\n"
    return watcher


def run_round(process):
    process.stdin.write("go\n")
    assert process.stdout.readline() == "done\n"


def test_attach_twice_and_lose_nothing(start):
    process = start_ready(start, tasks(), "serve")
    code = code_of(process.pid)
    for _ in range(2):
        watcher = attach(start, process)
        run_round(process)
        watcher.send_signal(signal.SIGINT)
        text, notices = watcher.communicate()
        assert (watcher.returncode, notices) == (0, "")
        assert by_site(whole(text)) == {"leak_in_thread": (96000, 4000), "leak_grown": (70200, 1)}
        assert code_of(process.pid) == code


def test_intervals_and_ages_and_a_recorder_that_is_killed(start):
    process = start_ready(start, tasks(), "serve")
    watcher = attach(start, process, "-i", 50, "--than", "100ms")
    run_round(process)
    for line in watcher.stdout:
        if objects(line)[0].get("stack", [""])[0] == "leak_grown":
            break
    else:
        pytest.fail("no interval showed the leak")
    watcher.kill()
    run_round(process)
    young = weft("kmemleak", "--json", "--than", "1min", tasks(), "after-exec", status=7).stdout
    assert [(row["objects"], row["allocations"]) for row in objects(young)] == [(0, 1)]


def test_a_return_that_cannot_be_seen_is_a_loss():
    """This malloc jumps to code that has no symbol and no table, and its caller is a library."""
    Path("hidden.s").write_text(
        ".globl je_malloc; .type je_malloc, @function; je_malloc: jmp *target(%rip); .nops 10;"
        ".size je_malloc, .-je_malloc; .data; .globl target; .hidden target; target: .quad sbrk\n"
        '.section .note.GNU-stack, "", @progbits\n'
    )
    Path("user.c").write_text(
        "void *je_malloc(long), *volatile sink;"
        "void use(void) { for (int i = 0; i < 5; i++) sink = je_malloc(16); }"
    )
    Path("main.c").write_text("void use(void); int main(void) { use(); }")
    run("gcc", "-shared", "hidden.s", "-o", "hidden.so")
    run("gcc", "-shared", "-fPIC", "user.c", "./hidden.so", "-o", "user.so")
    run("gcc", "main.c", "./user.so", "-Wl,-rpath-link,.", "-o", "main")
    result = weft("kmemleak", "--json", "./main")
    assert "lost 5 calls of allocators" in result.stderr
    assert "warning" in objects(result.stdout)[0]


def test_a_program_with_no_allocator_to_find_says_so():
    program = build("heap_family.c", "-O2", "-static", "-s")
    assert "found no allocator" in weft("kmemleak", program).stderr


@pytest.mark.parametrize(
    "words, phrase",
    [
        ([], "a command, -p or -G"),
        (["-C", 0, "true"], "a command, -p or -G"),
        (["-d", "weft.data"], "--data"),
        (["-N", 5, "true"], "--exit-after"),
        (["-m", 16, "true"], "--mmap-pages"),
        (["--alloc", "func:malloc", "true"], "with --free"),
        (["--pprof", "missing/heap.pb.gz", "true"], "cannot write missing/heap.pb.gz"),
    ],
)
def test_what_is_refused(words, phrase):
    one_line_error(weft("kmemleak", *words, status=None), phrase)


def test_exports_hold_the_same_bytes():
    need_tools("go")
    files = "--flame-graph", "folded", "--svg", "leaks.svg", "--pprof", "heap.pb.gz"
    rows = whole(weft("kmemleak", "--json", *files, build("heap_family.c", "-O2")).stdout)
    total = sum(row["bytes"] for row in rows)
    expected = Counter()
    for row in rows:
        expected[";".join(reversed(row["stack"]))] += row["bytes"]
    lines = [line.rsplit(" ", 1) for line in Path("folded").read_text().splitlines()]
    assert {stack: int(size) for stack, size in lines} == +expected

    titles = [title.text for title in ElementTree.parse("leaks.svg").iterfind(".//{*}title")]
    assert f"all ({total} bytes, 100.00%)" in titles
    assert any(title.startswith("leak_moved (9000000 bytes") for title in titles)

    pprof = "go", "tool", "pprof", "-top", "-nodefraction=0"
    top = run(*pprof, "-unit=B", "heap.pb.gz", timeout=400).stdout
    assert f"of {total}B total" in top and re.search(r"^ *315B .* leak_posix_memalign$", top, re.M)
    top = run(*pprof, "-inuse_objects", "heap.pb.gz", timeout=400).stdout
    assert re.search(r"^ *3 .* leak_nothing_sized$", top, re.M)


def test_selectors_export_too():
    weft("kmemleak", *LEAKS, "--flame-graph", "folded", server())
    rows = whole(weft("kmemleak", "--json", *LEAKS, "-g", server()).stdout)
    assert sorted(Path("folded").read_text().splitlines()) == sorted(
        f"{';'.join(reversed(row['stack']))} {row['bytes']}" for row in rows
    )


SQL = """
create table t(id integer primary key, name text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
insert into t select i, printf('%.*c', i % 40 + 1, 'x') from n;
create index by_name on t(name);
select sum(plant(id, upper(name))) from t;
select count(*) from t where id % 3 = 0 and plant(id, name) > 100;
"""


def comparable(names):
    """The named functions from the allocator's caller to the shell. The tools spell libc's own
    functions differently, and only weft has a name for a function with no symbol."""
    return tuple(name for name in names if name and re.match("leak_|plant$|sqlite3", name))


def test_planted_leaks_in_sqlite_equal_valgrinds():
    need_tools("sqlite3", "valgrind")
    plugin = build("heap_plugin.c", "-O2", "-shared", "-fPIC", name="plugin.so")
    command = "/usr/bin/sqlite3", "-init", "/dev/null", ":memory:", f".load {plugin}", SQL
    ours, theirs = Counter(), Counter()
    for row in leaks(*command):
        stack = comparable(name for name in row["stack"] if "+0x" not in name)
        ours[stack, "bytes"] += row["bytes"]
        ours[stack, "blocks"] += row["objects"]

    flags = "--leak-check=full --show-leak-kinds=all --num-callers=200 --run-libc-freeres=no"
    more = "--keep-debuginfo=yes --undef-value-errors=no --xml=yes --xml-file=valgrind.xml"
    run("valgrind", *flags.split(), *more.split(), *command)
    for error in ElementTree.parse("valgrind.xml").iterfind("error"):
        stack = comparable(frame.findtext("fn") for frame in error.iterfind("stack/frame"))
        # A lost block's total includes those that it points to, which have their own records.
        direct = re.search(r"\(([\d,]+) direct", error.findtext("xwhat/text"))
        size = direct[1].replace(",", "") if direct else error.findtext("xwhat/leakedbytes")
        theirs[stack, "bytes"] += int(size)
        theirs[stack, "blocks"] += int(error.findtext("xwhat/leakedblocks"))

    # The loader's lists for the plug-in are longer under valgrind, which preloads two libraries.
    for sums in ours, theirs:
        del sums[("sqlite3_load_extension",), "bytes"]
    assert ours == theirs
    planted = {name for stack, _ in ours for name in stack if name.startswith("leak_")}
    assert len(planted) == 7


def test_a_library_and_inner_functions_that_call_musls_malloc():
    """Its malloc is a jump to code with no symbol, and so is the part of fopen that calls that."""
    need_tools("musl-gcc")
    flags = "-O2", "-shared", "-fPIC", "-Dmain=run"
    build("heap_family.c", *flags, compiler="musl-gcc", name="family.so")
    Path("main.c").write_text(
        "#include <stdio.h>\nint run(void); void *volatile sink;"
        'void leak_file(void) { sink = fopen("/dev/null", "r"); }'
        "int main(void) { leak_file(); return run(); }"
    )
    run("musl-gcc", "main.c", "./family.so", "-o", "main")
    found = by_site(leaks("./main"))
    assert found.pop("leak_file")[1] == 1
    assert found == times(3, FAMILY)
