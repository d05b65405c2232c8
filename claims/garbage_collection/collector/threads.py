"""Collection on several threads. The compiled steps release the GIL, so Python's threads really overlap."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from claims.garbage_collection.collector.collection import STEPS, advance, begin, finish
from claims.garbage_collection.collector.heap import OLD, REQUEST, Heap
from claims.garbage_collection.collector.marking import mark
from claims.garbage_collection.collector.policy import NEVER
from claims.garbage_collection.collector.sweeping import sweep_share


def mark_everything(heap: Heap) -> None:
    """Run a full collection up to the end of marking. The program must wait for `finish_in_parallel`."""
    advance(heap, NEVER)
    begin(heap, OLD, REQUEST)
    mark(heap, NEVER)


def finish_in_parallel(heap: Heap, workers: int, steps: Sequence[int] = STEPS) -> None:
    """Run the steps that follow marking, with the pages split among this thread and its helpers."""
    with ThreadPoolExecutor(workers) as pool:
        for step in steps:
            helpers = [pool.submit(finish, heap, step, worker, workers) for worker in range(1, workers)]
            finish(heap, step, 0, workers)
            for helper in helpers:
                helper.result()


@contextmanager
def sweeping_concurrently(heap: Heap) -> Iterator[Future[int]]:
    """Sweep on another thread while the block uses the heap. The future gives the pages that it found due."""
    with ThreadPoolExecutor(1) as pool:
        sweeper = pool.submit(sweep_share, heap, 0, 1)
        yield sweeper
        sweeper.result()
