"""What a program does to the heap. Objects move, so it keeps an address only until it next allocates."""

from claims.garbage_collection.collector.barrier import colour_newcomer, record
from claims.garbage_collection.collector.collection import collect, poll
from claims.garbage_collection.collector.counting import count_store
from claims.garbage_collection.collector.heap import (
    FAILURE,
    LARGE_WORDS,
    MIDDLE,
    NULL,
    OLD,
    PAGE_WORDS,
    ROOTS,
    SITES,
    YOUNG,
    Heap,
    HeapExhausted,
)
from claims.garbage_collection.collector.objects import MAX_WORDS, initialise, size_for
from claims.garbage_collection.collector.pages import allocate_old
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.scopes import allocate_scoped, release_arena, release_region


@routine
def store(heap: Heap, slot: int, target: int) -> None:
    """Point a root, or an object's slot, at an object or at NULL."""
    previous = heap.words[slot]
    heap.words[slot] = target
    if slot >= ROOTS and target != NULL:
        record(heap, slot, target)
    if heap.state[0].counting:
        count_store(heap, previous, target)


@routine
def _is_born_old(heap: Heap, size: int, site: int) -> bool:
    gc = heap.state[0]
    large = gc.large_space != 0 and size > LARGE_WORDS
    return large or gc.site_tenured[site] != 0 or size > gc.young_end - gc.young_start


@routine
def _allocate(heap: Heap, size: int, site: int, anywhere: bool) -> int:
    """Find room without collecting, or return NULL."""
    gc = heap.state[0]
    obj = allocate_scoped(heap, size)
    if obj != NULL:
        return obj
    born_old = _is_born_old(heap, size, site)
    if not born_old and gc.young_top + size <= gc.young_end:
        gc.site_born[site] += 1
        gc.young_top += size
        return gc.young_top - size
    return allocate_old(heap, size) if born_old or anywhere else NULL


@routine
def _collect_and_allocate(heap: Heap, size: int, site: int) -> int:
    """Start at the youngest generation that could help, and go on only while too little was freed."""
    gc = heap.state[0]
    youngest = OLD if _is_born_old(heap, size, site) else YOUNG
    for generation in range(youngest, OLD + 1):
        if generation == MIDDLE and gc.generations == 2:
            continue
        if collect(heap, generation, FAILURE) >= gc.enough_words or generation == OLD:
            obj = _allocate(heap, size, site, True)
            if obj != NULL:
                return obj
    raise HeapExhausted("no room for the object, even after a full collection")


@routine
def new(heap: Heap, root: int, pointers: int, data: int, site: int) -> int:
    """Make a zeroed object with so many slots and data words, put it in a root, and return its address."""
    gc = heap.state[0]
    if not (0 <= root < ROOTS and 0 <= site < SITES and min(pointers, data) >= 0):
        raise ValueError("no such root or site, or a negative size")
    if pointers > MAX_WORDS or data > MAX_WORDS or size_for(pointers, data) > MAX_WORDS:
        raise HeapExhausted("the object is larger than a header can describe")
    if gc.allocated_words >= gc.next_poll:
        gc.next_poll = gc.allocated_words + PAGE_WORDS
        poll(heap, False)
    size = size_for(pointers, data)
    obj = _allocate(heap, size, site, False)
    if obj == NULL:
        obj = _collect_and_allocate(heap, size, site)
    initialise(heap, obj, size, pointers, site)
    colour_newcomer(heap, obj)
    gc.allocated_words += size
    store(heap, root, obj)
    return obj


@routine
def leave_scope(heap: Heap) -> None:
    """Close the innermost scope. Its survivors go to the young generation."""
    gc = heap.state[0]
    if release_arena(heap):
        return
    if not release_region(heap):
        collect(heap, OLD, FAILURE)
        if not release_region(heap):
            raise HeapExhausted("no room for the scope's survivors, so it stays open")
    # A program that only allocates in scopes has no other occasion to scavenge.
    if gc.young_top - gc.young_start > 3 * (gc.young_end - gc.young_top):
        collect(heap, YOUNG, FAILURE)
