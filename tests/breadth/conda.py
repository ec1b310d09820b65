"""Installs packages of conda-forge, each in a cached prefix of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def prefix_of(package: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "weft" / "breadth" / package.replace("=", "-")


def install(package: str) -> None:
    prefix = prefix_of(package)
    complete = prefix / ".complete"
    if complete.exists():
        return
    if not shutil.which("micromamba"):
        sys.exit(f"breadth: cannot install {package}: micromamba is not on PATH")
    print(f"Installing {package} from conda-forge", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "-c", "conda-forge"]
    create = ["micromamba", "create", "-qy", "-p", str(prefix), *channel, package]
    if subprocess.run(create, stdout=sys.stderr).returncode:
        sys.exit(f"breadth: cannot install {package}: micromamba failed")
    complete.touch()
