"""Heaps that several claims start from, and a way to compare those that they end with."""

from collections.abc import Callable
from typing import Any

from claims.garbage_collection.collector.collection import finish
from claims.garbage_collection.collector.heap import Heap, make_heap
from claims.garbage_collection.collector.threads import mark_everything
from claims.garbage_collection.programs import LIST, NODE, NODES_PER_PAGE, checksum, grow, thin


def fragmented(pages: int, keep_one_in: int, **options: Any) -> Heap:
    """A list that filled so many old pages and was then thinned, with room for a copy of what is left."""
    spare = pages // keep_one_in + 16
    heap = make_heap(**{"young_pages": 0, "old_pages": pages + spare} | options)
    grow(heap, LIST, pages * NODES_PER_PAGE, NODE)
    thin(heap, LIST, keep_one_in)
    return heap


def collect_up_to(heap: Heap, step: int) -> Heap:
    """Run a full collection, and stop it just before one of the steps that follow marking."""
    mark_everything(heap)
    for earlier in range(step):
        finish(heap, earlier, 0, 1)
    return heap


def same_list(root: int) -> Callable[[Heap, Heap], bool]:
    """For `same_result`, where a call returns nothing: both heaps hold the same list, wherever it lies."""
    return lambda first, second: checksum(first, root) == checksum(second, root)
