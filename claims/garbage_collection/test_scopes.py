"""Memory that belongs to a scope can go all at once, when the scope ends.

The model runs a program on one thread, so it has a region for each scope but not for each thread.
"""

from operator import eq

import pytest

from claims.garbage_collection.arenas import from_allocator, from_arena
from claims.garbage_collection.collector.census import state_of, work_of
from claims.garbage_collection.collector.collection import held_words
from claims.garbage_collection.collector.heap import PAGE_WORDS, make_heap
from claims.garbage_collection.collector.scopes import enter_scope, release_arena
from claims.garbage_collection.programs import NODE, churn, serve


def arena():
    return make_heap(scope_pages=160, young_pages=0, old_pages=1)


@pytest.mark.claim("An arena frees a scope in constant time", id="G5")
def test_arena_frees_in_constant_time(jitfold, tally):
    instructions = []
    for count in (1, 100, 10_000):
        heap = arena()
        gc = state_of(heap)
        enter_scope(heap)
        churn(heap, count, NODE)
        instructions.append(jitfold(release_arena, heap).executed.instructions)
        top = gc.scope_top
        release_arena(heap)
        tally(f"nodes freed of {count:,}", (top - gc.scope_top) // NODE, exactly=count)
    tally("spread in instructions to free them", max(instructions) - min(instructions), exactly=0)


# Numba's allocator is compiled ahead of time, so without optimisation only the arena would slow down.
@pytest.mark.claim("An arena beats the heap, here Numba's real allocator", id="G5", skip_in="no-opt")
@pytest.mark.parametrize("count", [100, 1_000, 10_000])
def test_arena_beats_the_allocator(jitfold, count):
    scoped, allocated = jitfold(from_arena, arena(), count, 4), jitfold(from_allocator, count, 4)
    scoped.assert_no_allocations()
    allocated.assert_allocations(exactly=count)
    scoped.assert_faster_than(allocated, by=1.5, same_result=eq)


CALLS, SIZE = 100, 64
GARBAGE_PAGES = 384  # 1.5 MiB
RESULTS = CALLS * SIZE


def with_and_without_regions(pages):
    """Two heaps of one size. What the first has for regions, the second adds to its semispaces."""
    return (
        make_heap(scope_pages=pages + 2, young_pages=16, old_pages=3 * pages),
        make_heap(young_pages=16 + (pages + 2) // 2, old_pages=3 * pages),
    )


@pytest.mark.claim(
    "A region for each call keeps its garbage from piling up or being promoted",
    id="G6",
    article="a conjecture, for 100 calls of 1.5 MB each",
)
def test_regions_keep_garbage_out_of_the_heap(tally):
    count = GARBAGE_PAGES * PAGE_WORDS // SIZE
    regions, plain = with_and_without_regions(GARBAGE_PAGES)
    for heap, scoped, label, bounds in [
        (regions, True, "with regions", {"at_most": RESULTS}),
        (plain, False, "without", {"at_least": count * SIZE}),
    ]:
        peak = 0
        for _ in range(CALLS):
            serve(heap, 1, count, SIZE, scoped)
            peak = max(peak, held_words(heap))
        tally(f"most words held between calls, {label}", peak, **bounds)
        tally(f"words promoted, {label}", state_of(heap).promoted_words, **bounds)


@pytest.mark.claim("Regions are faster than a young generation that one call's garbage overflows", id="G6")
@pytest.mark.parametrize("pages", [GARBAGE_PAGES // 4, GARBAGE_PAGES // 2, GARBAGE_PAGES])
def test_regions_are_faster(jitfold, tally, pages):
    calls, count = 4, pages * PAGE_WORDS // SIZE
    regions, plain = with_and_without_regions(pages)
    copied = work_of(serve, regions, calls, count, SIZE, True).copied_words
    tally("nodes copied out of the regions", copied // SIZE, exactly=calls)
    jitfold(serve, regions, calls, count, SIZE, True).assert_faster_than(
        jitfold(serve, plain, calls, count, SIZE, False), by=1.2, same_result=eq
    )


@pytest.mark.claim("Larger semispaces do the same without regions, in over four times the memory", id="G6")
def test_roomy_semispaces_do_without_regions(tally):
    heap = make_heap(young_pages=GARBAGE_PAGES * 9 // 4)  # each holds two calls' garbage
    work = work_of(serve, heap, CALLS, GARBAGE_PAGES * PAGE_WORDS // SIZE, SIZE, False)
    tally("words promoted", work.promoted_words, at_most=RESULTS)
