"""Collection on several threads. The compiled steps release the GIL, so Python's threads really overlap."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from claims.garbage_collection.collector.collection import STEPS, advance, begin, finish
from claims.garbage_collection.collector.heap import OLD, REQUEST, Heap
from claims.garbage_collection.collector.marking import mark
from claims.garbage_collection.collector.policy import NEVER
from claims.garbage_collection.collector.sweeping import sweep_share

# Threads start on first use and then stay, since starting one takes as long as sweeping megabytes.
_HELPERS = ThreadPoolExecutor(thread_name_prefix="collector")


def mark_everything(heap: Heap) -> None:
    """Run a full collection up to the end of marking. The program must wait for `finish_in_parallel`."""
    advance(heap, NEVER)
    begin(heap, OLD, REQUEST)
    mark(heap, NEVER)


def finish_in_parallel(heap: Heap, workers: int, steps: Sequence[int] = STEPS) -> None:
    """Run the steps that follow marking, with the pages split among this thread and its helpers."""
    for step in steps:
        helpers = [_HELPERS.submit(finish, heap, step, worker, workers) for worker in range(1, workers)]
        finish(heap, step, 0, workers)
        for helper in helpers:
            helper.result()


@contextmanager
def sweeping_concurrently(heap: Heap) -> Iterator[None]:
    """Sweep on another thread while the block uses the heap, and wait for that thread at the end."""
    sweeper = _HELPERS.submit(sweep_share, heap, 0, 1)
    try:
        yield
    finally:
        sweeper.result()
