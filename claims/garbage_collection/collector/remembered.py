"""Remembered sets: the slots in old pages that point to younger objects, or into pages due for evacuation."""

from claims.garbage_collection.collector.bitmaps import CELLS_PER_PAGE
from claims.garbage_collection.collector.heap import EMPTY, NULL, PAGE_SHIFT, Heap
from claims.garbage_collection.collector.objects import FIELDS, data_of, size_of
from claims.garbage_collection.collector.policy import Remembered
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.sweeping import ensure_swept


@routine
def _add_to_page_set(heap: Heap, slot: int) -> None:
    heap.words[heap.state[0].slot_sets + (slot >> 6)] |= 1 << (slot & 63)
    heap.pages[slot >> PAGE_SHIFT].dirty = True


@routine
def remember(heap: Heap, slot: int) -> None:
    gc = heap.state[0]
    if gc.remembered == Remembered.STORE_BUFFER and gc.buffered < gc.buffer_slots:
        heap.words[gc.store_buffer + gc.buffered] = slot
        gc.buffered += 1
    elif gc.remembered != Remembered.NOTHING:
        _add_to_page_set(heap, slot)


@routine
def discover_slots(heap: Heap, start: int, stop: int) -> None:
    """Add to their page's set those of these slots that the barrier would have remembered."""
    generation = heap.pages[start >> PAGE_SHIFT].generation
    for slot in range(start, stop):
        if heap.words[slot] != NULL:
            destination = heap.pages[heap.words[slot] >> PAGE_SHIFT]
            if destination.generation < generation or destination.candidate:
                _add_to_page_set(heap, slot)


@routine
def discover_page(heap: Heap, index: int) -> int:
    """Build a page's set by reading all its slots, for want of a barrier. Return how many it has."""
    page = heap.pages[index]
    ensure_swept(heap, page)
    searched, obj = 0, page.first
    while page.kind != EMPTY and obj < page.end:
        start = max(obj + FIELDS, index << PAGE_SHIFT)
        stop = min(data_of(heap, obj), (index + 1) << PAGE_SHIFT)
        if start < stop:
            discover_slots(heap, start, stop)
            searched += stop - start
        obj += size_of(heap, obj)
    return searched


@routine
def forget_unmarked(heap: Heap, index: int) -> None:
    """Drop the slots of dead objects from a page's set, before their memory is put to another use."""
    gc = heap.state[0]
    for cell in range(index * CELLS_PER_PAGE, (index + 1) * CELLS_PER_PAGE):
        heap.words[gc.slot_sets + cell] &= heap.words[gc.marks + cell]
