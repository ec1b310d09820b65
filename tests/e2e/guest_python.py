"""Checks the walker of Python's frames on Debian's kernels. It shares test_kernel.py's boots."""

import shutil

from harness import weft
from python_harness import SCRIPTS
from why_harness import sql


def prepare_guest_python():
    shutil.copy(SCRIPTS / "asker.py", ".")


def check_guest_python():
    assert " in py:__main__.answer <" in weft("replay", "-d", "out/python.data").stdout
    for table, function in ("samples", "spin"), ("events", "ask"):
        query = f"select 1 from {table} where stack like '%py:__main__.{function} <%'"
        assert sql(query, "-d", "out/python.data")
