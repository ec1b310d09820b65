"""Greenlets copy slices of the C stack. Each one here switches from inside a C function."""

import greenlet  # type: ignore

main = greenlet.getcurrent()


def work(seed: int) -> None:
    sorted(range(10**4), key=lambda n: int(main.switch(n * seed)))


workers = [greenlet.greenlet(work) for _ in range(20)]
print(sum(worker.switch(n) for n in range(1, 1000) for worker in workers))
for worker in workers:
    worker.throw()
print(all(worker.dead for worker in workers))
