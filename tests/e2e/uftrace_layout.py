"""weft lays its output out as uftrace 0.13 does. This undoes what 0.17 changed, and no more."""

import functools
import re
import subprocess


@functools.cache
def is_newer() -> bool:
    return "uftrace v0.13" not in subprocess.check_output(["uftrace", "--version"], text=True)


def without_columns(lines: list[str], start: int, end: int) -> str:
    return "".join(line[:start] + line[end:] for line in lines)


def with_columns_of_peer(text: str) -> str:
    """Takes from weft's `--avg-total` and `--avg-self` the column that 0.13 lacks."""
    deviation = re.match(r".*(  Total stdv|   Self stdv)  Function\n", text)
    if is_newer() or not deviation:
        return text
    return without_columns(text.splitlines(keepends=True), *deviation.span(1))


def as_in_0_13(text: str) -> str:
    if not is_newer():
        return text
    text = re.sub(r"\AUsage: '--disable' is deprecated.*\n", "", text)
    lines = text.splitlines(keepends=True)

    # A thread's id has room for seven digits, and not six. One that fills it stays.
    if tid := re.match(r".*(    TID)  .*Task name\n", text):
        at = tid.start(1)
        return "".join(
            line if line[at : at + 1].isdigit() else line[:at] + line[at + 1 :] for line in lines
        )
    text = re.sub(r"^(#.*   TID) (?=.*(FUNCTION|DATA SIZE))", r"\1", text, flags=re.MULTILINE)
    if "FUNCTION CALL GRAPH" not in text:
        text = re.sub(r"^ ( +\| )$", r"\1", text, flags=re.MULTILINE)
    return re.sub(r"^([^|\n]*\[) (?=[ \d]{5}\d\])", r"\1", text, flags=re.MULTILINE)
