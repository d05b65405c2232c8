"""Compaction: live objects of chosen pages are packed into empty ones, and sweeping frees the originals."""

from claims.garbage_collection.collector.bitmaps import is_marked, set_marks
from claims.garbage_collection.collector.heap import EMPTY, NULL, OLD, PAGE_SHIFT, PAGE_WORDS, SMALL, Heap
from claims.garbage_collection.collector.objects import FIELDS, data_of, relocate, size_of
from claims.garbage_collection.collector.pages import carve, open_page
from claims.garbage_collection.collector.remembered import discover_slots
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.sweeping import is_share_of


@routine
def choose_candidates(heap: Heap) -> None:
    """Choose before marking, so that the marker and the barrier can remember the slots that point there."""
    gc = heap.state[0]
    for index in range(gc.old_base >> PAGE_SHIFT, len(heap.pages)):
        page = heap.pages[index]
        page.candidate = page.kind == SMALL and 0 < 100 * page.used <= gc.compact_up_to * PAGE_WORDS


@routine
def _open_next(heap: Heap, after: int, worker: int, workers: int) -> int:
    for index in range(after + 1, len(heap.pages)):
        if is_share_of(index, worker, workers) and heap.pages[index].kind == EMPTY:
            open_page(heap, index, OLD)
            return index
    return NULL


@routine
def evacuate_share(heap: Heap, worker: int, workers: int) -> int:
    """Move one worker's candidates into its own empty pages, while they last. Return the words moved."""
    first = heap.state[0].old_base >> PAGE_SHIFT
    moved, destination = 0, first - 1  # a page with no free list, so the first object opens one
    for index in range(first, len(heap.pages)):
        page = heap.pages[index]
        if not (is_share_of(index, worker, workers) and page.candidate):
            continue
        obj = page.first
        while obj < page.end:
            size = size_of(heap, obj)
            if is_marked(heap, obj):
                copy = carve(heap, heap.pages[destination], size)
                if copy == NULL:
                    destination = _open_next(heap, destination, worker, workers)
                    if destination == NULL:
                        return moved
                    copy = carve(heap, heap.pages[destination], size)
                relocate(heap, obj, copy)
                set_marks(heap, obj, data_of(heap, obj), False)
                set_marks(heap, copy, data_of(heap, copy), True)
                discover_slots(heap, copy + FIELDS, data_of(heap, copy))
                moved += size
            obj += size
    return moved
