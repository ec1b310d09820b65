#!/usr/bin/env python3
"""Joins the kernel headers' syscall numbers with signatures.txt, as C initialisers.

usage: make_syscall_table.py SIGNATURES OUTPUT COMPILER...
"""

import re
import subprocess
import sys
from pathlib import Path

# Numbers that are the same in both tables, and newer than Debian 12's headers.
FIRST_NEWER = 451
NEWER = """cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount
listmount lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat
listxattrat removexattrat open_tree_attr file_getattr file_setattr""".split()


def read_condition(text: str) -> str:
    subject, values = text.split(" = ")
    index, _, mask = subject.partition("&")
    return f"{index} {mask or '0xffffffff'} {values}"


def read_signatures(path: Path) -> tuple[dict[str, str], dict[str, set[str]]]:
    """Returns the arguments of each syscall, and the listed members of each class and trait."""
    signatures: dict[str, str] = {}
    classes: dict[str, set[str]] = {}
    names: list[str] = []
    for line in path.read_text().splitlines():
        head, _, tail = (part.strip() for part in line.partition("|" if "|" in line else " "))
        if line.startswith(("%", "@")):
            classes.setdefault(head, set()).update(tail.split())
        elif head.startswith("if "):
            conditions = ",".join(map(read_condition, head.removeprefix("if ").split(", ")))
            for name in names:
                signatures[name] += f"\\n{conditions}|{tail}"
        elif line and not line.startswith("#"):
            names = head.split()
            signatures.update(dict.fromkeys(names, tail))
    return signatures, classes


def is_member(name: str, arguments: str, title: str, classes: dict[str, set[str]]) -> bool:
    if title == "%file" and re.search(r":path\b", arguments):
        return True
    if title == "%desc" and re.search(r":(dir)?fd\b", arguments) and name not in classes["%net"]:
        return True
    return name in classes[title]


def read_numbers(compiler: list[str], header: str) -> dict[int, str]:
    macros = subprocess.run(
        [*compiler, "-dM", "-E", "-x", "c", "-"],
        input=f"#include <asm/{header}>",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    numbers = dict(enumerate(NEWER, FIRST_NEWER))
    if header == "unistd_64.h":
        numbers.update({335: "uretprobe", 336: "uprobe"})
    numbers.update({int(n): name for name, n in re.findall(r"__NR_(\w+) (\d+)", macros)})
    return numbers


def main() -> None:
    signatures, groups = read_signatures(Path(sys.argv[1]))
    classes = {title: names for title, names in groups.items() if title.startswith("%")}
    traits = "".join(
        f'{{ "{glob}", TRAIT_{title[1:].upper()} }},\n'
        for title in groups
        for glob in sorted(groups[title])
        if title not in classes
    )
    titles = "".join(f'"{title}", ' for title in classes)
    lines = [
        f"const char *const syscall_classes[] = {{ {titles}NULL }};",
        f"static const struct trait_rule trait_rules[] = {{\n{traits}}};",
        "static const struct signature signatures[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT] = {",
    ]
    for abi, prefix, header in (("64", "", "unistd_64.h"), ("32", "i386:", "unistd_32.h")):
        for number, name in sorted(read_numbers(sys.argv[3:], header).items()):
            arguments = signatures.get(prefix + name, signatures.get(name))
            text = "NULL" if arguments is None else f'"{arguments}"'
            bits = sum(
                is_member(name, arguments or "", title, classes) << bit
                for bit, title in enumerate(classes)
            )
            lines.append(f'[TASKS_ABI_{abi}][{number}] = {{ "{name}", {text}, {bits} }},')
    Path(sys.argv[2]).write_text("\n".join(lines) + "\n};\n")


if __name__ == "__main__":
    main()
