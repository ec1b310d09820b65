"""Who woke a thread. The guests' kernels are checked by guest_values.py."""

from harness import build, need_root, perfetto, weft
from wakers_harness import check_wakers


def test_a_timer_is_no_waker_and_a_sender_is():
    need_root()
    weft("record", "--no-calls", build("wakers.c", "-O1", "-pthread"))
    check_wakers("weft.data")


def test_perfetto_names_no_waker_for_a_timer():
    need_root()
    weft("record", "--no-calls", build("wakers.c", "-O1", "-pthread"))
    weft("dump", "--perfetto", "-o", "trace")
    query = """select distinct m.name, w.name from thread_state t join thread m using (utid)
        join thread w on t.waker_utid = w.utid where m.name like 'by %' and w.tid != 0"""
    (pairs,) = perfetto("trace", query)
    assert ["by pipe", "wakers"] in pairs and ["by timer", "busy"] not in pairs
