"""Compares `weft trace` with strace.

weft traces strace as that traces the program, so both see the same run. Each thread must then have
the same syscalls in both, with the same results, addresses too.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from running import Failure, run_to_end
from strace_lines import Call, read_calls
from table import Program

STRACE_MODE = "strace"
# No program maps memory below this, so a smaller number is no pointer.
LOWEST_ADDRESS = 0x10000
WORD = 1 << 64

Event = dict[str, Any]


@dataclass
class Comparison:
    counts: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)

    def add_fault(self, kind: str, text: str) -> None:
        self.counts[kind] += 1
        self.faults[text] += 1

    def describe(self) -> str:
        return "; ".join(f"{text} ({count})" for text, count in self.faults.most_common(5))


def read_events(path: Path) -> dict[int, list[Event]]:
    events: dict[int, list[Event]] = defaultdict(list)
    with path.open() as lines:
        for event in map(json.loads, lines):
            if event["type"] == "loss":
                raise Failure(f"weft lost events: {event['args']}")
            if event["type"] == "syscall":
                events[event["tid"]].append(event)
    return events


def is_same_result(event: Event, call: Call) -> bool:
    if isinstance(call.result, int):
        return "result" in event and (event["result"] - call.result) % WORD == 0
    return event.get("errno") == call.result and (call.result is not None or "result" not in event)


def bare_pointers(event: Event, call: Call) -> list[str]:
    """The arguments that weft shows as an address, where strace shows what is there instead."""
    args = event["args"]
    if event["name"] == "ioctl" and args.get("fd_path", "").startswith("/dev/"):
        return []
    names = [name for name in args if name.removesuffix("_path") not in args.keys() - {name}]
    return [
        name
        for index, name in enumerate(names)
        if re.fullmatch(r"0x[0-9a-f]+", text := str(args[name]))
        and int(text, 16) >= LOWEST_ADDRESS
        and text not in call.arguments
        and call.decodes_from(index)
    ]


def compare_thread(ours: list[Event], theirs: list[Call], comparison: Comparison) -> None:
    """strace is no guide to the end of a thread that is killed. Its last syscall there may never
    have begun, may have a result that the kernel did not give, or may be followed by one more."""
    has_exited = theirs[-1].name.startswith("exit") and len(ours) == len(theirs)
    if not has_exited and theirs[-1].name != "exit_group":
        comparison.counts["killed"] += 1
        theirs = theirs[:-1]
        ours = ours[: len(theirs)] if len(ours) <= len(theirs) + 2 else ours
    for index, (event, call) in enumerate(zip(ours, theirs)):
        if event["name"] != call.name:
            comparison.add_fault("missing", f"syscall {index} is {event['name']}, not {call.name}")
            return
        comparison.counts["syscalls"] += 1
        if not is_same_result(event, call):
            result = event.get("errno", event.get("result"))
            comparison.add_fault("results", f"{call.name} gives {result}, not {call.result}")
        for name in bare_pointers(event, call):
            comparison.add_fault("pointers", f"{call.name} has a bare pointer in {name}")
    if len(ours) != len(theirs):
        comparison.add_fault("missing", f"a thread has {len(ours)} syscalls, not {len(theirs)}")


def compare(ours: dict[int, list[Event]], theirs: dict[int, list[Call]]) -> Comparison:
    comparison = Comparison()
    if not theirs:
        raise Failure("strace saw no syscall")
    # strace shows its child from the exec on.
    first = next(iter(theirs))
    names = [event["name"] for event in ours[first]]
    del ours[first][: names.index("execve") if "execve" in names else 0]
    for tid, calls in theirs.items():
        compare_thread(ours[tid], calls, comparison)
    return comparison


def compare_with_strace(weft: str, strace: str, program: Program, folder: Path) -> Comparison:
    """Some programs notice strace, so their output and status do not count."""
    ours, theirs = folder / "weft.json", folder / "strace.txt"
    launcher = [weft, "trace", "--json", "-m", "128M", "-o", str(ours)]
    for path in ours, theirs:
        path.unlink(missing_ok=True)
    run_to_end(program, folder, [*launcher, strace, "-f", "-o", str(theirs)])
    return compare(read_events(ours), read_calls(theirs))
