"""The write barrier: all that the collector must know about a new pointer, whoever wrote it."""

from claims.garbage_collection.collector.bitmaps import is_marked, set_marks
from claims.garbage_collection.collector.heap import MARKING, PAGE_SHIFT, ROOTS, SCOPED, YOUNG, Heap
from claims.garbage_collection.collector.objects import data_of, size_of
from claims.garbage_collection.collector.remembered import remember
from claims.garbage_collection.collector.routine import routine


@routine
def is_condemned(heap: Heap, address: int) -> bool:
    """Whether the marking in progress decides the fate of what lies at this address."""
    gc = heap.state[0]
    return gc.youngest <= heap.pages[address >> PAGE_SHIFT].generation <= gc.oldest


@routine
def is_white(heap: Heap, address: int) -> bool:
    return is_condemned(heap, address) and not is_marked(heap, address)


@routine
def _mark(heap: Heap, obj: int) -> None:
    set_marks(heap, obj, data_of(heap, obj), True)
    if obj >= heap.state[0].old_base:
        heap.state[0].marked_words += size_of(heap, obj)


@routine
def colour_newcomer(heap: Heap, obj: int) -> None:
    """Black allocation: what reaches the old pages during marking counts as live, and is not traced."""
    gc = heap.state[0]
    if gc.phase == MARKING and gc.allocate_black and is_condemned(heap, obj):
        _mark(heap, obj)


@routine
def record(heap: Heap, slot: int, target: int) -> None:
    """Take note that the slot now points to an object."""
    gc = heap.state[0]
    source, destination = heap.pages[slot >> PAGE_SHIFT], heap.pages[target >> PAGE_SHIFT]
    may_move_first = destination.generation < source.generation

    if destination.generation == SCOPED and (
        slot >= gc.scope_end or ROOTS <= slot < min(gc.scope_start, target)
    ):
        gc.escaped = True

    # A white holder is either garbage or still to be traced, so its pointers can wait.
    if gc.phase == MARKING and not is_white(heap, slot):
        may_move_first |= destination.candidate
        if is_white(heap, target):
            _mark(heap, target)
            heap.words[gc.grey + gc.grey_count] = target
            gc.grey_count += 1

    if may_move_first and source.generation > YOUNG:
        remember(heap, slot)
