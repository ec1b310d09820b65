"""Command lines that are nearly right, and figures that must agree with each other."""

import csv
import re
import subprocess
from pathlib import Path

import pytest
from harness import build, need_root, one_line_error, record, run, weft


@pytest.mark.parametrize("typed, meant", [("repot", "report"), ("taskstate", "task-state")])
def test_a_mistyped_command_gets_the_nearest(typed, meant):
    one_line_error(weft(typed, status=1), f"the nearest is `weft {meant}`")


def test_a_program_named_like_a_lacking_profiler_is_traced():
    assert weft("expr", 1, "+", 2).stdout.startswith("3\n")


@pytest.mark.parametrize("command", ["trace", "stat", "syscalls"])
def test_a_missing_program_leaves_the_output_file_alone(command):
    Path("kept").write_text("text")
    for name in "kept", "new":
        one_line_error(weft(command, "-o", name, "d/a", status=1), "cannot run d/a")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept", "text")]


def test_straces_habits_get_a_hint():
    need_root()
    one_line_error(weft("trace", "-c", "-S", "calls", "true", status=2), "--summary-sort-by calls")
    assert "counts only syscalls" in weft("trace", "-c", "-e", "cs", "true").stderr
    shell = ["sh", "-c", "exec 3<&0; cat <&3 & echo; wait"]
    with subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert "add --tree" in weft("trace", "-f", "-p", parent.pid, "true").stderr
        assert "--tree" not in weft("trace", "-f", "--tree", "-p", parent.pid, "true").stderr


def test_a_profiler_ends_after_its_duration():
    need_root()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle:
        said = weft("syscalls", "-p", idle.pid, "--duration", "50ms").stderr
        assert "none of the events happened" in said and idle.poll() is None


def test_a_format_of_another_command_gets_a_notice():
    record("--no-event", build("tree.c"))
    for command, name in ("report", "svg"), ("graph", "csv"), ("replay", "csv"), ("dump", "csv"):
        result = weft(command, "--format", name)
        assert result.stdout == weft(command).stdout
        assert f"ignoring --format {name}" in result.stderr
    assert "ignoring" not in weft("report", "--format", "csv").stderr


def test_views_say_how_long_tracing_was_off():
    Path("a.c").write_text(
        "#include <unistd.h>\nvoid off() {} void on() {} int main() { off(); usleep(50000); on(); }"
    )
    run("gcc", "a.c", "-o", "pause")
    triggers = ["-T", "off@trace_off", "-T", "on@trace_on"]
    for recording, reading in (triggers, []), ([], triggers):
        record("--no-event", *recording, "./pause")
        for view in "report", "graph":
            said = re.search(r"off for ([\d.]+) +(m?)s", weft(view, *reading).stderr)
            assert float(said[1]) >= (50 if said[2] else 0.05)
    assert "tracing was off" not in weft("report").stderr


def test_the_least_the_average_and_the_most_agree_with_the_sum():
    Path("a.c").write_text(
        "#include <unistd.h>\nvoid nap() { usleep(100); getppid(); }"
        "int main() { for (int i = 0; i < 4; i++) nap(); }"
    )
    run("gcc", "a.c", "-o", "naps")
    record("./naps")
    fields = [kind + part for kind in ("total", "self") for part in ("", "-avg", "-min", "-max")]
    text = weft("report", "--format", "csv", "-f", ",".join([*fields, "call"])).stdout
    rows = {row[-1]: [int(cell) for cell in row[:-1]] for row in csv.reader(text.splitlines()[1:])}
    assert (rows["main"][-1], rows["usleep"][-1]) == (1, 4)
    for *times, calls in rows.values():
        for whole, mean, least, most in times[:4], times[4:]:
            assert least <= mean == whole // calls <= most
            assert most + (calls - 1) * least <= whole <= least + (calls - 1) * most
    units = {"us": 1, "ms": 1e3, "s": 1e6}
    for line in weft("graph", "-f", ",".join(fields)).stdout.splitlines():
        shown = re.findall(r"(\d+\.\d{3}) +(us|ms|s)\b", line)
        times = [float(number) * units[unit] for number, unit in shown]
        for whole, at in ((0, 2), (1, 5)) if len(times) == 8 else ():
            mean, most, least = times[at:at + 3]
            assert least <= mean <= most <= times[whole]
            assert "(1) " not in line or least == most == times[whole]
