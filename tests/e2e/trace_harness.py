"""Runs `weft trace`, with BPF or through ptrace, and reads its output."""

import json
import os
import re
import shutil
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from harness import NOBODY, WEFT, need_root, need_tools, run

LINE = re.compile(r" *([\d.]+|\?) (?:\( *(?:([\d.]+) ms)?\): )?(.*?)/(\d+) (.*)")
CONTINUED = re.compile(r" \.\.\. \[continued\]: \w+\(\)\) +(= .*)")
CALL = re.compile(r"(.*\)) +(= .*)")

Line = namedtuple("Line", "time_ms duration_ms comm tid text stack")

backends = pytest.mark.parametrize("backend", ["bpf", "ptrace"])


def tracer(backend="bpf"):
    if backend == "bpf":
        need_root()
        return [WEFT, "trace"]
    if not Path("weft").exists():
        shutil.copy(WEFT, "weft")
    return [*(NOBODY if os.geteuid() == 0 else []), "./weft", "trace"]


def trace_text(*words, backend="bpf", **options):
    Path("out.txt").unlink(missing_ok=True)
    run(*tracer(backend), "-o", "out.txt", *words, **options)
    return Path("out.txt").read_text()


def parse(text):
    """An interrupted line is joined to the one that continues it."""
    lines, waiting = [], {}
    for line in text.splitlines():
        if line.startswith(" " * 39):
            lines[-1].stack.append(line.split()[0])
            continue
        time, duration, comm, tid, rest = LINE.fullmatch(line).groups()
        if rest.endswith(" ..."):
            waiting[tid] = rest[:-4].rstrip()
            continue
        if tid in waiting and (continued := CONTINUED.fullmatch(rest)):
            rest = f"{waiting.pop(tid)} {continued[1]}"
        elif call := CALL.fullmatch(rest):
            rest = f"{call[1]} {call[2]}"
        time_ms = None if time == "?" else float(time)
        lines.append(Line(time_ms, duration and float(duration), comm, int(tid), rest, []))
    return lines


def trace(*words, **options):
    return parse(trace_text(*words, **options))


def texts(*words, **options):
    return [line.text for line in trace(*words, **options)]


def names(*words, **options):
    return [re.split(r"[( ]", text)[0] for text in texts(*words, **options)]


def objects(*words, **options):
    return [json.loads(line) for line in trace_text("--json", *words, **options).splitlines()]


def summed(text):
    """Returns the calls and the errors of each syscall, over all threads."""
    calls, errors = Counter(), Counter()
    for name, count, failed in re.findall(r"^   (\w+) +(\d+) +(\d+) ", text, re.MULTILINE):
        calls[name] += int(count)
        errors[name] += int(failed)
    return calls, +errors


def check_decoded(expected, text):
    """Takes the output of programs/decoded.c."""
    assert len(expected.splitlines()) > 35
    check_shown(expected, [line.text for line in parse(text)])


def check_shown(expected, shown):
    """Each expected line must match one that is shown. A * in it stands for anything."""
    for wanted in expected.splitlines():
        pattern = re.escape(wanted).replace(r"\*", ".*").replace(r"\?<", r"\d<")
        near = [line[:300] for line in shown if line.startswith(wanted[:5])]
        assert any(re.fullmatch(pattern, line) for line in shown), (wanted[:300], near[-3:])


def perf(*words, into=None, **options):
    """It needs tracefs, which is mounted for it alone."""
    need_root()
    need_tools("perf")
    script = 'mount -t tracefs none /sys/kernel/tracing; exec perf "$@"' + (
        f" >{into}" if into else ""
    )
    # With a pipe as its output, perf would write its recording there.
    script += "" if into or "record" not in words else " >/dev/null"
    environment = {**os.environ, "HOME": os.getcwd()}
    return run("unshare", "-m", "sh", "-c", script, "sh", *words, env=environment, **options)
