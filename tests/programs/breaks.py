"""Run in gdb on a stopped process. Notes where `break` stops, for the first $COUNT such names."""

import json
import os
import re
from pathlib import Path

import gdb


def last_word(name):
    return re.sub(r"<.*>|\(.*", "", name).rpartition("::")[2]


def is_inlined(name, address):
    """A function's own code may begin with another's, so the names decide."""
    block, functions = gdb.block_for_pc(address), []
    while block:
        functions += [block.function.print_name] if block.function else []
        block = block.superblock
    return last_word(name) in map(last_word, functions[:-1])


def stops_of(name):
    before = len(gdb.breakpoints())
    for typed in name, f"'{name}'":
        try:
            gdb.execute(f"break {typed}", to_string=True)
        except gdb.error:
            continue
        if len(gdb.breakpoints()) > before:
            point = gdb.breakpoints()[-1]
            stops = [place.address for place in point.locations]
            point.delete()
            return [address for address in stops if not is_inlined(name, address)]
    return []


found = {}
for name in Path("names").read_text().splitlines():
    if len(found) < int(os.environ["COUNT"]) and (stops := stops_of(name)):
        found[name] = stops
maps = Path(f"/proc/{gdb.selected_inferior().pid}/maps").read_text()
Path("stops.json").write_text(json.dumps([maps, found]))
