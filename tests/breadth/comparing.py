"""Judges one program: its traced runs must equal its untraced run."""

import subprocess
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from decoding import STRACE_MODE, compare_with_strace
from running import Failure, Outcome, last_line, prepare, run_to_end
from table import Program
from tracing import LAUNCH_OPTIONS, Patches, trace

FAILURES = (Failure, OSError, subprocess.TimeoutExpired)


@dataclass(frozen=True)
class Share:
    """Functions patched by the other build, by this one, and by both, counted module by module."""

    before: int
    now: int
    kept: int


@dataclass
class Verdict:
    error: str = ""
    differences: dict[str, str] = field(default_factory=dict)
    shares: dict[str, Share] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)


def first_difference(stream: str, expected: bytes, got: bytes) -> str:
    lines = zip_longest(expected.splitlines(True), got.splitlines(True), fillvalue=b"")
    for number, (old, new) in enumerate(lines, 1):
        if old != new:
            return f"{stream} line {number} is {new[:100]!r}, not {old[:100]!r}"
    return ""


def difference(expected: Outcome, got: Outcome) -> str:
    parts = [
        f"status is {got.status}, not {expected.status}" if got.status != expected.status else "",
        first_difference("stdout", expected.stdout, got.stdout),
        first_difference("stderr", expected.stderr, got.stderr),
    ]
    return "; ".join(filter(None, parts))


def run_untraced(program: Program, folder: Path) -> Outcome:
    prepare(program, folder)
    first = run_to_end(program, folder)
    if first.status != program.status:
        reason = last_line(first.stderr or first.stdout)
        raise Failure(f"untraced, its status is {first.status}: {reason}")
    if not first.stdout:
        raise Failure("untraced, it prints nothing")
    second = run_to_end(program, folder)
    if changed := difference(first, second):
        raise Failure(f"untraced, it does not repeat: {changed}")
    return second


def run_traced(
    weft: str, program: Program, folder: Path, mode: str, untraced: Outcome
) -> tuple[str, Patches]:
    """Returns what was wrong, if anything, and what was patched."""
    try:
        traced = trace(weft, program, folder, mode, untraced)
    except FAILURES as failure:
        return str(failure), {}
    is_empty = "" if traced.events else "weft recorded nothing"
    return difference(untraced, traced.outcome) or is_empty, traced.patches


def judge(program: Program, folder: Path, modes: list[str], weft: str, other: str) -> Verdict:
    try:
        untraced = run_untraced(program, folder)
    except FAILURES as failure:
        return Verdict(error=str(failure))
    verdict = Verdict()
    for mode in modes:
        wrong, now = run_traced(weft, program, folder, mode, untraced)
        if wrong:
            verdict.differences[mode] = wrong
        if other and mode in LAUNCH_OPTIONS:
            was_wrong, before = run_traced(other, program, folder, mode, untraced)
            if not was_wrong and any(before.values()):
                kept = sum(min(count, now.get(module, 0)) for module, count in before.items())
                verdict.shares[mode] = Share(sum(before.values()), sum(now.values()), kept)
    return verdict


def judge_decoding(program: Program, folder: Path, weft: str, strace: str) -> Verdict:
    try:
        prepare(program, folder)
        comparison = compare_with_strace(weft, strace, program, folder)
    except FAILURES as failure:
        return Verdict(error=str(failure))
    differences = {STRACE_MODE: comparison.describe()} if comparison.faults else {}
    return Verdict(differences=differences, counts=comparison.counts)
