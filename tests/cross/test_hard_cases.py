"""The hard cases on arm64. The guest only runs them, and this machine's weft reads the recordings.

scripts/test-arm64 runs this file. Emulated, the checks would take far longer than the programs.
"""

import re
import shlex
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, TOOLS, check_expectations, counts, lost, patches, run
from test_cases import BUILDS, CASES

ARM_WEFT = ROOT / "build-arm64" / "weft"
EVERY_CALL = "--overhead none"
PROTECTIONS = {"plain": [], "protected": ["-mbranch-protection=standard"]}
RUN = """
try() {
    name=$1 options=$2 && shift 2
    "$@" >/tmp/plain 2>/dev/null; echo $? >>/tmp/plain
    RECORDER_IS_PARENT=1 timeout -sKILL 120 $weft record --no-event -d /tmp/data $options "$@" \\
        >/tmp/traced 2>/tmp/errors; echo $? >>/tmp/traced
    tar -C /tmp -cf $OUT/$name.tar plain traced errors data
}
set -f
"""


class Batch:
    """Programs that run in one boot, untraced and traced."""

    def __init__(self):
        self.tools = Path(run(ROOT / "scripts" / "arm64-tools", timeout=1200).stdout.strip())
        self.built, self.runs = 0, []

    def build(self, source, *flags, compiler="gcc"):
        if source.endswith(".cc"):
            compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
        self.built += 1
        output = f"./{Path(source).stem}{self.built}"
        flags = "-w", "-DPERIOD_US=1000", *flags
        run(self.tools / compiler, PROGRAMS / source, "-o", output, *flags)
        return output

    def add(self, label, command, options, check):
        self.runs.append((label, command, options, check))

    def finish(self):
        lines = [
            shlex.join(["try", str(number), options, *command])
            for number, (_, command, options, _) in enumerate(self.runs)
        ]
        Path("all.sh").write_text(f"weft={ARM_WEFT}{RUN}" + "\n".join(lines))
        guest = [TOOLS / "in-guest", "-m", "arm64", "-t", 3000, "-o", "out"]
        run(*guest, "--", "sh", "all.sh", timeout=3100)
        failures = []
        for number, (label, command, options, check) in enumerate(self.runs):
            run("tar", "-xf", f"out/{number}.tar")
            Path("data").replace("weft.data")
            errors = Path("errors").read_text()
            try:
                assert Path("traced").read_bytes() == Path("plain").read_bytes()
                check(errors)
            except AssertionError as error:
                failures.append(f"{label}, {options} {command}: {error}"[:800] + errors[-300:])
        assert not failures, "\n".join(failures)


def is_whole(errors):
    check_expectations(errors)
    assert lost() == 0


def is_unchanged(errors):
    assert sum(counts().values()) > 0


@pytest.mark.parametrize("protection", PROTECTIONS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_case_in_each_build(compiler, level, protection):
    batch = Batch()
    for case in CASES:
        for kind, flags in BUILDS.items():
            if kind == "fentry":  # only x86 has it
                continue
            flags = [level, *flags, *PROTECTIONS[protection]]
            program = batch.build(f"cases/{case}", *flags, compiler=compiler)
            batch.add(kind, [program], EVERY_CALL, is_whole)
    batch.finish()


@pytest.mark.parametrize("protection", PROTECTIONS)
def test_each_case_with_other_options(protection):
    batch = Batch()
    for case in CASES:
        program = batch.build(f"cases/{case}", "-O2", *PROTECTIONS[protection])
        for options in "--no-libcall", "-P .@*", "--no-tsc":
            batch.add(case, [program], f"{EVERY_CALL} {options}", is_whole)
        for options in "", "-P .@* --overhead 0.001%":
            batch.add(case, [program], options, is_unchanged)
        flags = ["-O2", "-static-pie", "-s", "-DSTRIPPED", *PROTECTIONS[protection]]
        batch.add(case, [batch.build(f"cases/{case}", *flags)], EVERY_CALL, is_unchanged)
    batch.finish()


@pytest.mark.short
def test_each_case_with_branch_protection():
    batch = Batch()
    for case in CASES:
        program = batch.build(f"cases/{case}", "-O2", *PROTECTIONS["protected"])
        batch.add(case, [program], EVERY_CALL, is_whole)
    batch.finish()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_ways_to_link(compiler):
    batch = Batch()
    for flags in "-fno-plt", "-Wl,-z,now", "-fno-pie -no-pie", "-fomit-frame-pointer", "-Os":
        for more in [], ["-pg"] * ("omit" not in flags), PROTECTIONS["protected"]:
            program = batch.build("simple.c", "-O2", *flags.split(), *more, compiler=compiler)
            batch.add(f"{flags} {more}", [program], EVERY_CALL, is_whole)
    batch.finish()


def are_backtraces_whole(errors):
    assert "\n0 backtraces were cut" in Path("traced").read_text()
    assert int(re.search(r"steps elsewhere: (\d+)", errors)[1]) > 500


@pytest.mark.parametrize("protection", PROTECTIONS)
def test_registers_and_stacks_are_as_untraced(protection):
    batch, protect = Batch(), PROTECTIONS[protection]
    for flags in [], ["-DSCALABLE"]:
        program = batch.build("aarch64/registers.c", "-O2", *flags, *protect)
        # With -W cpu, each hook makes a syscall.
        for options in "", "--no-tsc", "-W cpu":
            batch.add(flags, [program], f"{EVERY_CALL} {options}", is_whole)
    for flags in "-O2", "-O2 -static -s", "-O0":
        # A PLT has no unwind table here.
        program = batch.build("stepped.c", "-fno-plt", *flags.split(), *protect)
        # The recorder is stopped meanwhile, and a static unwinder's own calls fill the ring.
        for options in "--on-full drop", "--on-full drop -a":
            batch.add(flags, [program], f"{EVERY_CALL} {options}", are_backtraces_whole)
    program = batch.build("faulting.cc", "-O2", "-fnon-call-exceptions", *protect)
    batch.add("faults", [program], EVERY_CALL, is_unchanged)
    program = batch.build("walkers.c", "-O2", "-fno-omit-frame-pointer")
    for fault in "load", "result":
        batch.add(fault, [program, fault], EVERY_CALL, is_unchanged)
    batch.finish()


SQL = """create table t(a, b); create index i on t(b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 300)
insert into t select i, printf('%x', i * 7919 % 10007) from n;
select count(*), max(b), sum(a) from t where b like 'a%'; select nonsense from t;"""
REDIS = """redis-server --port 0 --unixsocket /tmp/redis --save '' >/dev/null &
until redis-cli -s /tmp/redis ping 2>/dev/null; do sleep 0.2; done
printf 'set a 1\\nincr a\\nzadd z 1 x\\neval "return 7" 0\\nshutdown\\n' | redis-cli -s /tmp/redis
wait"""
DEBIAN = {
    "libsqlite3": ["sqlite3", ":memory:", SQL],
    "python3": ["python3", "-c", "import json; print(json.dumps(sorted('arm64')))"],
    "perl": ["perl", "-e", 'eval { die "x\\n" }; print $@, join(",", sort { $b <=> $a } 1..9)'],
    "git": ["git", "hash-object", "/usr/share/common-licenses/GPL-3"],
    "redis-check-rdb": ["sh", "-c", REDIS],
}


def test_debians_programs_work_with_nearly_all_functions_patched():
    def check(module):
        def is_patched(errors):
            rows = {name: row for name, row in patches()[0].items() if name.startswith(module)}
            print(rows)
            assert rows and all(done >= 0.95 * chosen > 100 for chosen, _, done in rows.values())
            assert sum(counts().values()) > 1000

        return is_patched

    batch = Batch()
    for module, command in DEBIAN.items():
        options = f"{EVERY_CALL} --interpreter-frames -P . -P .@libsqlite3"
        batch.add(module, command, options, check(module))
        batch.add(module, command, "", lambda errors: None)
    batch.finish()
