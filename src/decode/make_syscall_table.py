#!/usr/bin/env python3
"""Joins the kernel headers' syscall numbers with signatures.txt, as C initialisers.

usage: make_syscall_table.py SIGNATURES MACHINE_SIGNATURES OUTPUT COMPILER...
"""

import re
import subprocess
import sys
from pathlib import Path

# Numbers that are the same in all tables, and newer than Debian 12's headers.
FIRST_NEWER = 451
NEWER = """cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount
listmount lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat
listxattrat removexattrat open_tree_attr file_getattr file_setattr""".split()
NOT_SYSCALLS = ("__NR_syscalls", "__NR_arch_specific_syscall")


def read_condition(text: str) -> str:
    subject, values = text.split(" = ")
    index, _, mask = subject.partition("&")
    return f"{index} {mask or '0xffffffff'} {values}"


def read_signatures(text: str) -> tuple[dict[str, str], dict[str, set[str]]]:
    """Returns the arguments of each syscall, and the members of each class, trait and table."""
    signatures: dict[str, str] = {}
    classes: dict[str, set[str]] = {}
    names: list[str] = []
    for line in text.splitlines():
        head, _, tail = (part.strip() for part in line.partition("|" if "|" in line else " "))
        if line.startswith(("%", "@", "$")):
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


def read_numbers(compiler: list[str], sources: set[str]) -> dict[int, str]:
    """Each source is a header, or NUMBER=NAME."""
    macros = subprocess.run(
        [*compiler, "-dM", "-E", "-x", "c", "-"],
        input="".join(f"#include <asm/{word}>\n" for word in sources if "=" not in word),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    values = dict(re.findall(r"#define (__NR\w+) (\w+)", macros))
    numbers = dict(enumerate(NEWER, FIRST_NEWER))
    numbers.update({int(n): name for n, name in (w.split("=") for w in sources if "=" in w)})
    for macro, value in values.items():
        if macro.startswith("__NR_") and macro not in NOT_SYSCALLS:
            numbers[int(values.get(value, value))] = macro.removeprefix("__NR_")
    return numbers


def main() -> None:
    signatures, groups = read_signatures("".join(Path(p).read_text() for p in sys.argv[1:3]))
    classes = {title: names for title, names in groups.items() if title.startswith("%")}
    traits = "".join(
        f'{{ "{glob}", TRAIT_{title[1:].upper()} }},\n'
        for title in groups
        for glob in sorted(groups[title])
        if title.startswith("@")
    )
    titles = "".join(f'"{title}", ' for title in classes)
    lines = [
        f"const char *const syscall_classes[] = {{ {titles}NULL }};",
        f"static const struct trait_rule trait_rules[] = {{\n{traits}}};",
        "static const struct signature signatures[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT] = {",
    ]
    for abi in ("64", "32"):
        for number, name in sorted(read_numbers(sys.argv[4:], groups.get("$" + abi, set())).items()):
            arguments = signatures.get(f"{abi}:{name}", signatures.get(name))
            text = "NULL" if arguments is None else f'"{arguments}"'
            bits = sum(
                is_member(name, arguments or "", title, classes) << bit
                for bit, title in enumerate(classes)
            )
            lines.append(f'[TASKS_ABI_{abi}][{number}] = {{ "{name}", {text}, {bits} }},')
    Path(sys.argv[3]).write_text("\n".join(lines) + "\n};\n")


if __name__ == "__main__":
    main()
