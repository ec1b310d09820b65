"""libweft as a library, and under `weft record`."""

import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    ROOT,
    WEFT,
    build,
    counts,
    lost,
    one_line_error,
    perfetto,
    record,
    report,
    run,
    weft,
)
from span_harness import (
    BUILD,
    INCLUDE,
    SHARED,
    SOME_LABELS,
    STATIC,
    check_kinds,
    outline,
    spans_program,
)
from why_harness import sql

EXPORTS = """weft_admit weft_begin weft_begin_async weft_counter weft_end weft_epoch weft_instant
    weft_is_enabled weft_listen weft_log weft_site_emit weft_site_log weft_stop_listening""".split()
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", INCLUDE]
NESTED = [
    "nested() {",
    " span:outer() {",
    "  leaf();",
    "  span:inner(row=-7) {",
    "   leaf();",
    "  } /* span:inner */",
    "  leaf();",
    " } /* span:outer */",
    "} /* nested */",
]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ["-O2", *STATIC]),
        ("gcc", ["-O0", "-pg", *SHARED]),
        ("gcc", ["-O2", "-static", *STATIC]),
        ("clang", ["-O2", "-fno-pie", "-no-pie", *SHARED]),
        ("clang", ["-O1", "-finstrument-functions", *STATIC]),
    ],
)
def test_spans_nest_with_calls(compiler, flags):
    record(spans_program(*flags, compiler=compiler), "nested")
    assert outline("-F", "nested") == NESTED
    assert '/* instant:mark (target="app" level=trace) */' in weft("replay").stdout
    assert counts()["span:inner"] == 1 and not [name for name in counts() if "weft" in name]


def test_a_span_may_cross_functions_and_be_jumped_out_of():
    record("--no-libcall", spans_program("-O0", *STATIC), "across", "jumps")
    assert outline("-F", "across") == [
        "across() {",
        " opener() {",
        "  span:across();",
        " } /* opener */",
        " span:across() { /* resumed */",
        "  leaf();",
        "  closer();",
        " } /* span:across */",
        " closer() { /* resumed */",
        "  leaf();",
        " } /* closer */",
        "} /* across */",
    ]
    assert [counts()[f"span:{name}"] for name in ("across", "catcher", "abandoned")] == [1, 1, 1]
    assert "remaining" not in weft("replay").stdout


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_an_exception_ends_a_span(compiler):
    flags = ["-std=c++11", "-O1", "-Wold-style-cast", *STRICT, *STATIC]
    run(compiler, PROGRAMS / "span_throws.cc", *flags, "-o", "throws")
    record("--no-libcall", "./throws")
    assert outline("-F", "holder")[1:4] == [
        " span:held(code=1, odd=true) {",
        "  thrower();",
        " } /* span:held */",
    ]
    assert 'instant:log (message="caught 1"' in weft("replay").stdout


def test_every_kind_reaches_perfetto_and_the_views():
    record(spans_program(), "kinds")
    weft("dump", "--perfetto", "-o", "trace")
    check_kinds("trace")
    assert report()["span:job"].total_ns > 20e6 and counts()["span:upload"] == 1
    assert 'float=0.1, bool=true, text="café \\x1b[0m"' in weft("replay").stdout
    for words in ["--chrome"], ["--uftrace", "-o", "uftrace.data"], []:
        weft("dump", *words)
    assert "span:labelled" in run("uftrace", "replay").stdout


@pytest.mark.parametrize(
    "text, kept",
    [
        ("INFO", "outer"),
        (" warn , app::db = Debug ", "inner"),
        ("trace,app::db=off", "outer mark"),
        ("app", "outer inner mark"),
        ("app::db=trace,app=error", "inner"),
        ("other", ""),
        ("trace/^(in|ou)[a-z]+r$", "outer inner"),
        ("/k", "mark"),
    ],
)
def test_a_filter_chooses_by_level_target_and_name(text, kept):
    record("--log-filter", text, spans_program(), "nested")
    found = re.findall(r"\| +(?:/\* instant|span):(\w+)", weft("replay").stdout)
    assert found == kept.split()


@pytest.mark.parametrize("text, phrase", [("app=loud", "a level must be"), ("/(a", "lacks a )")])
def test_a_bad_filter_is_refused(text, phrase):
    one_line_error(record("--log-filter", text, "true", status=2), text, phrase)


def test_the_options_for_calls_work_on_spans():
    program, alone = spans_program(), [
        "span:outer() {",
        " span:inner(row=-7);",
        "} /* span:outer */",
    ]
    record("--no-calls", program, "nested")
    assert outline() == alone
    record("--no-tsc", "-F", "span:inner", program, "nested")
    assert outline() == ["span:inner(row=-7) {", " leaf();", "} /* span:inner */"]
    record(program, "nested")
    assert outline("--no-calls") == alone


def test_forks_signal_handlers_and_crashes():
    printed = record(
        spans_program(), "signals=300", "forks", "crash", status=-signal.SIGKILL
    ).stdout
    found = counts()
    assert found["span:interrupted"] + found["span:handler"] + lost("spans") == int(
        printed.split()[0]
    )
    assert (found["span:parent"], found["span:child"]) == (1, 1)
    assert re.search(r"\[\d\] span:doomed", weft("replay", "-F", "crash").stdout)


def test_a_label_may_have_the_name_of_a_field():
    Path("keys.c").write_text(
        """#include <weft.h>
           int main(void) {
               WEFT_END(WEFT_BEGIN_ASYNC(WEFT_INFO, "app", "job", WEFT_INT("level", 9)));
           }"""
    )
    record(build(Path("keys.c").resolve(), *STATIC))
    assert sql("select args from spans") == [('{"level":9,"target":"app","weft_level":"info"}',)]


def test_eight_threads_lose_none_of_ten_million():
    record(spans_program(), "threads=1250000")
    assert (counts()["span:many"], counts()["span:some"], lost("spans")) == (9_990_000, 10_000, 0)
    weft("dump", "--perfetto", "-F", "span:some", "-o", "trace")
    assert perfetto("trace", SOME_LABELS) == [[["10000", "10000"]]]


def test_each_attach_takes_the_spans(start):
    program = start(spans_program("-O2", *SHARED))
    for _ in range(3):
        print("enabled=0", file=program.stdin)
        program.stdout.readline()
        recorder = start(WEFT, "record", "--no-event", "-p", program.pid)
        assert recorder.stderr.readline() == "weft: recording\n"
        print("nested", file=program.stdin)
        program.stdout.readline()
        recorder.terminate()
        assert recorder.wait() == 0 and outline("-F", "nested") == NESTED


def test_another_language_uses_the_plain_functions():
    script = f"""import ctypes as c
lib = c.CDLL("{BUILD}/libweft.so")
lib.weft_begin.restype = c.c_uint64
class Label(c.Structure):
    _fields_ = ("key", c.c_char_p), ("type", c.c_uint64), ("number", c.c_uint64)
for i in range(4):
    span = lib.weft_begin(3, b"py", b"step %d" % (i % 2), c.byref(Label(b"i", 1, i)), c.c_size_t(1))
    lib.weft_log(2, b"py", b"inside")
    lib.weft_end(c.c_uint64(span))
"""
    record("--no-calls", "--log-filter", "info", "/usr/bin/python3", "-c", script)
    assert outline() == [f"span:step {i % 2}(i={i});" for i in range(4)]
    assert weft("replay").stdout.count('message="inside"') == 4


def test_it_exports_only_its_own_names_and_needs_only_libc():
    for words in ["-D", BUILD / "libweft.so"], ["-g", BUILD / "libweft.a"]:
        lines = run("nm", "--defined-only", *words).stdout.splitlines()
        assert sorted(line.split()[2] for line in lines if line.count(" ") == 2) == EXPORTS
    dynamic = run("readelf", "-d", BUILD / "libweft.so").stdout
    assert re.findall(r"(?:NEEDED|SONAME).*\[(.*)\]", dynamic) == ["libc.so.6", "libweft.so.1"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_header_is_strict_c11_and_can_be_compiled_away(compiler):
    source = ROOT / "examples" / "server" / "server.c"
    run(compiler, "-std=c11", *STRICT, "-Wno-missing-field-initializers", "-c", source)
    run(
        compiler,
        "-std=c11",
        *STRICT,
        "-Wno-missing-field-initializers",
        "-DWEFT_DISABLE",
        "-c",
        source,
    )
    assert (
        "weft" not in run("nm", "server.o").stdout
        and b"connection" not in Path("server.o").read_bytes()
    )
    assert run(build("spans.c", INCLUDE, "-DWEFT_DISABLE"), "kinds").stdout == "done\n"


def test_the_example_builds_against_the_installed_library(start):
    run(
        "meson",
        "install",
        "-C",
        ROOT / "build",
        "--no-rebuild",
        "--destdir",
        Path("root").resolve(),
    )
    shutil.copytree(ROOT / "examples" / "server", ".", dirs_exist_ok=True)
    os.chmod(".", 0o777)
    directory = next(Path("root").resolve().rglob("weft.pc")).parent
    environment = {
        **os.environ,
        "PKG_CONFIG_PATH": str(directory),
        "PKG_CONFIG_SYSROOT_DIR": str(Path("root").resolve()),
        "LD_LIBRARY_PATH": str(directory.parent),
        "WEFT_SOCKET": "server.sock",
    }
    run(
        "sh",
        "-c",
        "cc server.c $(pkg-config --cflags --libs weft) -pthread -o server",
        env=environment,
    )
    port = int(start("./server", env=environment).stdout.readline().split()[1])
    Path("server.toml").write_text(Path("server.toml").read_text().replace("/tmp/", ""))
    collector = start(WEFT, "collect", "server.toml", "--data", "weft.data")
    assert collector.stderr.readline() == "weft: recording\n"
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"hello")
        client.shutdown(socket.SHUT_WR)
        assert client.makefile().read() == "HELLO"
    collector.terminate()
    assert collector.wait() == 0
    assert counts() == {"span:request": 1, "span:shout": 1, "span:connection": 1}
