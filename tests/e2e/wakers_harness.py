"""Checks a recording of programs/wakers.c."""

from why_harness import sql

SLEEPS = "select waker_comm from thread_states where state = 'sleeping' and comm = '{}'"


def check_wakers(path):
    def wakers(name):
        return [waker for (waker,) in sql(SLEEPS.format(name), "-d", path)]

    timed = wakers("by timer")
    assert len(timed) > 60 and set(timed) == {None}
    assert set(wakers("by pipe")) == {"wakers"}
    # A busy kernel may leave a packet to ksoftirqd, or to the next sender.
    for name in "by tcp", "by udp":
        assert "wakers" in wakers(name) and set(wakers(name)) <= {"wakers", "busy", None}
