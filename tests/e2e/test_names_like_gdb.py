"""A name means the code at which gdb's `break` stops, in real programs and libraries."""

import bisect
import ctypes
import json
import os
import random
import re
from collections import defaultdict
from pathlib import Path

import pytest
from harness import PROGRAMS, WEFT, build, need_tools, run

NAMES_EACH = int(os.environ.get("WEFT_NAMES_EACH", "50"))
SEED = int(os.environ.get("WEFT_NAMES_SEED", "17"))
RUST_HASH = re.compile(r"::h[0-9a-f]{16}$|\[[0-9a-f]{12,}\]")
SUFFIX = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm|localalias|\d+))+$")


def library(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()


def subject(kind):
    """The file, and a command that loads it."""
    if kind == "python3":
        return Path("/usr/bin/python3").resolve(), ["/usr/bin/python3", "-c", ""]
    if kind == "rust":
        run("rustc", "-g", "-Copt-level=1", PROGRAMS / "panics.rs", "-o", "panics")
        return Path("panics").resolve(), ["./panics"]
    flags = ["-Wl,--no-as-needed", "-lstdc++"] if kind == "libstdc++.so.6" else []
    return library(kind), [build("simple.c", *flags)]


def with_debug_file(path):
    found = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", path).stdout)
    debug = Path(f"/usr/lib/debug/.build-id/{found[1]}/{found[2]}.debug")
    return [path, debug] if debug.exists() else [path]


def functions_of(path):
    """By binutils: (address, size, name with no parameters, whether it is a resolver)."""
    rows = [
        line.split()
        for file in with_debug_file(path)
        for line in run("readelf", "-sW", file).stdout.splitlines()
    ]
    rows = [row for row in rows if len(row) > 7 and "FUNC" in row[3] and row[6] != "UND"]
    symbols = "".join(SUFFIX.sub("", row[7].split("@")[0]) + "\n" for row in rows)
    # With -i, std::string keeps its short name.
    spellings = [run("c++filt", "-p", *flags, input=symbols).stdout for flags in (["-i"], [])]
    return [
        (int(row[1], 16), int(row[2], 0), name, row[3] == "IFUNC")
        for names in spellings
        for row, name in zip(rows, names.splitlines(), strict=True)
        if not RUST_HASH.search(name)
    ]


def linkage_tables(path):
    """gdb also stops in a library's stubs for its own functions."""
    headers = run("readelf", "-SW", path).stdout
    sections = re.findall(r"\.plt\S* +PROGBITS +(\w+) \w+ (\w+)", headers)
    return {int(start, 16) + at for start, size in sections for at in range(int(size, 16))}


def gdb_stops(path, command, language, names):
    """The file's addresses, for the first names at which gdb stops at all."""
    Path("names").write_text("".join(name + "\n" for name in names))
    orders = ["set breakpoint pending off", "catch syscall exit_group", "run", "delete"]
    orders += [f"set language {language}", f"source {PROGRAMS / 'breaks.py'}", "kill"]
    environment = {**os.environ, "COUNT": str(NAMES_EACH), "DEBUGINFOD_URLS": ""}
    words = [f"-ex={order}" for order in orders]
    run("gdb", "-nx", "-batch", *words, "--args", *command, env=environment)
    maps, stops = json.loads(Path("stops.json").read_text())
    spans = [line.split()[0].split("-") for line in maps.splitlines() if line.endswith(str(path))]
    first, end = int(spans[0][0], 16), int(spans[-1][1], 16)
    bias = 0 if "EXEC" in run("readelf", "-h", path).stdout else first
    return {name: [at - bias for at in stops[name] if first <= at < end] for name in stops}


def chosen_by_loader(path, name):
    loaded = ctypes.CDLL(str(path))
    maps = Path("/proc/self/maps").read_text().splitlines()
    first = next(int(line.split("-")[0], 16) for line in maps if line.endswith(str(path)))
    return ctypes.cast(loaded[name], ctypes.c_void_p).value - first


def resolve(path, names):
    output = run(Path(WEFT).with_name("resolve-names"), path, input="\n".join(names) + "\n").stdout
    return [
        [{int(word, 16) for word in side.split()} for side in line.split("|")]
        for line in output.splitlines()
    ]


def without_thunk(name):
    """A thunk is the function as a base class calls it, and may hold a copy of its body."""
    return re.sub(r"^(?:non-)?virtual thunk to ([^(]*)\(.*", r"\1", name)


def bare(name):
    """As a programmer would say it: with no generic arguments, and a method after its type."""
    name = name.replace("->", "-}").replace("::<", "<")
    while (shorter := re.sub(r"(?<=\w)(?<!operator)<[^<>]*>|\[abi:\w+\]", "", name)) != name:
        name = shorter
    name = re.sub(r"^<([\w:]+)>", r"\1", name).replace("-}", "->")
    return without_thunk(name)


def is_called(name, known):
    """Each instance of a template answers to the template's name."""
    spelt = {other.replace("::<", "<") for other in known}
    return name in known or any(other == name or other.startswith(name + "<") for other in spelt)


@pytest.mark.parametrize("kind", ["libc.so.6", "libstdc++.so.6", "python3", "rust"])
def test_a_name_means_what_it_means_to_gdb(kind):
    need_tools("gdb", "rustc")
    path, command = subject(kind)
    functions = sorted(functions_of(path))
    starts = [row[0] for row in functions]
    names_at = defaultdict(set)
    for address, _, name, _ in functions:
        names_at[address] |= {without_thunk(name), bare(name)}
    resolvers = {name for _, _, name, is_resolver in functions if is_resolver}
    sizeless = set(starts) - {address for address, size, _, _ in functions if size}
    stubs = linkage_tables(path)
    # A semicolon separates patterns.
    known = sorted(name for name in set().union(*names_at.values()) - resolvers if ";" not in name)
    random.Random(SEED).shuffle(known)
    stops = gdb_stops(path, command, "rust" if kind == "rust" else "c++", known)
    faults, compared = [], 0
    for name, answers in zip(stops, resolve(path, stops), strict=True):
        wanted = {starts[bisect.bisect(starts, at) - 1] for at in stops[name] if at not in stubs}
        compared += bool(wanted)
        for way, found in zip(["-P", "uprobe"], answers, strict=True):
            others = {at for at in found - wanted if not is_called(name, names_at[at])}
            # Code of no known size cannot be patched.
            if wanted - found - (sizeless if way == "-P" else set()) or others:
                faults.append((way, name, [(hex(at), names_at[at]) for at in wanted ^ found][:4]))
    assert faults == []
    assert compared == len(stops) >= 50


def test_an_indirect_function_means_the_code_that_the_loader_chose():
    path = library("libc.so.6")
    exported = run("readelf", "--dyn-syms", "-W", path).stdout
    names = re.findall(r"IFUNC.* (\w+)@@", exported)
    # These two are the vDSO's.
    names = [name for name in names if not name.endswith(("time", "gettimeofday"))]
    missed = [
        name
        for name, answers in zip(names, resolve(path, names), strict=True)
        if not all(chosen_by_loader(path, name) in found for found in answers)
    ]
    assert "memcpy" in names and missed == []
