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


def read_signatures(path: Path) -> dict[str, str]:
    signatures = {}
    for line in path.read_text().splitlines():
        if line and not line.startswith("#"):
            names, _, arguments = line.partition("|" if "|" in line else " ")
            for name in names.split():
                signatures[name] = arguments.strip()
    return signatures


def read_numbers(compiler: list[str], header: str) -> dict[int, str]:
    macros = subprocess.run(
        [*compiler, "-dM", "-E", "-x", "c", "-"],
        input=f"#include <asm/{header}>",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    numbers = dict(enumerate(NEWER, FIRST_NEWER))
    numbers.update({int(n): name for name, n in re.findall(r"__NR_(\w+) (\d+)", macros)})
    return numbers


def main() -> None:
    signatures = read_signatures(Path(sys.argv[1]))
    lines = []
    for abi, prefix, header in (("64", "", "unistd_64.h"), ("32", "i386:", "unistd_32.h")):
        for number, name in sorted(read_numbers(sys.argv[3:], header).items()):
            arguments = signatures.get(prefix + name, signatures.get(name))
            text = "NULL" if arguments is None else f'"{arguments}"'
            lines.append(f'[SYSCALL_ABI_{abi}][{number}] = {{ "{name}", {text} }},\n')
    Path(sys.argv[2]).write_text("".join(lines))


if __name__ == "__main__":
    main()
