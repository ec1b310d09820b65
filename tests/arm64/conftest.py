"""scripts/test-arm64 runs these tests. They have the harnesses and the fixtures of tests/e2e."""

import os
import platform
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "e2e"), str(HERE), str(HERE.parent)]

from e2e.conftest import own_directory, start  # noqa: E402, F401

collect_ignore_glob = [] if platform.machine() == "aarch64" else ["*"]


def pytest_collection_modifyitems(items):
    """The short ones of tests/e2e were already picked from shared.txt."""
    if os.environ.get("WEFT_SHORT"):
        items[:] = [i for i in items if HERE not in i.path.parents or i.get_closest_marker("short")]
