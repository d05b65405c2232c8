"""Hands printed words to another thread, so that a slow device does not hold up the interpreter."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def queued(write: Callable[[int], object]) -> Iterator[Callable[[int], None]]:
    """Give a `write` that returns at once. Leaving the block waits for the device, and raises its errors."""
    writes: list[Future[object]] = []
    with ThreadPoolExecutor(max_workers=1) as writer:
        writer.submit(lambda: None).result()  # or the first word would wait for the thread to start
        yield lambda word: writes.append(writer.submit(write, word))
    for done in writes:
        done.result()
