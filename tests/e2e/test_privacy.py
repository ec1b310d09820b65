"""What a recording holds and who can read it, against planted secrets. See docs/privacy.md."""

import ctypes
import gzip
import json
import os
import re
import shutil
import stat
import struct
from pathlib import Path

import pytest
from harness import NOBODY, ROOT, WEFT, build, need_root, need_tools, one_line_error, run, weft
from remote_harness import Receiver
from trace_harness import backends, texts, trace_text, tracer

READS = ["read", "pread", "readv", "preadv", "preadv2"]
WRITES = """write pwrite writev pwritev pwritev2 vmsplice setxattr fsetxattr sendto sendmsg
    setsockopt mq_timedsend request_key""".split()
ENVIRONMENT = {**os.environ, "TOKEN": "hush-environment"}
EXPORTS = "json chrome perfetto flame-graph graphviz svg pprof".split()
OLD = ROOT / "tests" / "recordings" / "format-1.weft"


def unpacked(path):
    """Every byte of a recording, with its chunks decompressed. See docs/format.md."""
    zstd = ctypes.CDLL("libzstd.so.1")
    data, found = Path(path).read_bytes(), b""
    at = 16
    while at < len(data):
        mark, stored, size = struct.unpack_from("<4s8xII", data, at)
        room, payload = ctypes.create_string_buffer(size), data[at + 56 : at + 56 + stored]
        sizes = ctypes.c_size_t(size), ctypes.c_size_t(stored)
        assert mark == b"WFCK"
        assert not stored or zstd.ZSTD_decompress(room, sizes[0], payload, sizes[1]) == size
        found += room.raw
        at += 56 + stored
    return data + found


def secrets_in(data):
    return {name.decode() for name in re.findall(rb"hush-?([a-z_2]*)", data)}


def planted():
    for name in READS:
        Path(name).write_text(f"hush-{name}\n")
    return build("secrets.c")


def check_clean(data, printed):
    assert secrets_in(data) == set()
    assert bytes.fromhex(printed)[:6] not in data and printed[:12].encode() not in data


def syscalls(*words):
    return weft("trace", "-i", *words).stderr


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize(
    "command",
    [
        "record -d r",
        "live -d r",
        "record -d r -E syscall:write",
        "record -d r --strsize 0",
        "record -d r --rotate 1G",
        "record -d r --flight 60s --save-on syscall:execve",
        "trace record -o r",
        "trace record -o r --call-graph dwarf",
        "trace record -o r -e syscall:*",
        "ptrace record -o r",
        "ptrace record -o r --call-graph dwarf",
        "trace -o /dev/null -e syscall:*//push=r/",
        "top -o /dev/null -e syscall:*//push=r/",
    ],
)
def test_a_recording_holds_no_data(command):
    first, *rest = command.split()
    words = tracer("ptrace") if first == "ptrace" else [tracer()[0], first]
    printed = run(*words, *rest, planted(), env=ENVIRONMENT).stdout[:32]
    data = unpacked("r")
    check_clean(data, printed)
    assert b"kept-path" in data and mode_of("r") == 0o600


@backends
def test_paths_sizes_and_addresses_stay(backend):
    run(*tracer(backend), "record", planted())
    shown = syscalls("weft.data")
    for wanted in [
        r"write\(fd: \d+<.*/kept-path>, buf: 0x\w+, count: 10\) += 10",
        r"readv\(.*vec: \[\{ .iov_base: 0x\w+, .iov_len: 256 \}\], vlen: 1\) += 11",
        r"sendmsg\(.*\.iov_base: 0x\w+, .iov_len: 12 ",
        r"getrandom\(ubuf: 0x\w+, len: 16\) += 16",
        r"NODELAY, optval: \[1\], optlen: 4",
        r"FASTOPEN_KEY|optname: 33, optval: 0x\w+, optlen: 16",
        r"level: ALG, optname: 1, optval: 0x\w+, optlen: 4",
        r"ptrace\(request: POKEDATA, pid: -1, addr: 0x\w+\)",
        r"\.port: 4321, \.addr: 127\.0\.0\.9",
        r'name: "user.kept"',
        r'"kept-argument"\], envp: 0x',
    ]:
        assert re.search(wanted, shown), wanted


@backends
def test_data_is_there_when_asked_for(backend):
    """This also shows that the planted secrets are ones that the other tests would find."""
    printed = run(*tracer(backend), "record", "--strsize", 32, planted(), env=ENVIRONMENT).stdout
    data = unpacked("weft.data")
    for name in READS + WRITES:
        assert f"hush-{name}".encode() in data
    assert bytes.fromhex(printed) in data
    assert b"hush-environment" not in data and b"hush-execve" not in data
    shown = syscalls("weft.data")
    assert 'optval: "hush"' in shown and f"data: 0x{b'hush-ptr'[::-1].hex()}" in shown


@backends
def test_trace_shows_data(backend):
    shown = trace_text(planted(), backend=backend)
    assert secrets_in(shown.encode()) >= {*READS, *WRITES}


@backends
def test_strsize_is_where_data_is_cut(backend):
    text = "".join(f"{number:04}," for number in range(1000))

    def written(*words):
        return texts("-e", "write", *words, "dd", "bs=5000", "status=none", **options)[0]

    options = {"backend": backend, "input": text}
    assert f'buf: "{text[:32]}"...' in written()
    for asked, given in (1, 1), (100, 100), (4096, 4096), (99999, 4096):
        assert f'buf: "{text[:given]}"...' in written("--strsize", asked)
    assert re.search(r"buf: 0x\w+, count: 5000", written("--strsize", 0))

    shown = trace_text("--strsize", 7, planted(), backend=backend)
    for name in "iov_base", "optval", "_callout_info":
        assert re.search(rf'{name}: "hush-\w\w"\.\.\.', shown)
    assert not re.search(r"hush-\w{3}", shown) and '"kept-path"' in shown


@backends
def test_strsize_holds_for_each_part_of_a_vector(backend):
    script = "import os; os.writev(1, [b'a' * 5000, b'b' * 90, b'c' * 200])"
    words = ["-e", "writev", "--strsize", 100, "/usr/bin/python3", "-c", script]
    parts = re.findall(r'iov_base: "(\w+)"(\.*)', texts(*words, backend=backend)[0])
    assert parts == [("a" * 100, "..."), ("b" * 90, ""), ("c" * 100, "...")]


def test_no_export_or_merge_has_data():
    need_root()
    printed = weft("record", planted(), env=ENVIRONMENT).stdout
    for name in EXPORTS:
        weft("dump", f"--{name}", "-o", name)
        data = Path(name).read_bytes()
        check_clean(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data, printed)
    weft("dump", "--uftrace", "-o", "folder")
    check_clean(b"".join(path.read_bytes() for path in Path("folder").iterdir()), printed)
    check_clean(weft("dump").stdout.encode(), printed)
    weft("merge", "weft.data", OLD, "-o", "both")
    check_clean(unpacked("both"), printed)
    assert b"kept-path" in Path("json").read_bytes() and b"kept-path" in unpacked("both")


def test_a_stream_to_recv_has_no_data(start):
    need_root()
    receiver = Receiver(start)
    printed = weft("record", *receiver.flags, "-d", "plain", planted(), env=ENVIRONMENT).stdout
    weft("record", *receiver.flags, "-d", "asked", "--strsize", 32, planted())
    receiver.stop()
    check_clean(unpacked("inbox/plain"), printed)
    assert b"hush-write" in unpacked("inbox/asked")


@pytest.mark.parametrize("stacks", ["dwarf", "fp"])
def test_a_profile_holds_no_stack_or_registers(stacks):
    need_root()
    Path("spin.c").write_text(
        r"""
        int main(void) {
            volatile char stack[512];
            for (int i = 0; i < 512; i++) stack[i] = "hush-sp!"[i % 8];
            __asm__ volatile("push %%rbp; mov %0, %%rbp; mov (%0), %%rbx; mov $300000000, %%ecx;"
                             "1: dec %%ecx; jnz 1b; pop %%rbp" : : "r"(stack) : "rbx", "rcx");
        }"""
    )
    program = build(Path("spin.c").resolve(), "-O2", "-mno-red-zone")
    weft("profile", "--call-graph", stacks, program)
    word = int.from_bytes(b"hush-sp!", "little")
    # The low bytes of the word as a varint, less the first, which an offset of one would change.
    varint = bytes(word >> shift & 0x7F | 0x80 for shift in range(7, 49, 7))
    data = unpacked("weft.data")
    assert b"main" in data and b"hush" not in data and varint not in data


def test_what_needs_data_says_what_to_add():
    need_root()
    program, selector = planted(), 'syscall:write/buf ~ "hush*"/'
    chosen = ["-e", "write", "--filter", 'buf ~ "hush*"']
    weft("record", "-d", "plain", program)
    for words in [
        ["trace", "-i", "plain", *chosen],
        ["trace", "-i", "plain", "-e", selector],
        ["top", "-d", "plain", "-e", "syscall:write//key=buf/"],
        ["top", "-d", "plain", "-e", "syscall:writev//key=arg2/"],
        ["trace", "record", *chosen, program],
        ["trace", "record", "-e", selector, program],
        ["trace", "--strsize", 0, *chosen, program],
        ["trace", "-e", selector + "push=pushed/", program],
        ["record", "--flight", "1s", "--save-on", selector, program],
    ]:
        one_line_error(weft(*words, status=None), "holds only an address", "--strsize")

    weft("trace", "record", "-o", "chosen", "--strsize", 32, *chosen, program)
    assert syscalls("chosen", *chosen).count("hush-write") == 1
    saved = weft("record", "--strsize", 8, "--flight", "9s", "--save-on", selector, program)
    assert "saved window 1" in saved.stderr
    weft("top", "--json", "-o", "rows", "-e", selector + "key=buf/", program)
    assert "hush-write" in Path("rows").read_text()
    assert "kept-path" in syscalls("plain", "-e", "write", "--filter", "count == 10")


def test_strsize_is_refused_where_it_means_nothing():
    for words in ["trace", "-i", OLD], ["top", "-e", "syscall:*", "-d", OLD]:
        one_line_error(weft(*words, "--strsize", 9, status=2), "--strsize when reading a file")
    one_line_error(weft("record", "--strsize", "all", "true", status=2), "must be a number")


@pytest.mark.parametrize("umask", [0, 0o777])
def test_files_are_private_whatever_the_umask(umask, start):
    need_root()
    Path("config.toml").write_text("[bpf.cpu_util]\n")
    commands = [
        "record -d {} true",
        "profile -d {} true",
        "trace -o {} true",
        "trace record -o {} true",
        "trace -o /dev/null -e syscall:*//push={}/ true",
        "trace -o /dev/null --flame-graph {} true",
        "collect config.toml -o {} -- true",
        f"top -e syscall:* -d {OLD} -o {{}}",
        f"merge {OLD} {OLD} -o {{}}",
        f"report -d {OLD} --html {{}}",
        f"dump -d {OLD} --perfetto -o {{}}",
    ]
    for number, command in enumerate(commands):
        name = f"file{number}"
        if not umask:
            Path(name).touch()
            os.chmod(name, 0o666)
        weft(*command.format(name).split(), umask=umask)
        assert mode_of(name) == 0o600, command

    weft("dump", "-d", OLD, "--uftrace", "-o", "folder", umask=umask)
    receiver = Receiver(start, prefix=["sh", "-c", f'umask {umask:o}; exec "$@"', "sh"])
    weft("record", *receiver.flags, "-d", "sent", "true", umask=umask)
    receiver.stop()
    for folder in "folder", "inbox":
        assert mode_of(folder) == 0o700
        assert {mode_of(path) for path in Path(folder).iterdir()} == {0o600}


def test_an_export_replaces_all_of_an_older_file():
    Path("older").write_text("x" * 1_000_000)
    os.chmod("older", 0o644)
    os.symlink("older", "link")
    weft("dump", "-d", OLD, "--chrome", "-o", "link")
    assert json.loads(Path("older").read_text()) and mode_of("older") == 0o600


def test_standard_output_is_made_private_only_for_a_recording():
    script = f"""umask 022
        {WEFT} record --no-event -d - true >recording
        {WEFT} report -d recording >report
        {WEFT} dump -d recording -o /dev/stdout >dump"""
    run("sh", "-ec", script)
    assert [mode_of(name) for name in ("recording", "report", "dump")] == [0o600, 0o644, 0o644]


def test_another_users_files():
    need_root()
    need_tools("setpriv")
    nobody = [*NOBODY, shutil.copy(WEFT, "./weft")]
    weft("record", "true")
    weft("dump", "--uftrace", "-o", "folder")
    for name, remedy in ("weft.data", "chown 65534 weft.data"), ("folder", "chown -R 65534 folder"):
        refused = run(*nobody, "report", "-d", name, status=1)
        one_line_error(refused, "only its owner, root, can read", remedy)

    os.chown("weft.data", 65534, 65534)
    Path("shared").write_text("kept")
    os.chmod("shared", 0o666)
    one_line_error(run(*nobody, "dump", "-o", "shared", status=1), "cannot be made private")
    assert Path("shared").read_text() == "kept"
    # The temporary recording is opened again by name.
    assert "# DURATION" in run(*nobody, "live", "--no-event", "true", umask=0o777).stdout
