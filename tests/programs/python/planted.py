"""Spends a tenth of a second in each of several known stacks. It runs on Python 3.9 and later."""

import gc
import os
import threading
import time

import bounce


def spin(seconds=0.1):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(3000):
            pass


class Outer:
    """The text here must not be taken for a scope:
class Decoy:
    """

    class Inner:
        def __init__(self):
            self.naïve()

        @staticmethod
        def naïve():
            spin()  # planted: the line of a caller


def produce():
    yield bounce.call(lambda: Outer.Inner())


def nest():
    def consume():
        for _ in produce():
            pass

    consume()


def collect():
    kept = [[index] for index in range(50000)]
    end = time.thread_time() + 0.1
    while kept and time.thread_time() < end:
        gc.collect()


def hog(is_done):
    while not is_done:
        spin(0.001)


def starve():
    is_done = []
    thread = threading.Thread(target=hog, args=(is_done,))
    thread.start()
    for _ in range(20):
        time.sleep(0.005)
    is_done.append(True)
    thread.join()
    print(thread.native_id)


def reuse_addresses():
    for index in range(4):
        source = f"def made_{index}():\n spin(0.02)\nmade_{index}()"
        exec(source, {"spin": spin, "__name__": "made"})


def in_child():
    spin()
    os._exit(0)


def main():
    nest()
    reuse_addresses()
    collect()
    if not os.fork():
        in_child()
    starve()
    os.wait()


main()
