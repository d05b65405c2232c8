"""The young generation: two semispaces, and a scavenger that copies survivors from one to the other."""

from claims.garbage_collection.collector.buffers import follow_owners
from claims.garbage_collection.collector.heap import NULL, PAGE_WORDS, SITES, Heap
from claims.garbage_collection.collector.policy import NEVER
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.tracing import drain, visit_remembered, visit_roots

PRETENURE_SAMPLE = 100  # objects to see from a site before judging it
PRETENURE_PERCENT = 85


@routine
def move_survivors(heap: Heap, start: int, stop: int) -> None:
    """Move every object that is still reachable out of a range of addresses: a semispace or a scope."""
    gc = heap.state[0]
    gc.moving_start, gc.moving_end = start, stop
    visit_roots(heap, min(start, gc.scope_top), gc.young_top)
    gc.searched_slots += visit_remembered(heap, 0, 1)
    drain(heap, False, NEVER)
    follow_owners(heap)
    gc.moving_start = gc.moving_end = NULL


@routine
def _flip(heap: Heap) -> tuple[int, int]:
    """Start allocating in the other semispace, and return the used part of this one."""
    gc = heap.state[0]
    start, stop, size = gc.young_start, gc.young_top, gc.young_pages * PAGE_WORDS
    gc.young_start = gc.young_top = gc.scope_end + (size if start == gc.scope_end else 0)
    gc.young_end = gc.young_start + size
    return start, stop


@routine
def _judge_sites(heap: Heap) -> None:
    """After a scavenge, pretenure the allocation sites whose objects mostly survived it."""
    gc = heap.state[0]
    for site in range(SITES):
        born = gc.site_born[site]
        if born >= PRETENURE_SAMPLE:
            gc.site_tenured[site] = gc.pretenure and 100 * gc.site_survived[site] >= PRETENURE_PERCENT * born
            gc.site_born[site] = gc.site_survived[site] = 0


@routine
def scavenge(heap: Heap) -> None:
    start, stop = _flip(heap)
    move_survivors(heap, start, stop)
    _judge_sites(heap)
