"""Runs real programs untraced and under weft, and compares their output and status.

Run it as root, so that weft can attach and can record the kernel's events. Each program counts once
for each mode. The exit status is 1 if any run differs or cannot be judged.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import conda
from comparing import Share, Verdict, judge, judge_decoding
from data import write_data
from decoding import STRACE_MODE
from table import Program, read_programs
from tracing import MODES

HERE = Path(__file__).resolve().parent


def executable(path: str) -> str:
    found = shutil.which(path)
    if not found:
        sys.exit(f"breadth: cannot run {path}: no such program (build it, or set WEFT)")
    return os.path.abspath(found)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/breadth", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a program or a kind (default: all)")
    add("--sample", action="store_true", help="only a few programs, of different kinds")
    add("-m", "--mode", action="append", choices=MODES, help="only this mode; may be repeated")
    add("--strace", action="store_true", help="compare `weft trace` with $STRACE or strace instead")
    add("-j", "--jobs", type=int, default=os.cpu_count(), help="programs to run at once")
    weft = os.environ.get("WEFT", str(HERE.parents[1] / "build" / "weft"))
    add("--weft", default=weft, help="the build to test (default: $WEFT, or build/weft)")
    add("--against", metavar="OTHER_WEFT", help="compare how many functions each build patches")
    add("--keep", action="store_true", help="keep the programs' folders, to run them by hand")
    add("--table", type=Path, default=HERE / "programs.toml", help="another table of programs")
    add("--list", action="store_true", help="list the chosen programs")
    add("--packages", action="store_true", help="list the Debian packages that they need")
    options = parser.parse_intermixed_args()
    if options.strace and (options.mode or options.against):
        parser.error("cannot use --strace with --mode or --against")
    return options


def choose(programs: list[Program], names: set[str], is_sample: bool) -> list[Program]:
    if unknown := names - {name for p in programs for name in (p.name, p.kind)}:
        sys.exit(f"breadth: no program or kind is named {min(unknown)} (see --list)")
    if not names and not is_sample:
        return programs
    return [p for p in programs if names & {p.name, p.kind} or (is_sample and p.sample)]


def make_folder(scratch: Path, program: Program) -> Path:
    folder = scratch / program.kind / program.name
    folder.mkdir(parents=True)
    (folder / "in").symlink_to(HERE / "inputs")
    (folder / "data").symlink_to(scratch / "data")
    if program.refuses_root and os.geteuid() == 0:
        for parent in scratch, folder.parent:
            parent.chmod(0o711)
        os.chown(folder, 65534, 65534)
    return folder


def print_verdict(program: Program, verdict: Verdict, weft: str) -> None:
    again = f"WEFT={weft} scripts/breadth --keep {program.name}"
    if verdict.error:
        print(f"ERROR {program.name}: {verdict.error} [{again}]")
    for mode, wrong in verdict.differences.items():
        option = "--strace" if mode == STRACE_MODE else f"-m {mode}"
        print(f"DIFFERS {program.name} ({mode}): {wrong} [{again} {option}]")
    if not verdict.error and not verdict.differences:
        print(f"same {program.name}")
    sys.stdout.flush()


def print_shares(mode: str, shares: dict[str, Share]) -> None:
    print(f"\nFunctions patched in mode {mode}, where the other build left the program unchanged:")
    print(f"{'':24}{'other':>10}{'this':>10}{'kept':>9}")
    lowest = min(shares, key=lambda name: shares[name].kept / shares[name].before)
    each = shares.values()
    total = Share(sum(s.before for s in each), sum(s.now for s in each), sum(s.kept for s in each))
    for name, share in *shares.items(), (f"lowest: {lowest}", shares[lowest]), ("total", total):
        print(f"{name:24}{share.before:10}{share.now:10}{share.kept / share.before:9.2%}")


def print_counts(counts: Counter[str]) -> None:
    print(f"\n{counts['syscalls']:9} syscalls compared with strace's")
    print(f"{counts['results']:9} have another result or errno")
    print(f"{counts['pointers']:9} arguments that strace decodes are bare pointers")
    print(f"{counts['missing']:9} threads have other syscalls")
    print(f"{counts['killed']:9} threads were killed, so their last syscalls were left out")


def judge_all(
    programs: list[Program], modes: list[str], options: argparse.Namespace
) -> dict[str, Verdict]:
    weft, other = executable(options.weft), options.against and executable(options.against)
    strace = options.strace and executable(os.environ.get("STRACE", "strace"))
    for package in sorted({program.conda for program in programs if program.conda}):
        conda.install(package)
    scratch = Path(tempfile.mkdtemp(prefix="weft-breadth-"))
    pool = ThreadPoolExecutor(max(options.jobs, 1))

    def judge_one(program: Program) -> Verdict:
        folder = make_folder(scratch, program)
        if strace:
            return judge_decoding(program, folder, weft, strace)
        return judge(program, folder, modes, weft, other)

    verdicts = {}
    try:
        write_data(scratch / "data")
        for program, verdict in zip(programs, pool.map(judge_one, programs)):
            print_verdict(program, verdict, weft)
            verdicts[program.name] = verdict
    finally:
        pool.shutdown(cancel_futures=True)
        if options.keep:
            print(f"The folders are in {scratch}. --list gives the command to run in each.")
        else:
            shutil.rmtree(scratch)
    return verdicts


def main() -> int:
    options = parse_options()
    programs = choose(read_programs(options.table), set(options.names), options.sample)
    if options.packages:
        packages = {package for program in programs for package in program.debian}
        print(*sorted(packages | ({"strace"} if options.strace else set())))
        return 0
    if options.list:
        for program in programs:
            print(f"{program.name:20}{program.kind:14}{' '.join(program.run.split())}")
        return 0

    # A job in the background ignores these, and the programs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    modes = [mode for mode in MODES if mode in (options.mode or MODES)]
    modes = [STRACE_MODE] if options.strace else modes
    verdicts = judge_all(programs, modes, options)
    if options.strace:
        print_counts(sum((verdict.counts for verdict in verdicts.values()), Counter()))
    for mode in modes:
        if shares := {name: v.shares[mode] for name, v in verdicts.items() if mode in v.shares}:
            print_shares(mode, shares)
    failed = sum(len(modes) if v.error else len(v.differences) for v in verdicts.values())
    print(f"\n{len(programs)} programs, in the modes {', '.join(modes)}")
    print(f"{len(programs) * len(modes) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
