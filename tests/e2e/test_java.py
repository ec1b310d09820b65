"""Java's frames, and `why` on a JVM, with no flag."""

import re
from collections import Counter
from pathlib import Path
from shutil import which

import pytest
import servers
from harness import run, weft
from jit_harness import JAVA_SOURCES, check_top_functions, java, line_text, stacks, whole_share
from python_harness import from_conda

pytestmark = pytest.mark.slow
VERSIONS = ["debian", "25"]


@pytest.fixture(autouse=True)
def names_of_classes_are_text(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def is_java(name):
    return re.fullmatch(r"(java|jdk|sun|com|Planted\S*|RealWork)\.\S+", name)


@pytest.mark.parametrize(
    "version, flags",
    [("debian", []), ("debian", ["-Xint"]), ("21", ["-XX:+PreserveFramePointer"]), ("25", [])],
)
def test_planted_stacks_come_out_exactly(version, flags):
    program, name = java(version, "Planted")
    weft("profile", program, *flags, name)
    found = Counter()
    for frames, count in stacks():
        found[" ".join(one.removeprefix("Planted.") for one in frames)] += count
    leaf = "spin hot inlined"
    for stack in (
        f"main {leaf}",
        f"main {'down ' * 201}{leaf}",
        f"main Planted$Späť.<clinit> {leaf}",
    ):
        assert found[stack] > 5, stack
    assert any(re.fullmatch(rf"\[truncated\] (down ){{990,1000}}{leaf}", one) for one in found)
    thread = rf"(java\.lang\.Thread\.run(With)? )+lambda\$main\$0 {leaf}"
    assert any(re.fullmatch(thread, stack) for stack in found)
    native = "Deflater.deflateBytesBytes Java_java_util_zip_Deflater_deflateBytesBytes deflate"
    assert any(stack.startswith("main compress ") and native in stack for stack in found)
    assert line_text("Planted.inlined", JAVA_SOURCES / "Planted.java").endswith("// inlined")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_compilers_stacks_are_whole_and_agree_with_flight_recorder(version):
    program, name = java(version, "RealWork")
    settings = "-XX:StartFlightRecording:filename=own.jfr,jdk.ExecutionSample#period=1ms"
    weft("profile", program, settings, name, JAVA_SOURCES / "Planted.java", 12)
    assert whole_share() >= 0.95
    ours = Counter()
    for frames, count in stacks():
        if frames[0] == "RealWork.main" and is_java(frames[-1]):
            ours[frames[-1]] += count
    jfr = Path(which(program)).resolve().with_name("jfr")
    printed = run(jfr, "print", "--events", "ExecutionSample", "--stack-depth", 1, "own.jfr").stdout
    pattern = r'sampledThread = "main".*\n.*\n *stackTrace = \[\n *([^(\s]+)\('
    check_top_functions(ours, Counter(re.findall(pattern, printed)))


def test_an_unknown_version_gets_native_stacks_and_a_notice():
    Path("Spin.java").write_text(
        "class Spin { public static void main(String[] words) { System.out.print(1); } }"
    )
    result = weft("profile", from_conda("java-11"), "Spin.java")
    assert result.stdout == "1" and "cannot read the frames of Java 11 in " in result.stderr
    assert not any(is_java(one) for frames, _ in stacks() for one in frames)


def test_a_wait_for_a_concurrent_collector_is_no_lock(start):
    program, name = java("25", "Shop")
    with servers.loaded_server(start, [program, "-XX:+UseZGC", name]) as ask:
        ask("tidy", evidence="paused for garbage collection")


@pytest.mark.parametrize("version", VERSIONS)
def test_why_with_no_name_on_a_server(start, version):
    with servers.loaded_server(start, java(version, "Shop")) as ask:
        ask("report", evidence="Shop.renderReport")
        ask("tidy", evidence="paused for garbage collection")
        held = r"for a monitor in Shop\.reserve, held by counter \[\d+\], which was sleeping"
        assert re.search(held, ask("reserve"))
        assert re.search(r"for a lock in Shop\.pay, until woken by auditor \[", ask("pay"))
