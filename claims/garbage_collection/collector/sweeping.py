"""Turning unmarked objects into free blocks, a page at a time, on whichever thread gets there first."""

from claims.garbage_collection.collector.atomics import compare_and_swap, load_acquire
from claims.garbage_collection.collector.bitmaps import is_marked, set_marks
from claims.garbage_collection.collector.heap import (
    EMPTY,
    NULL,
    PAGE_SHIFT,
    SWEEPING,
    SWEPT,
    UNSWEPT,
    Heap,
    Page,
)
from claims.garbage_collection.collector.objects import FREE, LINK, size_of
from claims.garbage_collection.collector.routine import routine


@routine
def add_free_block(heap: Heap, page: Page, start: int, stop: int) -> None:
    if start < stop:
        heap.words[start] = FREE | (stop - start)
        heap.words[start + LINK] = page.free
        page.free = start


@routine
def _sweep(heap: Heap, page: Page) -> None:
    page.free = NULL
    used = 0
    obj = gap = page.first
    while obj < page.end:
        size = size_of(heap, obj)
        if is_marked(heap, obj):
            add_free_block(heap, page, gap, obj)
            used += size
            gap = obj + size
        obj += size
    add_free_block(heap, page, gap, page.end)
    set_marks(heap, page.first, page.end, False)
    page.used = used
    if used == 0:
        page.kind = EMPTY


@routine
def ensure_swept(heap: Heap, page: Page) -> None:
    """Sweep the page if it is still to do, or wait for the thread that is at it."""
    while load_acquire(page, "sweep") != SWEPT:
        if compare_and_swap(page, "sweep", UNSWEPT, SWEEPING):
            _sweep(heap, page)
            compare_and_swap(page, "sweep", SWEEPING, SWEPT)


@routine
def is_share_of(index: int, worker: int, workers: int) -> bool:
    """Pages are dealt to workers in runs of eight, so that neighbours seldom share a cache line."""
    return workers == 1 or (index >> 3) % workers == worker


@routine
def sweep_share(heap: Heap, worker: int, workers: int) -> None:
    """Sweep one worker's pages, downwards to keep clear of the allocator."""
    for index in range(len(heap.pages) - 1, (heap.state[0].old_base >> PAGE_SHIFT) - 1, -1):
        if is_share_of(index, worker, workers):
            ensure_swept(heap, heap.pages[index])
