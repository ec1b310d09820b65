#!/usr/bin/env python3
"""Joins the syscalls' numbers with their signatures, as C initialisers.

usage: make_syscall_table.py OUTPUT MACHINE SIGNATURES MACHINE_SIGNATURES...

MACHINE is the name of the folder of one of the MACHINE_SIGNATURES.
"""

import re
import sys
from pathlib import Path


def read_condition(text: str) -> str:
    subject, values = text.split(" = ")
    index, _, mask = subject.partition("&")
    return f"{index} {mask or '0xffffffff'} {values}"


def read_signatures(text: str) -> tuple[dict[str, str], dict[str, set[str]]]:
    """Returns the arguments of each syscall, and the listed members of each class and trait."""
    signatures: dict[str, str] = {}
    classes: dict[str, set[str]] = {}
    names: list[str] = []
    for line in text.splitlines():
        head, _, tail = (part.strip() for part in line.partition("|" if "|" in line else " "))
        if line.startswith(("%", "@")):
            classes.setdefault(head, set()).update(tail.split())
        elif head.startswith("if "):
            conditions = ",".join(map(read_condition, head.removeprefix("if ").split(", ")))
            for name in names:
                signatures[name] += f"\\n{conditions}|{tail}"
        elif line and not line.startswith(("#", "$")):
            names = head.split()
            signatures.update(dict.fromkeys(names, tail))
    return signatures, classes


def is_member(name: str, arguments: str, title: str, classes: dict[str, set[str]]) -> bool:
    if title == "%file" and re.search(r":path\b", arguments):
        return True
    if title == "%desc" and re.search(r":(dir)?fd\b", arguments) and name not in classes["%net"]:
        return True
    return name in classes[title]


def read_numbers(text: str, abi: str) -> dict[int, str]:
    numbers, number = {}, -1
    for word in " ".join(re.findall(rf"^\${abi} (.*)", text, re.MULTILINE)).split():
        given, _, name = word.rpartition("=")
        number = int(given) if given else number + 1
        numbers[number] = name
    return numbers


def machine_row(machine: str, text: str) -> str:
    numbers = read_numbers(text, "64")
    names = "".join(numbers.get(number, "") + "\\0" for number in range(max(numbers) + 1))
    return f'{{ "{machine}", {max(numbers) + 1}, "{names}" }},\n'


def main() -> None:
    output, machine, shared, *paths = sys.argv[1:]
    machines = {Path(path).parent.name: Path(path).read_text() for path in paths}
    signatures, groups = read_signatures(Path(shared).read_text() + machines[machine])
    tables = {abi: read_numbers(machines[machine], abi) for abi in ("64", "32")}
    anywhere = {name for text in machines.values() for name in read_numbers(text, "64").values()}
    elsewhere = anywhere.difference(*(table.values() for table in tables.values()))
    tables["OTHER"] = dict(enumerate(sorted(elsewhere)))
    classes = {title: names for title, names in groups.items() if title.startswith("%")}
    traits = "".join(
        f'{{ "{glob}", TRAIT_{title[1:].upper()} }},\n'
        for title in groups
        for glob in sorted(groups[title])
        if title not in classes
    )
    titles = "".join(f'"{title}", ' for title in classes)
    rows = "".join(machine_row(*item) for item in machines.items())
    lines = [
        f"const char *const syscall_classes[] = {{ {titles}NULL }};",
        f"static const struct trait_rule trait_rules[] = {{\n{traits}}};",
        f"static const struct machine_names machines[] = {{\n{rows}}};",
        "static const struct signature signatures[TASKS_ABI_OTHER + 1][TASKS_SYSCALL_LIMIT] = {",
    ]
    for abi, table in tables.items():
        for number, name in table.items():
            arguments = signatures.get(f"{abi}:{name}", signatures.get(name))
            text = "NULL" if arguments is None else f'"{arguments}"'
            bits = sum(
                is_member(name, arguments or "", title, classes) << bit
                for bit, title in enumerate(classes)
            )
            lines.append(f'[TASKS_ABI_{abi}][{number}] = {{ "{name}", {text}, {bits} }},')
    Path(output).write_text("\n".join(lines) + "\n};\n")


if __name__ == "__main__":
    main()
