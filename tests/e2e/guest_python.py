"""Checks the walker of Python's frames on Debian's kernels. It shares test_kernel.py's boots."""

import shutil

from python_harness import SCRIPTS
from why_harness import sql


def prepare_guest_python():
    shutil.copy(SCRIPTS / "asker.py", ".")


def check_guest_python():
    def names_with(function):
        query = f"select distinct name from events where stack like '%py:__main__.{function} <%'"
        return {name for name, in sql(query, "-d", "out/python.data")}

    assert "cpu-clock" in names_with("spin") and "linux:schedule" in names_with("answer")
    assert "linux:wait-cause" in names_with("ask")
