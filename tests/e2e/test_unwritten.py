"""A syscall's output shows only as far as the kernel wrote it, and an ignored input does not."""

import re
from pathlib import Path

from harness import build, need_tools, run
from trace_harness import backends, texts, tracer


def trace_alone(backend, *words):
    """With no child followed, no line is split. Returns what the program printed, and the calls."""
    said = run(*tracer(backend), "--no-inherit", "-o", "out.txt", *words).stdout
    calls = re.findall(r"ms\): (?:\S+/\d+ )?(.*\)) +(= .*)", Path("out.txt").read_text())
    return said.splitlines(), [" ".join(call) for call in calls]


@backends
def test_only_what_the_kernel_wrote_or_read(backend):
    said, shown = trace_alone(backend, build("unwritten.c"))
    assert len(said) == 27 and not [line for line in shown if "ZZZ" in line]
    for wanted in said:
        pattern = re.escape(wanted).replace(r"\*", ".*")
        near = [line for line in shown if line.startswith(wanted[:6])]
        assert any(re.fullmatch(pattern, line) for line in shown), (wanted, near)


@backends
def test_statuses_and_events_show_where_straces_do(backend):
    need_tools("strace")
    program = build("unwritten.c")
    run("strace", "-o", "strace.txt", "-e", "wait4,epoll_ctl", "-e", "signal=none", program)
    theirs = re.findall(r"(?m)^\w+\(.*", Path("strace.txt").read_text())
    _, ours = trace_alone(backend, "-e", "wait4,epoll_ctl", program)
    decoded = [bool(re.search(r"exited|killed|\.events", line)) for line in ours]
    assert decoded == ["{" in line for line in theirs] == [False, True, True, False]


@backends
def test_a_32_bit_socket_call_has_only_its_own_words(backend):
    Path("old.c").write_text(
        "#include <unistd.h>\nint main() { syscall(102, 13, (int[6]){ 99, 2, 7, 7, 7, 7 }); }"
    )
    run("gcc", "-m32", "-w", "old.c", "-o", "old")
    assert "args: [0x63, 0x2])" in texts("-e", "socketcall", "./old", backend=backend)[0]
