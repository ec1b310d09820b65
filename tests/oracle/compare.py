"""Runs every option of uftrace's manual through uftrace and weft. See scripts/compare-uftrace."""

import argparse
import difflib
import gzip
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import uses

ROOT = uses.HERE.parents[1]
WEFT = str(ROOT / "build" / "weft")
OPTION = re.compile(r"(?<![\w-])(--[a-zA-Z][\w-]+|-[a-zA-Z])\b")
# A value for each option that needs one, with which it would show if it had an effect.
VALUES = (
    "-A=mid@arg1 -b=1M -C=leaf -D=1 -E=subject:scaled -F=leaf -H=mid -K=2 -L=none.c -N=leaf "
    "-P=leaf -R=mid@retval -S=s.py -T=mid@depth=1 -U=leaf -W=cpu -Z=40 -d=other -f=none "
    "-r=~1ns -s=func -t=100s --clock=boot --color=yes --column-offset=2 --debug-domain=filter "
    "--demangle=no --diff=other --diff-policy=full --format=html --host=localhost "
    "--kernel-buffer=1M --libmcount-path=/ --logfile=log --match=glob --max-stack=1 "
    "--num-thread=2 --opt-file=/dev/null --port=1 --rt-prio=1 --run-cmd=true --sample-time=1s "
    "--signal=SIGUSR1@finish --sort-column=0 --tid=1 --trace=off --with-syms=/"
)
BASES = {
    "record": "t record --no-event {} ./subject; t replay",
    "live": "t live --no-event {} ./subject",
    "replay": "t replay {}",
    "report": "t report {}",
    "graph": "t graph {}",
    "dump": "t dump {}",
    "info": "t info {}",
    "script": "t script -S s.py {}",
}
# Options that no help lists for each command, but that act there in one of the tools.
ALWAYS_ACTING = {"--pid", "--disable", "--usage", "--verbose", "--debug", "--debug-domain"}


def listed_options(command: str) -> list[str]:
    text = subprocess.check_output([WEFT, command, "--help"], text=True)
    return OPTION.findall(re.sub(r"Examples:.*?\n\n", "", text, flags=re.DOTALL))


class Comparison:
    def __init__(self, root: Path, scratch: Path) -> None:
        self.root, self.scratch, self.count = root, scratch, 0
        self.failures: list[str] = []
        mounts = "; ".join(
            f"mkdir -p {root}{path}; mount --rbind {path} {root}{path}"
            for path in ("/proc", "/sys", "/dev", scratch)
        )
        # uftrace finds tracefs only on a shared mount.
        enter = f'mount --make-rshared {root}/sys; exec chroot {root} env -C "$PWD" "$@"'
        # Its `recv` listens on every address, so it gets a network of its own.
        enter = f"ip link set lo up; {mounts}; {enter}"
        self.wrapper = ["unshare", "--mount", "--net", "sh", "-c", enter, "sh"]
        uses.build(scratch)

    def fresh(self) -> Path:
        self.count += 1
        return uses.prepare(self.scratch, self.scratch / str(self.count))

    def theirs(self, command: str, directory: Path) -> str:
        return uses.run(command, "uftrace", directory, self.wrapper, False)

    def fail(self, what: str, theirs: str = "", ours: str = "") -> None:
        self.failures.append(what)
        lines = difflib.unified_diff(theirs.splitlines(), ours.splitlines(), "uftrace", "weft")
        print("\n".join([f"FAILED: {what}", *(line.rstrip() for line in lines)]), flush=True)

    def compare(self, use: uses.Use) -> str:
        """Returns what the tests are to expect of weft."""
        their_place = self.fresh()
        raw = self.theirs(use.command, their_place)
        theirs = uses.without_times(raw)
        ours = uses.without_times(uses.run(use.command, WEFT, self.fresh(), [], False))
        if use.topic:
            if ours == theirs:
                self.fail(f"{use.command}: it no longer differs")
            return ours
        if ours != theirs or not theirs:
            self.fail(use.command, theirs, ours)
        elif re.match(r"(PART=\w+ )?rec\b[^;]*; t (replay|report|graph) [^;]*$", use.command):
            # On uftrace's own recording, the times must be equal too.
            exact = uses.run(use.command, WEFT, their_place, [], True)
            # uftrace rounds the mean down before it works out a deviation.
            both = [uses.without_addresses(re.sub(r"[\d.]+%", "", text)) for text in (raw, exact)]
            if both[0] != both[1]:
                self.fail(f"{use.command}, on a uftrace.data", *both)
        return theirs

    def options(self) -> list[list[str]]:
        """The names of each option in the manual."""
        names: dict[str, list[str]] = {}
        for page in (self.root / "usr/share/man/man1").glob("uftrace*.1.gz"):
            text = gzip.decompress(page.read_bytes()).decode()
            for head in re.findall(r"(?m)^\.TP\n(.*)", text):
                plain = re.sub(r"\\f(\[\w*\]|\w)|\\", "", head)
                found = OPTION.findall(plain) if plain.startswith("-") else []
                for name in found[-1:]:
                    names[name] = sorted({*names.get(name, []), *found}, key=len)
        return sorted(names.values())

    def check_coverage(self) -> None:
        text = " ".join(use.command for use in uses.read_uses()) + uses.FUNCTIONS
        used = set(OPTION.findall(text)) | {"--Event"}
        for names in self.options():
            if not used & set(names):
                self.fail(f"no use has {names[-1]}")

    def check_ignored(self) -> int:
        """Where weft's help does not list an option, it must do nothing in either tool."""
        values = dict(word.split("=", 1) for word in VALUES.split())
        place, checked = self.fresh(), 0
        (place / "s.py").write_text('def uftrace_entry(c): print(c["name"])\n')
        self.theirs("rec -a --srcline; rec -d other -N leaf", place)
        for command, base in BASES.items():
            helps = [command, "record"] if command == "script" else [command]  # script --record
            acting = {name for asked in helps for name in listed_options(asked)} | ALWAYS_ACTING
            where = self.fresh() if command in ("record", "live") else place
            mask = uses.without_times if where != place else str
            tools: list[Callable[[str], str]] = [
                lambda line: self.theirs(line, where),
                lambda line: uses.run(line, WEFT, where, [], False),
            ]
            plain = [mask(tool(base.format(""))) for tool in tools]
            for names in self.options():
                if set(names) & acting or (command, names[-1]) == ("live", "--host"):
                    continue
                name = next((name for name in names if name in values), names[0])
                typed = shlex.join([name, values[name]] if name in values else [name])
                checked += 1
                for tool, before, who in zip(tools, plain, ("uftrace", "weft")):
                    if (after := mask(tool(base.format(typed)))) != before:
                        self.fail(f"{who} does not ignore {typed} in {command}", before, after)
        return checked


def main() -> int:
    parser = argparse.ArgumentParser(prog="compare-uftrace", description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="a system that has uftrace")
    parser.add_argument("--pin", action="store_true", help="rewrite what the tests expect")
    parser.add_argument("--only", default="", help="run just the uses that contain this text")
    parser.add_argument("--in-guest", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    chosen = [use for use in uses.read_uses() if arguments.only in use.command]
    here = [use for use in chosen if use.needs_guest == arguments.in_guest]
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(arguments.root, Path(scratch))
        results = {use.command: comparison.compare(use) for use in here}
        if not arguments.only and not arguments.in_guest:
            comparison.check_coverage()
            print(f"{comparison.check_ignored()} options that a command ignores")
    print(f"{len(here)} uses, {sum(bool(use.topic) for use in here)} with a reason to differ")
    if not arguments.in_guest and len(here) < len(chosen):
        again = [sys.executable, "-B", *sys.argv, "--in-guest"]
        if subprocess.run([ROOT / "tests/tools/in-guest", "-t", "1200", "--", *again]).returncode:
            comparison.fail("in the guest")
    if arguments.pin and not (arguments.in_guest or arguments.only or comparison.failures):
        uses.EXPECTED.write_text(
            "# Written by scripts/compare-uftrace --pin. Where they differ, it is weft's output.\n"
            + "".join(f"$ {command}\n{text}" for command, text in results.items())
        )
    return bool(comparison.failures)


if __name__ == "__main__":
    sys.exit(main())
