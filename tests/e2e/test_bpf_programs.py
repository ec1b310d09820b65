"""The verifier takes every BPF program, whichever clang built it, on both of Debian's kernels."""

import re
import shlex
from pathlib import Path

import pytest
from harness import ROOT, TOOLS, build, need_root, need_tools, run
from releases import IS_DEBIAN_12

COMPILERS = ["clang-14", "clang-19"] if IS_DEBIAN_12 else ["clang"]

# See programs/load_bpf.c. Each setting is on in one choice and off in another, and the last has
# all that add code.
CHOICES = {"tasks": ["0", "0x11", "0x1fffef"], "collect": ["0", "0x1ffff"]}
CHOICES |= {path.parent.name: ["0x3"] for path in ROOT.glob("src/language/*/walk.bpf.h")}

# The programs whose hook each kernel lacks. None is absent from both.
ABSENT = {
    "6.1": {"on_net_send", "on_net_receive", "on_send"}
    | {"on_socket_send", "on_socket_receive", "on_socket_data"},
    "6.12": {"on_inet_send_page"},
}


def compile_object(kind: str, compiler: str) -> Path:
    """Runs the build's own command, with another compiler."""
    output = Path(f"{kind}.{compiler}.o").resolve()
    command = run("ninja", "-t", "commands", f"{kind}.bpf.o", cwd=ROOT / "build").stdout
    words = shlex.split(command)
    words[0] = compiler
    words[words.index("-o") + 1] = str(output)
    words[words.index("-MF") + 1] = f"{output}.d"
    run(*words, cwd=ROOT / "build")
    return output


def programs_in(path: Path) -> set[str]:
    """A program is a function in a section that is named for its hook."""
    symbols = run("objdump", "-t", path).stdout
    return set(re.findall(r" F [^.\s]\S*\s+\w+ (\w+)$", symbols, re.MULTILINE))


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.parametrize("series", ABSENT)
def test_every_program_loads(series: str) -> None:
    need_root()
    need_tools("qemu-system-x86_64", *COMPILERS)
    loader = build("load_bpf.c", "-O1", "-lbpf")
    objects = {compile_object(kind, name): kind for kind in CHOICES for name in COMPILERS}
    script = " && ".join(
        f"{loader} {kind} {path} {' '.join(CHOICES[kind])} >$OUT/{path.stem}"
        for path, kind in objects.items()
    )
    guest = run(
        TOOLS / "in-guest", "-k", series, "-o", "out", "sh", "-c", script, status=None, timeout=900
    )
    assert guest.returncode == 0, guest.stdout[-4000:] + guest.stderr
    for path, kind in objects.items():
        wanted = [
            f"{'absent' if name in ABSENT[series] else 'loaded'} {name}"
            for name in programs_in(path)
        ]
        said = Path("out", path.stem).read_text().splitlines()
        assert wanted and sorted(said) == sorted(wanted * len(CHOICES[kind]))
