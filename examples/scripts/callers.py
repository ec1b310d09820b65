"""Counts which functions call malloc, and how many bytes each asks for.

weft record -S examples/scripts/callers.py sqlite3 :memory: 'select 1'
"""

# uftrace-option: -P . --nest-libcall -A malloc@arg1/u

from collections import Counter, defaultdict
from typing import Any

Context = dict[str, Any]

stacks: dict[int, dict[int, str]] = defaultdict(dict)
calls: Counter[str] = Counter()
sizes: Counter[str] = Counter()


def uftrace_entry(ctx: Context) -> None:
    stack = stacks[ctx["tid"]]
    stack[ctx["depth"]] = ctx["name"]
    if ctx["name"] == "malloc" and "args" in ctx:
        caller = stack.get(ctx["depth"] - 1, "?")
        calls[caller] += 1
        sizes[caller] += ctx["args"][0]


def uftrace_end() -> None:
    print(f"{'bytes':>12} {'calls':>8}  caller")
    for caller, size in sizes.most_common(10):
        print(f"{size:12} {calls[caller]:8}  {caller}")
