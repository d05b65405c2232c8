"""Following pointers. Scavenging, marking, leaving a region and updating after compaction all come here.

They differ only in the state that they set first: the addresses whose objects must move, and the phase.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from claims.garbage_collection.collector.barrier import colour_newcomer, record
from claims.garbage_collection.collector.bitmaps import CELLS_PER_PAGE
from claims.garbage_collection.collector.heap import FINISHING, NULL, PAGE_SHIFT, ROOTS, Heap
from claims.garbage_collection.collector.objects import (
    AGE_SHIFT,
    FIELDS,
    LINK,
    NIBBLE,
    SITE_SHIFT,
    data_of,
    relocate,
    size_of,
)
from claims.garbage_collection.collector.pages import allocate_old
from claims.garbage_collection.collector.policy import Remembered
from claims.garbage_collection.collector.remembered import discover_page, forget_unmarked
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.sweeping import is_share_of


@routine
def _move(heap: Heap, obj: int) -> None:
    """Copy a survivor to the young generation or promote it, and queue it to be scanned."""
    gc = heap.state[0]
    size, header = size_of(heap, obj), heap.words[obj]
    age = header >> AGE_SHIFT & NIBBLE
    if obj >= gc.scope_end and age < NIBBLE:
        gc.site_survived[header >> SITE_SHIFT & NIBBLE] += age == 0
        heap.words[obj] += 1 << AGE_SHIFT
        age += 1

    fits_young = gc.young_top + size <= gc.young_end
    copy = allocate_old(heap, size) if age >= gc.promote_after or not fits_young else NULL
    if copy != NULL:
        gc.promoted_words += size
    elif fits_young:
        copy = gc.young_top
        gc.young_top += size
    else:  # Only a region's survivors can find no room: a semispace's always fit in the other.
        copy = obj
        gc.stuck = True
    relocate(heap, obj, copy)
    colour_newcomer(heap, copy)
    gc.copied_words += size
    heap.words[gc.moved + gc.moved_count] = copy
    gc.moved_count += 1


@routine
def visit(heap: Heap, start: int, stop: int) -> None:
    """Keep alive what these slots point to, and point them at where it now is."""
    gc = heap.state[0]
    for slot in range(start, stop):
        target = heap.words[slot]
        if target == NULL:
            continue
        moving = gc.moving_start <= target < gc.moving_end
        if moving and heap.words[target + LINK] >= 0:
            _move(heap, target)
        if (moving or heap.pages[target >> PAGE_SHIFT].candidate) and heap.words[target + LINK] < 0:
            target = heap.words[slot] = -heap.words[target + LINK]
        record(heap, slot, target)


@routine
def drain(heap: Heap, marking: bool, budget: int) -> int:
    """Scan up to `budget` of the grey objects, or else of the moved ones. Return how many that was."""
    gc = heap.state[0]
    done = 0
    while done < budget and (gc.grey_count if marking else gc.moved_count):
        if marking:
            gc.grey_count -= 1
            obj = heap.words[gc.grey + gc.grey_count]
        else:
            gc.moved_count -= 1
            obj = heap.words[gc.moved + gc.moved_count]
        visit(heap, obj + FIELDS, data_of(heap, obj))
        done += 1
    gc.traced_objects += done
    return done


@routine
def visit_roots(heap: Heap, scope_top: int, young_top: int) -> None:
    """Visit the roots, and the objects up to these addresses in the two spaces that remember nothing."""
    gc = heap.state[0]
    visit(heap, 0, ROOTS)
    for obj, stop in ((gc.scope_base, scope_top), (gc.young_start, young_top)):
        while obj < stop:
            visit(heap, obj + FIELDS, data_of(heap, obj))
            obj += size_of(heap, obj)
            gc.traced_objects += 1


@routine
def visit_remembered(heap: Heap, worker: int, workers: int) -> int:
    """Take out and visit one worker's remembered slots. Return how many slots that took reading.

    A visit remembers its slot again if need be. The store buffer is for a lone worker: it can hold a slot
    twice, so no split of it keeps two threads off the same word.
    """
    gc = heap.state[0]
    searched = gc.buffered
    if searched:
        gc.buffered = 0
        for entry in range(gc.store_buffer, gc.store_buffer + searched):
            visit(heap, heap.words[entry], heap.words[entry] + 1)

    scanning = gc.remembered == Remembered.NOTHING
    for index in range(gc.old_base >> PAGE_SHIFT, len(heap.pages)):
        if not (is_share_of(index, worker, workers) and (scanning or heap.pages[index].dirty)):
            continue
        if scanning:
            searched += discover_page(heap, index)
            if gc.phase == FINISHING:
                forget_unmarked(heap, index)
        heap.pages[index].dirty = False
        for cell in range(index * CELLS_PER_PAGE, (index + 1) * CELLS_PER_PAGE):
            bits = heap.words[gc.slot_sets + cell]
            heap.words[gc.slot_sets + cell] = 0
            while bits:
                bit = trailing_zeros(bits)
                bits ^= 1 << bit
                visit(heap, cell * 64 + bit, cell * 64 + bit + 1)
                searched += not scanning
    return searched
