"""The newest Go on arm64. The guest has only Debian's, so this machine builds the program."""

import os

from go_harness import SOURCES, check_planted_stacks
from harness import ROOT, TOOLS, run
from python_harness import from_conda


def test_planted_stacks_come_out_exactly():
    tools = run(ROOT / "scripts" / "arm64-tools", timeout=1200).stdout.strip()
    settings = {**os.environ, "GOARCH": "arm64", "CGO_ENABLED": "1", "CC": f"{tools}/gcc"}
    words = "build", "-ldflags=-s -w", "-o", "planted", SOURCES / "planted.go"
    run(from_conda("go-1.26"), *words, env=settings, timeout=600)
    profile = ROOT / "build-arm64" / "weft", "profile", "-d", "/guest/out/weft.data", "./planted"
    run(TOOLS / "in-guest", "-m", "arm64", "-o", ".", "--", *profile, timeout=600)
    check_planted_stacks()
