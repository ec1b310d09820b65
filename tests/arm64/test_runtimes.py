"""The JVM, Node and a newer Python, which tests/tools/arm64-runtimes unpacks."""

import re
from collections import Counter

import pytest
from harness import ROOT, counts, need, need_root, need_tools, record, run, weft
from jit_harness import JAVA_SOURCES, NODE_SOURCES, line_text, stacks
from python_harness import python_stacks
from test_languages import COUNTED, NESTED
from why_harness import sql

WITH_ITS_FILES = 'mount --bind "$0/etc" /etc && mount --bind "$0/usr" /usr && exec "$@"'
LEAF = "spin hot inlined"
# Emulated, the recorder takes longer to recognise a runtime than the programs usually spin.
SLOWLY = "-Dspin.ms=1000"


def from_debian(release, program):
    need_root()
    root = ROOT / "build-arm64" / "runtimes" / release
    need(root.exists(), "needs the runtimes that tests/tools/arm64-runtimes unpacks")
    return ["unshare", "-m", "sh", "-c", WITH_ITS_FILES, root, program]


def java(version, name, *flags):
    release = "bookworm" if version == 17 else "trixie"
    program = from_debian(release, f"/usr/lib/jvm/java-{version}-openjdk-arm64/bin/java")
    need_tools("javac")
    run("javac", "-encoding", "utf8", "-d", ".", JAVA_SOURCES / f"{name}.java")
    return [*program, "-XX:+UseSerialGC", "-XX:-UsePerfData", *flags, name]


def counted_stacks(prefix):
    found = Counter()
    for frames, count in stacks():
        found[" ".join(frames).replace(prefix, "")] += count
    return found


def has_stack(found, pattern):
    return any(re.fullmatch(pattern, stack) for stack in found)


@pytest.mark.parametrize(
    "version, flags", [(17, []), (17, ["-Xint"]), (21, ["-XX:+PreserveFramePointer"]), (25, [])]
)
def test_javas_planted_stacks_come_out_exactly(version, flags):
    weft("profile", "-F", 99, *java(version, "Planted", SLOWLY, *flags), timeout=300)
    found = counted_stacks("Planted.")
    for middle in "", "down " * 201, "Planted$Späť.<clinit> ":
        assert found[f"main {middle}{LEAF}"] > 5, middle
    assert has_stack(found, rf"\[truncated\] (down ){{990,1000}}{LEAF}")
    assert has_stack(found, rf"(java\.lang\.Thread\.run(With)? )+lambda\$main\$0 {LEAF}")
    assert has_stack(found, r"main compress .*deflateBytesBytes Java_\S+ .*deflate.*")
    assert line_text("Planted.inlined", JAVA_SOURCES / "Planted.java").endswith("// inlined")


@pytest.mark.parametrize("version", [17, 25])
@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation", "-Xint"])
def test_a_sample_amid_a_call_has_its_callers(version, compiler):
    command = java(version, "Calls", compiler, "-Xbatch", "-XX:-Inline")
    weft("profile", "-F", 99, *command, timeout=300)
    found = counted_stacks("Calls.")
    ours = {stack: count for stack, count in found.items() if re.search("outer|middle|leaf", stack)}
    whole = [found[f"main {stack}"] for stack in ("outer", "outer middle", "outer middle leaf")]
    assert all(whole) and sum(whole) > 0.9 * sum(ours.values()), ours


@pytest.mark.parametrize("version", [17, 21])
def test_a_wait_for_a_monitor_names_its_holder(version):
    weft("record", "--no-calls", *java(version, "Calls"), "wait", timeout=300)
    ((tid,),) = sql("select tid from threads where comm = 'waiter'")
    held = r"for a monitor in Calls\.enter, held by \S+ \[\d+\], which was sleeping"
    assert re.search(held, weft("why", f"thread:{tid}").stdout)


def test_a_function_that_node_has_inlined_has_its_frame():
    """An emulator takes samples only at a branch, so this one has a loop."""
    script = """function inner(x) { for (let i = 0; i < 200; i++) x = Math.sqrt(x + i); return x; }
    function outer(x) { for (let i = 0; i < 200; i++) x = inner(x); return x; }
    for (let end = Date.now() + 4000; Date.now() < end; ) outer(2);"""
    node = *from_debian("trixie", "node"), "--trace-turbo-inlining", "-e", script
    assert re.search(r"Inlining .*inner.* into .*outer", weft("profile", "-F", 99, *node).stdout)
    ends = Counter()
    for frames, count in stacks():
        ends[" ".join(frames[-2:])] += count
    assert ends["outer inner"] > 200


@pytest.mark.parametrize("flags", [["--no-turbo-inlining"], ["--jitless", "--no-warnings"]])
def test_nodes_planted_stacks_come_out_exactly(flags, monkeypatch):
    monkeypatch.setenv("SPIN_MS", "1000")
    node = from_debian("trixie", "node")
    weft("profile", "-F", 99, *node, *flags, NODE_SOURCES / "planted.js")
    found = counted_stacks("processTimers listOnTimeout ")
    for middle in "", "down " * 201, "watch anonymous@planted.js:32 ":
        assert found[f"main {middle}{LEAF}"] > 5, middle
    assert has_stack(found, rf"main runInNewContext .* hooks.späť {LEAF}")
    assert has_stack(found, rf"\[truncated\] (down ){{990,1000}}{LEAF}")
    assert has_stack(found, rf".* anonymous@planted.js:1 inWorker {LEAF}")
    assert has_stack(found, r"main derive pbkdf2Sync .*node::crypto::.* HMAC_Final.*")
    text = line_text("inlined", NODE_SOURCES / "planted.js")
    assert text.endswith("// inlined") or (flags and text == "function inlined(x) {")


def test_a_newer_pythons_calls_are_counted_in_each_thread():
    """It has its thread's state in a thread-local variable, and landing pads in its evaluator."""
    record("-P", "py:__main__", *from_debian("trixie", "python3.13"), "-Sc", COUNTED)
    found = counts()
    assert (found["py:__main__.work"], found["py:__main__.leaf"]) == (2, 1000)


def test_a_newer_pythons_stacks_are_whole():
    weft("profile", "-F", 99, *from_debian("trixie", "python3.13"), "-Sc", NESTED)
    assert python_stacks()["<module> outer outer.<locals>.<lambda> inner spin"] > 5
