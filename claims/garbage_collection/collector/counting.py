"""Reference counting. Cycles are left to tracing, and so is whatever dies while a trace is under way."""

from claims.garbage_collection.collector.atomics import load_acquire
from claims.garbage_collection.collector.heap import NULL, PAGE_SHIFT, RUNNING, SWEPT, Heap
from claims.garbage_collection.collector.objects import FIELDS, LINK, data_of
from claims.garbage_collection.collector.pages import free_old
from claims.garbage_collection.collector.routine import routine


@routine
def _decrement(heap: Heap, obj: int) -> None:
    """Drop a reference, and queue the object if that was its last. The marker's idle list is the queue."""
    gc = heap.state[0]
    if obj == NULL:
        return
    heap.words[obj + LINK] -= 1
    page = heap.pages[obj >> PAGE_SHIFT]
    if heap.words[obj + LINK] == 0 and gc.phase == RUNNING and load_acquire(page, "sweep") == SWEPT:
        heap.words[gc.grey + gc.grey_count] = obj
        gc.grey_count += 1


@routine
def count_store(heap: Heap, previous: int, target: int) -> None:
    """Account for a slot that pointed to one object and now points to another."""
    gc = heap.state[0]
    if target != NULL:
        heap.words[target + LINK] += 1
    _decrement(heap, previous)
    while gc.phase == RUNNING and gc.grey_count:
        gc.grey_count -= 1
        obj = heap.words[gc.grey + gc.grey_count]
        for slot in range(obj + FIELDS, data_of(heap, obj)):
            _decrement(heap, heap.words[slot])
        free_old(heap, obj)
        gc.traced_objects += 1
