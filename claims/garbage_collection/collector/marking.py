"""The steps of a collection of the old pages, in their order. The program may run between marking steps."""

from claims.garbage_collection.collector.atomics import compare_and_swap
from claims.garbage_collection.collector.barrier import is_condemned, is_white
from claims.garbage_collection.collector.bitmaps import is_marked, set_marks
from claims.garbage_collection.collector.buffers import follow_owners
from claims.garbage_collection.collector.compaction import choose_candidates
from claims.garbage_collection.collector.heap import (
    EMPTY,
    FINISHING,
    LARGE,
    MARKING,
    MIDDLE,
    OLD,
    PAGE_SHIFT,
    ROOTS,
    RUNNING,
    SCOPED,
    SWEPT,
    UNSWEPT,
    Heap,
)
from claims.garbage_collection.collector.objects import FREE, size_of
from claims.garbage_collection.collector.remembered import forget_unmarked
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.sweeping import sweep_share
from claims.garbage_collection.collector.tracing import drain, visit


@routine
def condemn(heap: Heap, youngest: int, oldest: int) -> None:
    """Switch marking on for a range of generations."""
    gc = heap.state[0]
    sweep_share(heap, 0, 1)
    if oldest == OLD and gc.compact_up_to:
        choose_candidates(heap)
    gc.phase = MARKING
    gc.youngest, gc.oldest = youngest, oldest
    gc.marked_words = 0


@routine
def mark(heap: Heap, budget: int) -> bool:
    """Trace at most `budget` objects, and say whether marking is complete."""
    gc = heap.state[0]
    visit(heap, 0, ROOTS)  # they have no barrier
    gc.marked_objects += drain(heap, True, budget)
    if gc.grey_count == 0:
        gc.phase = FINISHING
    return gc.phase == FINISHING


@routine
def forget_dead_slots(heap: Heap) -> None:
    gc = heap.state[0]
    entries, gc.buffered = gc.buffered, 0
    for entry in range(gc.store_buffer, gc.store_buffer + entries):
        if not is_white(heap, heap.words[entry]):
            heap.words[gc.store_buffer + gc.buffered] = heap.words[entry]
            gc.buffered += 1
    for index in range(gc.old_base >> PAGE_SHIFT, len(heap.pages)):
        if heap.pages[index].dirty and is_condemned(heap, index << PAGE_SHIFT):
            forget_unmarked(heap, index)


@routine
def _blank_unmarked(heap: Heap, start: int, stop: int) -> None:
    """Dead objects in a space that is never swept must not keep pointers to what is about to be freed."""
    obj = start
    while obj < stop:
        if not is_marked(heap, obj):
            heap.words[obj] = FREE | size_of(heap, obj)
        obj += size_of(heap, obj)
    set_marks(heap, start, stop, False)


@routine
def hand_to_sweeper(heap: Heap) -> None:
    """Free dead large objects, and leave the other condemned pages to be swept, in the oldest generation."""
    gc = heap.state[0]
    follow_owners(heap)
    if gc.youngest == SCOPED:
        _blank_unmarked(heap, gc.scope_base, gc.scope_top)
        _blank_unmarked(heap, gc.young_start, gc.young_top)
    first = gc.old_base >> PAGE_SHIFT
    # Downwards, since every page of a large object needs the mark on its first.
    for index in range(len(heap.pages) - 1, first - 1, -1):
        page = heap.pages[index]
        if page.kind == EMPTY or page.generation > gc.oldest:
            continue
        page.generation = OLD
        page.candidate = False
        if page.kind == LARGE:
            page.kind = LARGE if is_marked(heap, page.first) else EMPTY
            set_marks(heap, index << PAGE_SHIFT, (index + 1) << PAGE_SHIFT, False)
        else:
            compare_and_swap(page, "sweep", SWEPT, UNSWEPT)

    if gc.oldest == OLD:
        gc.held_words[OLD] = gc.growth = 0
        gc.collected_at = gc.now
    gc.held_words[OLD] += gc.marked_words
    gc.held_words[MIDDLE] = 0
    gc.cursor[MIDDLE] = gc.cursor[OLD] = first
    gc.phase = RUNNING
