"""Reads uses.txt, runs one of its lines through a tool, and masks what differs between runs."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXPECTED = HERE / "expected.txt"
PROGRAMS = ("subject", "plain", "stripped", "names")

FUNCTIONS = r"""
t() { command "$TOOL" "$@"; }
rec() { [[ $READS_ONLY ]] || t record --no-event "$@" "${PROGRAM:-./subject}" $PART; }
steer() {
    local first=()
    while [[ $1 != -- ]]; do first+=("$1"); shift; done
    shift
    mkfifo input waiting
    exec 4<>input 5<>waiting
    t record --no-event --no-libcall -g "${first[@]}" ./subject wait <&4 3>&5 &
    read -r pid <&5
    if [[ $TOOL == uftrace ]]; then t -p "$pid" "$@"; else t control "$pid" "$@"; fi
    echo >&4
    wait
    t replay -t 1ns
}
serve() {
    port=$((20000 + $$ % 10000))
    command "$TOOL" recv -d got --port="$port" --run-cmd='touch ../served served' 2>/dev/null &
    receiver=$!
    until grep -qi ":$(printf %04x "$port") .* 0A " /proc/net/tcp; do sleep 0.05; done
}
served() {
    until [[ -e served || -e got/served ]]; do sleep 0.05; done
    kill "$receiver"
}
"""


@dataclass(frozen=True)
class Use:
    command: str
    topic: str | None  # under which the manual says why the outputs differ
    needs_guest: bool


def read_uses() -> list[Use]:
    uses = []
    for line in (HERE / "uses.txt").read_text().splitlines():
        command, _, topic = line.removeprefix("guest: ").partition(" => ")
        if line and not line.startswith("#"):
            uses.append(Use(command, topic or None, line.startswith("guest: ")))
    return uses


def build(directory: Path) -> None:
    source = "subject.c"
    shutil.copy(HERE / source, directory)
    for words in (
        ["gcc", "-g", "-pg", source, "-o", "subject"],
        ["gcc", source, "-o", "plain"],
        ["strip", "subject", "-o", "stripped"],
        ["g++", "-pg", str(HERE / "names.cc"), "-o", "names"],
    ):
        subprocess.run(words, cwd=directory, check=True)


def run(command: str, tool: str, directory: Path, wrapper: list[str], reads_only: bool) -> str:
    """Both streams, in the order in which they were written."""
    settings = {"TOOL": tool, "READS_ONLY": "yes" if reads_only else "", "LC_ALL": "C"}
    return subprocess.run(
        [*wrapper, "bash", "-c", FUNCTIONS + command],
        cwd=directory,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    ).stdout


def prepare(built: Path, directory: Path) -> Path:
    directory.mkdir()
    for name in PROGRAMS:
        os.link(built / name, directory / name)
    return directory


def without_addresses(text: str) -> str:
    """Also the tool's name, its notice of a deprecated option, and the widths of columns."""
    text = re.sub(r"(?m)^Usage: '--disable' is deprecated.*\n|\(from .*\)$|^={40,}$", "", text)
    in_column = r"(?<= )[0-9a-f]{4,}(?= +[|:]| {6,}\w+ +\w+ \|)"
    text = re.sub(rf"session: \w+|\(0x\w+\)|\(\w+\)(?= depth)|{in_column}", "ADDRESS", text)
    text = re.sub(r"\b(uftrace|weft)\b", "TOOL", text)
    text = re.sub(r"=+(?=  | *$)", "=", text, flags=re.MULTILINE)
    padding = r"(?<![| ]) +|(?<=\|) (?=$)"
    lines = (re.sub(padding, " ", " " + line).strip() for line in text.splitlines())
    return "".join(line + "\n" for line in lines if line)


def without_times(text: str) -> str:
    text = re.sub(r"\d+\.\d{9}|\d+\.\d{3} +(us|ms|s)\b|\d+\.\d\d%|time \([\d:]+\)", "TIME", text)
    text = re.sub(r"(?m)\[ *\d{3,}\]|(?<=[ :])\d{3,}(?=:|/|$| +\d+ +[a-z]+ *$)", "TID", text)
    return without_addresses(text)


def read_expected() -> dict[str, str]:
    sections = re.split(r"(?m)^\$ (.*)\n", EXPECTED.read_text())[1:]
    return dict(zip(sections[::2], sections[1::2]))
