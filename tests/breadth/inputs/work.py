"""Cycles for the collector, generators, exceptions, threads, a signal and a traceback."""

import json
import re
import signal
import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor


def fail(depth: int) -> int:
    return fail(depth - 1) if depth else 1 // depth


def churn(seed: int) -> int:
    for number in range(10000):
        cycle: list[object] = [number]
        cycle.append(cycle)
    text = json.dumps(sorted((n * seed % 1009 for n in range(5000)), key=str))
    return zlib.crc32(re.sub(r"\d+", lambda match: match[0][::-1], text).encode())


signal.signal(signal.SIGUSR1, lambda *_: print("signal"))
with ThreadPoolExecutor(3) as pool:
    print(list(pool.map(churn, range(1, 5))))
signal.raise_signal(signal.SIGUSR1)
try:
    fail(20)
except ZeroDivisionError:
    print(traceback.format_exc())
