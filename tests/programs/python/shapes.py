"""Each way in which a frame starts and ends. It runs on Python 3.11 and later."""

import os
import sys

import bounce


def leaf():
    return 1


def thrower():
    raise ValueError


def passer():
    thrower()


def catcher():
    try:
        passer()
    except ValueError:
        leaf()


class Lacking:
    def __init__(self):
        leaf()

    @property
    def missing(self):
        return self.nothing


def counter():
    try:
        yield leaf()
        yield 2
    finally:
        leaf()


class Pause:
    def __await__(self):
        yield


async def waiter():
    await Pause()
    leaf()


def writer():
    os.write(1, b"")


def main():
    catcher()
    hasattr(Lacking(), "missing")
    os.getppid()
    started = counter()
    next(started)
    started.close()
    for _ in counter():
        pass
    coroutine = waiter()
    coroutine.send(None)
    try:
        coroutine.send(None)
    except StopIteration:
        bounce.call(writer)


# The interpreter specialises the instructions that run often.
for _ in range(int(sys.argv[1])):
    main()
