"""Runs each of weft's commands with another build too, and compares their costs pair by pair."""

import os
import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

WEFT = os.environ.get("WEFT", str(Path(__file__).resolve().parent.parent / "build" / "weft"))
OTHER = os.environ.get("AGAINST")
WORST_RATIO = 1.05

Command = list[str]
Result = TypeVar("Result")

costs: dict[tuple[str, str], list[tuple[float, float]]] = {}


def uses_weft(command: Command) -> bool:
    return any(WEFT in word for word in command)


def title_of(command: Command) -> str:
    words = [word for word in command if not re.search(r'exec "\$@"|^(sh|-c)$', word)]
    return " ".join(" ".join(words).replace(WEFT, "weft").split())


def paired(
    command: Command, measure: Callable[[Command], Result], unit: str, cost: Callable[[Result], float]
) -> Result:
    """Returns this build's result. The builds take turns to go first."""
    if not OTHER or not uses_weft(command):
        return measure(command)
    pairs = costs.setdefault((title_of(command), unit), [])
    other = [word.replace(WEFT, OTHER) for word in command]
    if len(pairs) % 2:
        ours, theirs = measure(command), measure(other)
    else:
        theirs, ours = measure(other), measure(command)
    pairs.append((cost(ours), cost(theirs)))
    return ours


def take_comparisons() -> Iterator[tuple[str, bool]]:
    """A line of the table for each command since the last time, and whether it holds."""
    for (title, unit), pairs in costs.items():
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        both = (f"{statistics.median(column):.4g} {unit}" for column in zip(*pairs))
        cells = [f"`{title[:100]}`", *both, f"{ratio:.2f}", str(len(pairs))]
        yield " | ".join(cells), ratio <= WORST_RATIO
    costs.clear()
