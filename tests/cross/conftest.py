"""These tests have the harnesses and the fixtures of tests/e2e."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "e2e"), str(HERE.parent)]

from e2e.conftest import own_directory  # noqa: E402, F401
