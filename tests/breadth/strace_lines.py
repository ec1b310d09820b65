"""Reads what `strace -f -o FILE` wrote."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

UNFINISHED = re.compile(r" ?<(?:unfinished|pid changed to \d+) \.\.\.>$")
RESUMED = re.compile(r"<\.\.\. \w+ resumed>")
SUPERSEDED = re.compile(r"\+\+\+ superseded by execve in pid (\d+)")
CALL = re.compile(r"(\w+)\((.*)\) += (.*)")
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|.')
RESULT = re.compile(r"(?:-1|\?) (E\w+)|-1 \(errno (\d+)\)|(-?\d\w*)|\?")
DECODED = re.compile(r'(?:\w+=)?~?[\[{"]')


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    # An errno's name, a number, or None if the syscall did not return.
    result: str | int | None

    def decodes_from(self, index: int) -> bool:
        """Whether this argument, or a later one, shows as a string, a list or a struct."""
        parts, depth = [""], 0
        for token in TOKEN.findall(self.arguments):
            depth += (token in "([{") - (token in ")]}")
            if token == "," and not depth:
                parts.append("")
            else:
                parts[-1] += token
        return any(DECODED.match(part.strip()) for part in parts[index:])


def read_result(text: str) -> str | int | None:
    match = RESULT.match(text)
    if not match:
        raise ValueError(f"cannot read strace's result {text!r}")
    errno, code, number = match.groups()
    if number:
        return int(number, 8 if re.fullmatch(r"0\d+", number) else 0)
    return errno or (-int(code) if code else None)


def read_calls(path: Path) -> dict[int, list[Call]]:
    """Returns the syscalls of each thread. One that execs has its own id until that returns."""
    calls: dict[int, list[Call]] = defaultdict(list)
    begun: dict[int, str] = {}
    former_ids: dict[int, int] = {}
    for line in path.read_text(errors="replace").splitlines():
        digits, text = line.split(None, 1)
        tid = int(digits)
        if superseded := SUPERSEDED.match(text):
            former_ids[tid] = int(superseded[1])
        elif resumed := RESUMED.match(text):
            tid = former_ids.pop(tid, tid)
            text = begun.pop(tid) + text[resumed.end() :]
        if unfinished := UNFINISHED.search(text):
            begun[tid] = text[: unfinished.start()]
        elif call := CALL.fullmatch(text):
            calls[tid].append(Call(call[1], call[2], read_result(call[3])))
    return calls
