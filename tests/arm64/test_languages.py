"""Debian's Python. Go's tests are in tests/cross, and among those that shared.txt names."""

import re
from pathlib import Path

import pytest
from harness import counts, need_root, record, weft
from python_harness import DEBIAN, python_stacks
from why_harness import sql, why

NESTED = """import threading, time
def spin():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        for _ in range(3000): pass
def inner(): spin()
def outer(): list(map(lambda _: inner(), [1]))
def worker(): outer()
time.sleep(1)
outer()
threading.Thread(target=worker).start()
"""
STARVED = """import threading, time
def hog():
    while not is_done: pass
def starve():
    for _ in range(20): time.sleep(0.005)
is_done = False
time.sleep(2)
thread = threading.Thread(target=hog)
thread.start()
starve()
is_done = True
print(thread.native_id)
"""
COUNTED = """import threading
def leaf(): pass
def work():
    for _ in range(500): leaf()
work()
threading.Thread(target=work).start()
"""


@pytest.mark.short
def test_pythons_stacks_are_whole_in_each_thread():
    need_root()
    weft("profile", DEBIAN, "-Sc", NESTED)
    stacks = python_stacks()
    end = "outer outer.<locals>.<lambda> inner spin"
    assert stacks[f"<module> {end}"] > 5
    assert any(re.fullmatch(rf"py:threading.\S+_bootstrap .* worker {end}", one) for one in stacks)


def test_a_wait_for_the_gil_names_its_holder():
    need_root()
    hog = int(weft("record", "--no-calls", DEBIAN, "-Sc", STARVED).stdout)
    (pid,) = sql("select min(pid) from threads")[0]
    locks = [one for one in why(f"thread:{pid}")[0]["evidence"] if one.get("lock") == "the GIL"]
    assert any("py:__main__.starve" in one["stack"] for one in locks)
    assert locks[0]["waker"]["tid"] == hog


def test_pythons_calls_are_counted_in_each_thread():
    need_root()
    Path("counted.py").write_text(COUNTED)
    record("-P", "py:__main__", DEBIAN, "-S", "counted.py")
    found = counts()
    assert (found["py:__main__.work"], found["py:__main__.leaf"]) == (2, 1000)
