"""What `weft trace` shows of each syscall, against planted values and against strace."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import build, need_root, need_tools, run, weft
from trace_harness import (
    backends,
    check_decoded,
    names,
    objects,
    summed,
    texts,
    trace_text,
    tracer,
)

PYTHON = "import json, os, re; json.dump(sorted(os.listdir('/etc')), open('/dev/null', 'w'))"
LOOPBACK = """
import socket
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
peer, _ = server.accept()
for i in range(20):
    client.sendall(b"x" * (i + 1))
    peer.sendall(peer.recv(100))
    client.recv(100)
"""
WORKLOADS = {
    "git": ["git", "-C", "tree", "--no-optional-locks", "log", "--stat", "--patch"],
    "tar": ["tar", "cf", "all.tar", "tree"],
    "python": [sys.executable, "-B", "-c", PYTHON],
    "loopback": [sys.executable, "-B", "-c", LOOPBACK],
}
# Their results are ids or addresses.
VARYING = {"brk", "mmap", "mremap", "getpid", "gettid", "getppid", "set_tid_address"}
PATH_KEYS = ("filename", "pathname", "path", "oldname")


@backends
def test_planted_arguments(backend):
    said = run(*tracer(backend), "-o", "out.txt", build("decoded.c"))
    check_decoded(said.stdout, Path("out.txt").read_text())
    assert said.stderr.count("\n") == (backend == "ptrace") == ("using ptrace" in said.stderr)


def test_replay_has_the_same_detail():
    need_root()
    weft("record", "--no-calls", "--strsize", 32, build("decoded.c"))
    text = weft("replay").stdout
    assert 'syscall:openat(AT_FDCWD, "d/../d/f", O_RDWR|O_CREAT|O_CLOEXEC, 0640) = 3' in text
    assert f'syscall:pread64(20<{Path.cwd()}/d/f>, "yz", 3, 34) = 2' in text
    assert 'syscall:execve("/bin/sh", ["sh", "-c", "exit 7", "a \\"b\\""], ' in text
    assert "linux:signal (sig=SIGUSR1 code=SI_USER " in text


def make_tree():
    need_tools("strace", "git")
    Path("tree/sub").mkdir(parents=True)
    for i in range(30):
        Path(f"tree/sub/file {i}").write_text("line\n" * i)
    Path("tree/link").symlink_to("sub")
    git = ["git", "-C", "tree", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in ["init"], ["add", "."], ["commit", "-m", "first"]:
        run(*git, *words)
    run("touch", "all.tar", "out.txt", "strace.txt")
    run("chown", "-R", "65534", ".", status=None)


def steady(referent):
    return referent and re.sub(r"\d{2,}", "N", referent)


def straces(prefix, command):
    """Returns the name, the first descriptor's file, the first path and the result of each."""
    run(*prefix, "strace", "-qq", "-y", "-e", "signal=none", "-o", "strace.txt", *command)
    for line in Path("strace.txt").read_text().splitlines():
        name, arguments, result = re.fullmatch(r"(\w+)\((.*)\) += (.*)", line).groups()
        referent = re.match(r"\d+<(.*?)>(,|$)", arguments)
        path = re.match(r'(?:(?:AT_FDCWD|\d+)<.*?>, )?"(.*?)"', arguments)
        value = re.match(r"-1 (\w+)|(\w+|\?)", result)
        octal = re.fullmatch(r"0\d+", value[2] or "")
        number = value[1] or (None if value[2] == "?" else int(value[2], 8 if octal else 0))
        yield name, steady(referent and referent[1]), path and path[1], number


@backends
@pytest.mark.parametrize("workload", WORKLOADS)
def test_syscalls_paths_and_results_equal_straces(workload, backend):
    make_tree()
    command = ["env", "HOME=.", "PYTHONHASHSEED=0", "setarch", "-R", *WORKLOADS[workload]]
    command[2:2] = ["GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*"]
    if backend == "bpf":
        run("chown", "-R", "0", ".", status=None)
    ours = [event for event in objects(*command, backend=backend) if event["type"] == "syscall"]
    theirs = list(straces(tracer(backend)[:-2], command))
    assert [event["name"] for event in ours] == [call[0] for call in theirs]
    assert len(ours) > 200
    for event, (name, referent, path, result) in zip(ours, theirs):
        args = event["args"]
        assert steady(args.get(f"{next(iter(args), '')}_path")) == referent
        assert next((args[key] for key in PATH_KEYS if key in args), path) == path
        assert name in VARYING or event.get("errno", event.get("result")) == result


@backends
def test_summary_counts_equal_straces(backend):
    make_tree()
    command = ["setarch", "-R", "sh", "-c", "tar cf all.tar tree; cat /none; exec ls -lR tree"]
    calls, errors = summed(trace_text("-s", *command, backend=backend))
    run(*tracer(backend)[:-2], "strace", "-f", "-c", "-o", "strace.txt", *command)
    rows = re.findall(r"(\d+) +(\d+)? (\w+)\n", Path("strace.txt").read_text())
    # A SIGCHLD that is quick saves the shell a wait.
    rows = [row for row in rows if row[2] not in ("total", "wait4")]
    del calls["wait4"], errors["wait4"]
    assert calls == {name: int(count) for count, _, name in rows}
    assert errors == {name: int(failed) for _, failed, name in rows if failed}


def refused_by_strace(*words):
    need_tools("strace")
    run("strace", "-o", "strace.txt", *words, "./every_syscall")
    return re.findall(
        r"^(?!syscall_0x)(\w+)\(.* EDOM", Path("strace.txt").read_text(), re.MULTILINE
    )


def refused(*words, **options):
    events = objects(*words, "./every_syscall", **options)
    return [event for event in events if event.get("errno") == "EDOM"]


@backends
def test_every_syscall_has_straces_name_and_named_arguments(backend):
    build("every_syscall.c")
    ours = refused(backend=backend)
    known = [event for event in ours if not event["name"].startswith("syscall_")]
    theirs = refused_by_strace()
    assert [event["name"] for event in known] == theirs and len(theirs) > 790
    assert [event["name"] for event in known if "arg0" in event["args"]] == []


CLASSES = "file desc net process signal ipc memory creds clock pure stat lstat fstat %stat %statfs"


@pytest.mark.parametrize("title", CLASSES.split())
def test_classes_are_straces(title):
    build("every_syscall.c")
    ours = {event["name"] for event in refused("-e", f"%{title}")}
    # strace goes by the call that socketcall stands for.
    assert ours ^ set(refused_by_strace("-e", f"trace=%{title}")) <= {"socketcall"}


@backends
def test_a_32_bit_program(backend):
    Path("old.c").write_text(
        "#include <sys/stat.h>\n#include <sys/uio.h>\n#include <unistd.h>\n"
        'int main() { struct stat s; writev(1, &(struct iovec){ "hi", 2 }, 1); usleep(5);'
        'stat("old.c", &s); execl("/none", "a", "b", 0); }'
    )
    run("gcc", "-m32", "-w", "old.c", "-o", "old")
    shown = "\n".join(texts("./old", backend=backend))
    assert 'vec: [{ .iov_base: "hi", .iov_len: 2 }], vlen: 1) = 2' in shown
    assert "rqtp: { .tv_sec: 0, .tv_nsec: 5000 }" in shown
    assert f".stx_size: {Path('old.c').stat().st_size} }}" in shown
    assert 'execve(filename: "/none", argv: ["a", "b"], ' in shown


@backends
def test_descriptors_keep_their_names_through_fork_and_exec_under_a_filter(backend):
    script = "exec 7</etc/passwd; (exec 8<&7 7<&-; exec head -c 4 <&8)"
    shown = texts("-e", "read", "sh", "-c", script, backend=backend)
    assert 'read(fd: 0</etc/passwd>, buf: "root", count: 4) = 4' in shown


@backends
def test_long_argument_lists_and_scripts(backend):
    Path("script").write_text("#!/bin/sh\n")
    Path("script").chmod(0o755)
    (shown,) = texts("-e", "execve", "./script", "x" * 300, *range(100), backend=backend)
    assert shown.startswith(
        f'execve(filename: "./script", argv: ["./script", "{"x" * 255}"..., "0"'
    )
    assert '"60", "61", ...], envp: ' in shown


def test_a_path_on_an_untouched_page_and_a_restart():
    shown = texts(build("syscalls.c", "-O2"), 1)
    assert any(text.startswith('access(filename: "/untouched/page", ') for text in shown)
    assert any(text.endswith("= ? ERESTARTSYS (interrupted)") for text in shown)


@backends
def test_text_stays_text(backend):
    name = b'a"\n\x1b[2J\xff='.decode(errors="surrogateescape")
    Path(name).symlink_to("/bin/cat")
    Path(name + ".txt").write_text("x")
    command = ["-e", "read,openat", f"./{name}", f"{name}.txt"]
    text = trace_text("-S", *command, backend=backend)
    assert re.fullmatch(r"[ -~\n]*", text) and r'/a"\n\x1b[2J\xff=.txt>' in text
    assert r' a"\n\x1b[2J\xff= (' in text
    last = objects(*command, backend=backend)[-1]
    assert last["comm"] == 'a"\n\\x1b[2J\\xff=' and last["args"]["fd_path"].endswith("=.txt")


@backends
def test_an_exec_from_another_thread(backend):
    script = "import os, threading as t; t.Thread(target=os.execl, args=('/bin/echo',) * 2).start()"
    made = Counter(names("-e", "execve,write", sys.executable, "-c", script, backend=backend))
    assert made == {"execve": 2, "write": 1}
