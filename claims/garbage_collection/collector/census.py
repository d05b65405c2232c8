"""Figures about a heap, read from Python."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from claims.garbage_collection.collector.heap import (
    COUNTERS,
    EMPTY,
    NULL,
    PAGE_SHIFT,
    PAGE_WORDS,
    UNSWEPT,
    Heap,
)
from claims.garbage_collection.collector.objects import LINK, MAX_WORDS


def state_of(heap: Heap) -> Any:
    """The heap's options, registers and counters as attributes, which follow it as it changes."""
    return heap.state.view(np.recarray)[0]


def copy_of(heap: Heap) -> Heap:
    return Heap(*(array.copy() for array in heap))


def work_of(function: Callable[..., Any], heap: Heap, *operands: Any) -> SimpleNamespace:
    """Call a function on a copy of the heap, and return what that added to each counter."""
    after = copy_of(heap)
    function(after, *operands)
    names = [*COUNTERS, "collections", "triggers"]
    return SimpleNamespace(**{name: after.state[0][name] - heap.state[0][name] for name in names})


def unswept_pages(heap: Heap) -> int:
    return int(np.count_nonzero(heap.pages["sweep"] == UNSWEPT))


def free_blocks(heap: Heap) -> Iterator[int]:
    """The size of each stretch of the old pages that one object could take. They must have been swept."""
    run = 0
    for page in heap.pages[state_of(heap).old_base >> PAGE_SHIFT :]:
        if page["kind"] == EMPTY:
            run += PAGE_WORDS
            continue
        if run:
            yield run
        run, block = 0, page["free"]
        while block != NULL:
            yield int(heap.words[block] & MAX_WORDS)
            block = heap.words[block + LINK]
    if run:
        yield run
