"""Debug information serves names, values, lines and unwinding, wherever it is kept."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT_S, WEFT, counts, need_root, need_tools, run, wait_until, weft
from source_harness import ROUNDS, build_sources, check_samples, check_values, commonest_sample

# With this, the only unwind tables are in .debug_frame.
NO_EH_FRAME = "-fno-asynchronous-unwind-tables"
SERVER = "http://127.0.0.1:8002"
RUNS_ANOTHER = """#include <stdio.h>
#include <unistd.h>
#include <sys/wait.h>
int main(void) { fork() ? wait(0), puts("ended") : execl("./prog", "prog", NULL); }
"""


def check_everything():
    need_root()
    check_values()
    check_samples()


def compress(kind, *paths):
    for path in paths:
        run("objcopy", f"--compress-debug-sections={kind}", path)
        assert re.search(r"\.zdebug_| E?CE? +0 +0 ", run("readelf", "-SW", path).stdout)


def separate(name="prog.debug"):
    run("objcopy", "--only-keep-debug", "prog", name)
    run("strip", "prog")


def share(*flags):
    need_tools("dwz")
    shutil.copy("prog", "twin")
    run("dwz", *flags, "-m", "shared.debug", "prog", "twin")
    os.unlink("twin")
    assert b"GREEN" in Path("shared.debug").read_bytes()
    assert b"GREEN" not in Path("prog").read_bytes()


@pytest.mark.parametrize("kind", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(kind):
    build_sources(NO_EH_FRAME)
    compress(kind, "prog")
    check_everything()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_compressed_file_behind_a_debug_link(compiler):
    build_sources(NO_EH_FRAME, compiler=compiler)
    separate()
    compress("zstd", "prog.debug")
    run("objcopy", "--add-gnu-debuglink=prog.debug", "prog")
    check_everything()


def test_the_file_that_dwz_shares():
    build_sources()
    share()
    compress("zstd", "prog", "shared.debug")
    check_everything()


def test_a_supplementary_file_of_dwarf_5_is_refused():
    build_sources()
    share("--dwarf-5")
    result = weft("--no-event", "-a", "-P", ".", "./prog")
    assert "dwz --dwarf-5" in result.stderr and "work()" in result.stdout


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("form", ["dwo", "dwp"])
def test_split_units(compiler, version, form):
    build_sources("-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    if form == "dwp":
        # GNU's knows only DWARF 4.
        packer = "dwp" if version == 4 else "llvm-dwp"
        need_tools(packer)
        run(packer, "main.dwo", "work.dwo", "-o", "prog.dwp")
        os.unlink("main.dwo"), os.unlink("work.dwo")
    check_everything()


def test_split_units_that_were_compressed_and_moved_with_the_program(monkeypatch):
    os.mkdir("built")
    with monkeypatch.context() as inside:
        inside.chdir("built")
        build_sources("-gsplit-dwarf")
        compress("zstd", "prog", "main.dwo", "work.dwo")
    for name in "prog", "main.dwo", "work.dwo":
        os.rename(f"built/{name}", name)
    check_everything()


@pytest.mark.parametrize("stand_in", ["another build's", "a fifo", "a cut package"])
def test_a_wrong_split_unit_gives_no_values(stand_in):
    build_sources("-gsplit-dwarf", "-gdwarf-4")
    run("dwp", "main.dwo", "work.dwo", "-o", "whole.dwp")
    os.unlink("work.dwo")
    if stand_in == "a fifo":
        os.mkfifo("work.dwo")
    elif stand_in == "a cut package":
        Path("prog.dwp").write_bytes(Path("whole.dwp").read_bytes()[:600])
    else:
        run("gcc", "-O0", "-gsplit-dwarf", "-gdwarf-4", "-Dlabel=other", "-c", "work.c")
    replay = weft("--no-event", "-a", "-P", ".", "./prog").stdout
    assert "handle(7)" in replay and "work()" in replay


def environment(url):
    """Nothing but the given server can be asked, and no proxy."""
    kept = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    return {**kept, "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve())}


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


@pytest.fixture
def serve(start, tmp_path):
    """Moves files to a debuginfod, which has only loopback. Returns the words that join it."""
    need_root()
    need_tools("debuginfod")

    def start_server(*paths):
        ids = [build_id(path) for path in paths]
        for path in paths:
            shutil.move(path, tmp_path)
        script = 'ip link set lo up; echo up; exec debuginfod -d :memory: -p 8002 -F "$0" >&2'
        quiet = {"env": environment(""), "stderr": subprocess.DEVNULL}
        server = start("unshare", "--net", "sh", "-c", script, tmp_path, **quiet)
        assert server.stdout.readline() == "up\n"
        inside = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
        for wanted in ids:
            find = [*inside, "debuginfod-find", "debuginfo", wanted]

            def is_served():
                status = run(*find, env=environment(SERVER), status=None).returncode
                shutil.rmtree("cache")
                return status == 0

            wait_until(is_served, "debuginfod has read the file")
        return server, inside

    return start_server


@pytest.fixture
def silent_server():
    """It takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT_S)
        yield listener, environment(f"http://127.0.0.1:{listener.getsockname()[1]}")


def test_debuginfod_serves_every_use_and_then_its_cache_does(serve):
    build_sources(NO_EH_FRAME)
    share()
    separate()
    compress("zstd", "prog.debug")
    server, inside = serve("prog.debug", "shared.debug")
    for check in check_values, check_samples:
        shutil.rmtree("cache", ignore_errors=True)
        assert check(before=inside, env=environment(SERVER)).stderr.count("debuginfod") == 0
    server.kill()
    server.wait()
    check_values(env=environment("http://127.0.0.1:0"))


def test_debuginfod_serves_the_libraries_that_a_program_starts_with(serve):
    build_sources("-fPIC")
    run("gcc", "-shared", "work.o", "-o", "libwork.so")
    run("gcc", "main.o", "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "prog")
    run("objcopy", "--only-keep-debug", "libwork.so", "work.debug")
    run("strip", "libwork.so")
    _, inside = serve("work.debug")
    words = "--no-event", "--no-libcall", "-a", "-P", ".@libwork", "./prog"
    assert 'work(7, "text", GREEN)' in run(*inside, WEFT, *words, env=environment(SERVER)).stdout


def test_no_server_is_asked_unless_one_is_named(serve):
    build_sources()
    separate()
    _, inside = serve("prog.debug")
    unset = {name: value for name, value in environment("").items() if name != "DEBUGINFOD_URLS"}
    for names in unset, environment(""):
        run(*inside, WEFT, "profile", "./prog", ROUNDS, env=names)
        assert commonest_sample()[0][0].startswith("prog+0x") and not Path("cache").exists()


def test_a_silent_server_costs_no_calls_and_is_named(silent_server):
    listener, names = silent_server
    build_sources()
    separate()
    # The library would wait for a day, and so the run would time out.
    names["DEBUGINFOD_TIMEOUT"] = "86400"
    result = weft("record", "--no-event", "-P", ".", "./prog", env=names)
    assert f"`debuginfod-find debuginfo {build_id('prog')}`" in result.stderr
    assert counts()["usleep"] == 1 and sum(name.startswith("prog+0x") for name in counts()) >= 3
    with listener.accept()[0] as connection:
        assert f"/buildid/{build_id('prog')}/debuginfo".encode() in connection.recv(4096)


def test_a_server_that_is_down_is_named():
    build_sources()
    separate()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        names = environment(f"http://127.0.0.1:{unused.getsockname()[1]}")
        result = weft("record", "--no-event", "./prog", env=names)
    assert re.search(r"cannot fetch debug information for \S+/prog .*refused", result.stderr)
    assert counts()["usleep"] == 1


def test_a_running_program_does_not_wait_for_the_server(start, silent_server):
    """The server answers only once the program has run the stripped file, and has ended."""
    listener, names = silent_server
    build_sources("-static")
    separate()
    Path("first.c").write_text(RUNS_ANOTHER)
    run("gcc", "-static", "-g", "first.c", "-o", "first")
    recorder = start(WEFT, "record", "--no-event", "-P", ".", "./first", env=names)
    assert recorder.stdout.readline() == "ended\n"
    body = Path("prog.debug").read_bytes()
    with listener.accept()[0] as connection:
        assert build_id("prog").encode() in connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
        assert "prog came from debuginfod too late" in recorder.stderr.read()
    assert recorder.wait() == 0 and "work" not in counts()
    weft("record", "--no-event", "-P", ".", "./first", env=names)
    assert counts()["work"] == 1
