"""What the modules of src/ may know: of each other, and of the names of events."""

import fnmatch
import re
from collections import defaultdict

from harness import ROOT

SRC = ROOT / "src"
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'""", re.S)
ATTRIBUTE = re.compile(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)")
DEFINITION = re.compile(r"^([\w *\n]*?)(\w+)\([^;{}]*\)\n\{", re.M)
TESTS_TEXT = r"(?:str\w*(?:cmp|str|chr)|mem(?:cmp|mem|chr)|fnmatch|\w*_with|text_is_\w+|value_is)\("

# Syscalls whose names are also plain words, which a view prints in another sense.
PLAIN_WORDS = {"exit", "lock", "open", "signal", "time"}


def code_of(path, keeps_literals=False):
    def kept(match):
        return match[0] if keeps_literals and not match[0].startswith("/*") else " "

    return COMMENT_OR_LITERAL.sub(kept, path.read_text())


def dependencies(root):
    """A module is a .c with its .h. It depends on those that it includes, or whose functions it
    calls."""
    paths = list(root.rglob("*.[ch]"))
    module = {path: str(path.relative_to(root).with_suffix("")) for path in paths}
    code = {path: ATTRIBUTE.sub("", code_of(path)) for path in paths}
    definers, own, graph = {}, defaultdict(set), defaultdict(set)
    for path in paths:
        for before, name in DEFINITION.findall(code[path]):
            own[module[path]].add(name)
            if "static" not in before.split():
                definers[name] = module[path]
    for path in paths:
        bodies = "\n".join(re.findall(r"^\t.*", code[path], re.M))
        called = set(re.findall(r"(?<![.>])\b(\w+)\(", bodies)) - own[module[path]]
        graph[module[path]] |= {definers[name] for name in called if name in definers}
        graph[module[path]] |= set(re.findall(r'#include "(.*)\.h"', path.read_text()))
        graph[module[path]].discard(module[path])
    return graph


def circles(graph):
    reached = {}
    for start in graph:
        seen, todo = set(), [start]
        while todo:
            new = graph.get(todo.pop(), set()) - seen
            seen |= new
            todo += new
        reached[start] = seen
    groups = {frozenset(b for b in reached[a] if a in reached.get(b, ())) for a in graph}
    return sorted(sorted(group) for group in groups if group)


def test_a_planted_circle_is_found(tmp_path):
    files = {
        "a.h": "int a_run(void);\nint c_run(void);\n",
        "a.c": '#include "b.h"\nint a_run(void)\n{\n\treturn 0; /* d_run() */\n}\n',
        "b.h": "",
        "b.c": "static int b_run(void)\n{\n\treturn c_run();\n}\n",
        "c.c": '#include "a.h"\nint c_run(void)\n{\n\treturn 0;\n}\n',
        "d.c": "int d_run(void)\n{\n\treturn a_run();\n}\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert circles(dependencies(tmp_path)) == [["a", "b", "c"]]


def test_modules_do_not_depend_on_each_other_in_a_circle():
    assert circles(dependencies(SRC)) == []


def views_and_exports():
    paths = [*(SRC / "view").rglob("*.[ch]"), *(SRC / "export").rglob("*.[ch]")]
    assert len(paths) > 50
    return [(str(path.relative_to(SRC)), code_of(path, keeps_literals=True)) for path in paths]


def test_views_do_not_test_the_name_of_a_schema():
    """A view may only ask whether two schemas have the same own name."""
    name = r"schema\w*(?:->|\.)name|schema_(?:own|short)_name\([^()]*\)"
    patterns = [
        rf"{TESTS_TEXT}(?:[^;()]|\([^;()]*\))*schema\w*(?:->|\.)name",
        rf'{TESTS_TEXT}[^;()]*(?:(?:{name}),\s*[A-Z"]|",\s*[\w>-]*(?:{name}))',
        rf"(?:{name})\[",
        rf'{TESTS_TEXT}[^;()]*"(?:syscall|linux|weft|sched|block_io|instant):',
    ]
    found = [
        (path, match)
        for path, code in views_and_exports()
        for pattern in patterns
        for match in re.findall(pattern, code)
    ]
    assert found == []


def syscalls_and_traits():
    names, globs = set(), set()
    for line in (SRC / "decode" / "signatures.txt").read_text().splitlines():
        if line.startswith("@"):
            globs.update(line.split()[1:])
        elif re.match(r"\w", line):
            heads = line.split("|")[0].split() if "|" in line else line.split()[:1]
            names.update(head.split(":")[-1] for head in heads)
    return names, globs


def test_views_name_no_syscall():
    names = syscalls_and_traits()[0] - PLAIN_WORDS
    assert {"futex", "fsync", "epoll_wait"} <= names
    found = [
        (path, word)
        for path, code in views_and_exports()
        for word in re.findall(r'(?:"(?:syscall:)?(?=\w+")|\bSYS_|\b__NR_)(\w+)', code)
        if word in names
    ]
    assert found == []


def test_each_trait_is_given_to_syscalls_that_exist():
    names, globs = syscalls_and_traits()
    assert globs
    assert [glob for glob in globs if not fnmatch.filter(names, glob)] == []
