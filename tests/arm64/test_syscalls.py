"""Syscalls with Arm's own numbers and structs: against planted values, and against strace."""

import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, WEFT, build, need_root, run
from trace_harness import backends, check_shown, objects, parse, texts, tracer

BARE = ["-O1", "-static", "-nostdlib", "-ffreestanding", "-fno-stack-protector"]
ARM_32 = ["--target=armv7-linux-gnueabihf", "-marm"]

# strace has names for these numbers, which the kernel refuses to a program of today's 32-bit ABI.
NOT_IN_EABI = set(
    """waitpid time break oldstat umount stime alarm oldfstat utime stty gtty ftime prof signal lock
    mpx ulimit oldolduname sgetmask ssetmask getrlimit select oldlstat readdir mmap profil ioperm
    socketcall olduname iopl idle syscall ipc modify_ldt create_module get_kernel_syms afs_syscall
    vm86 query_module getpmsg putpmsg memfd_secret""".split()
)

ARM_32_LINES = """\
open(filename: "made", flags: RDWR|CREAT|LARGEFILE, mode: 0640) = 3
open(filename: ".", flags: RDONLY|DIRECTORY) = 5
ftruncate64(fd: 3<*/made>, length_low: 5, length_high: 1) = 0
pwrite64(fd: 3<*/made>, buf: "abc", count: 3, pos_l: 7) = 3
fstat64(fd: 3<*/made>, statbuf: { .st_mode: S_IFREG|0640, .st_size: 4294967301 }) = 0
fadvise64_64(fd: 3<*/made>, advice: DONTNEED, offset_low: 1, len_low: 2) = 0
epoll_wait(epfd: 4<*>, events: [{ .events: EPOLLIN, .data: 0x1122334455 }], maxevents: 2*) = 1
writev(fd: 1<*>, vec: [{ .iov_base: "hi", .iov_len: 2 }], vlen: 1) = 2
close(fd: 77) = -1 EBADF *
syscall_983045(arg0: 0x1000, *) = 0"""

REAL_PROGRAMS = {
    "sqlite3": "sqlite3 db 'create table t(a); insert into t values (1); vacuum; select * from t'",
    "git": "sh -c 'git init -q r; cd r; echo a >a; git add a; "
    "git -c user.name=t -c user.email=t@example.com commit -qm a; git gc -q; git log'",
    "python3": "python3 -Sc 'import os, socket, subprocess, threading; socket.socketpair(); "
    'os.listdir("/"); threading.Timer(0, subprocess.run, ["id"]).start()\'',
    "perl": "perl -MPOSIX -e 'stat q(/); fork or exit; wait; select undef, undef, undef, 0.01'",
    "redis": "sh -c 'redis-server --port 0 --unixsocket s >/dev/null & "
    "until redis-cli -s s set a b; do sleep 0.2; done; redis-cli -s s shutdown save; wait'",
    "tar": "sh -c 'tar czf a.tgz -C /etc apt; tar xf a.tgz'",
}


@pytest.mark.short
@backends
def test_constants_structs_and_orders_of_arguments(backend):
    said = run(*tracer(backend), "-o", "out.txt", build("aarch64/own_layouts.c")).stdout
    assert len(said.splitlines()) >= 15
    check_shown(said, [line.text for line in parse(Path("out.txt").read_text())])


@backends
def test_a_32_bit_program(backend):
    program = build("aarch64/arm32.c", *BARE, *ARM_32, compiler="clang")
    check_shown(ARM_32_LINES, texts(program, backend=backend))


@backends
@pytest.mark.parametrize("flags, absent", [([], set()), (ARM_32, NOT_IN_EABI)], ids=["64", "32"])
def test_every_syscall_has_straces_name_and_named_arguments(backend, flags, absent):
    program = build("aarch64/every_syscall.c", *BARE, *flags, compiler="clang")
    ours = [event for event in objects(program, backend=backend) if event.get("errno") == "EDOM"]
    run("strace", "-o", "strace.txt", program)
    theirs = re.findall(r"^(\w+)\(.* EDOM", Path("strace.txt").read_text(), re.MULTILINE)
    assert len(ours) == len(theirs) == 451
    known = [(event, name) for event, name in zip(ours, theirs) if "arg0" not in event["args"]]
    assert [event["name"] for event, _ in known] == [name for _, name in known]
    assert len(known) > 300
    unknown = {name for event, name in zip(ours, theirs) if "arg0" in event["args"]}
    assert {name for name in unknown if not name.startswith("syscall_")} == absent


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_a_real_program_agrees_with_strace(name):
    need_root()
    Path("table.toml").write_text(f"[real.{name}]\nrun = '''{REAL_PROGRAMS[name]} '''\n")
    runner = [sys.executable, "-B", ROOT / "tests" / "breadth" / "main.py"]
    result = run(*runner, "--strace", "--table=table.toml", "--weft", WEFT, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) syscalls compared", result.stdout)[1]) > 100
