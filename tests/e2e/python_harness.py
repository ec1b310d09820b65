"""Finds a Python of each version and kind of build, and reads what weft says of its frames."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from collect_harness import folded
from harness import PROGRAMS, TOOLS, need_root, need_tools, run

SCRIPTS = PROGRAMS / "python"
DEBIAN = "/usr/bin/python3"
# Debian's is static and stripped, and conda-forge's are static with symbols.
WITH_CALLS = ["debian", "shared", "3.12", "3.13", "3.14", "3.14t", "3.15"]
WITH_STACKS = ["3.9", "3.10", *WITH_CALLS]


def from_conda(name):
    need_tools("micromamba")
    return run(TOOLS / "conda-program", name, timeout=600).stdout.strip()


def python(kind):
    """Also builds the extension `bounce` here, where the scripts will find it."""
    need_root()
    path = DEBIAN if kind in ("debian", "shared") else from_conda(kind)
    asked = "import sysconfig as s; print(s.get_path('include'), s.get_config_var('LDVERSION'))"
    headers, version = run(path, "-c", asked).stdout.split()
    run("gcc", "-O2", "-shared", "-fPIC", f"-I{headers}", SCRIPTS / "bounce.c", "-o", "bounce.so")
    if kind != "shared":
        return path
    run("gcc", f"-I{headers}", SCRIPTS / "launcher.c", "-o", "python", f"-lpython{version}")
    return str(Path("python").resolve())


def script(name):
    return shutil.copy(SCRIPTS / name, os.getcwd())


def python_stacks(*words, also=()):
    """Counts the samples by their Python frames, from the outermost, and any others in `also`."""
    stacks = Counter()
    for frames, count in folded(*words):
        frames = [re.sub(r" \[(sampled|estimated)\]$", "", one) for one in frames]
        kept = [one for one in frames if one.startswith("py:") or one in also]
        stacks[" ".join(kept).replace("py:__main__.", "")] += count
    return stacks
