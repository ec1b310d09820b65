"""Greenlets under an event loop, which pass numbers through a queue."""

import gevent.queue  # type: ignore

queue = gevent.queue.Queue(2)


def produce(seed: int) -> None:
    for number in range(500):
        queue.put(number * seed)
        gevent.sleep(0)


producers = [gevent.spawn(produce, seed) for seed in range(8)]
print(sum(queue.get() for _ in range(4000)))
gevent.joinall(producers)
