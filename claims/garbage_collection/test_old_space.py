"""Old objects are marked where they lie. What happens next trades pause against fragmentation."""

from operator import eq

import pytest

from claims.garbage_collection.collector.census import free_blocks, state_of, unswept_pages, work_of
from claims.garbage_collection.collector.collection import advance, begin, collect, held_words
from claims.garbage_collection.collector.heap import OLD, PAGE_WORDS, REQUEST, make_heap
from claims.garbage_collection.collector.policy import NEVER
from claims.garbage_collection.collector.threads import sweeping_concurrently
from claims.garbage_collection.programs import LIST, NODE, NODES_PER_PAGE, OTHER_LIST, churn, grow
from claims.garbage_collection.scenes import fragmented

PAGES = [64, 256, 1_024]


@pytest.mark.claim("Mark-sweep fragments; mark-compact does not, for a longer pause", id="G10")
@pytest.mark.parametrize("pages", PAGES)
def test_sweep_against_compact(jitfold, tally, pages):
    sweeping, compacting = (fragmented(pages, 2, compact_up_to=percent) for percent in (0, 100))
    sweep, compact = (jitfold(collect, heap, OLD, REQUEST) for heap in (sweeping, compacting))
    ratio = compact.executed.instructions / sweep.executed.instructions
    tally("instructions to compact over those to sweep", ratio, at_least=1.2)
    sweep.assert_faster_than(compact, by=1.2, same_result=eq)

    freed = collect(sweeping, OLD, REQUEST)
    collect(compacting, OLD, REQUEST)
    swept, compacted = list(free_blocks(sweeping)), list(free_blocks(compacting))
    tally("share of the freed words in one-node holes, swept", swept.count(NODE) * NODE / freed, exactly=1)
    never_used = state_of(sweeping).old_pages - pages
    tally("largest free block in pages, swept", max(swept) // PAGE_WORDS, exactly=never_used)
    tally("smallest free block in words, compacted", min(compacted), at_least=PAGE_WORDS)
    tally("largest free block in pages, compacted", max(compacted) // PAGE_WORDS, at_least=pages)


def while_marking(count, black):
    """A heap whose marking has begun, and is too slow to end while `count` more nodes are made."""
    live = 2 * count // NODES_PER_PAGE
    heap = make_heap(young_pages=0, old_pages=live, mark_step=1, allocate_black=black)
    grow(heap, LIST, live, NODE)
    begin(heap, OLD, REQUEST)
    return heap


def grow_and_finish_marking(heap, count):
    total = grow(heap, OTHER_LIST, count, NODE)
    advance(heap, NEVER)
    return total


@pytest.mark.claim("Allocating black saves marking", id="G12")
@pytest.mark.parametrize("count", [4_096, 16_384, 65_536])
def test_black_allocation_saves_marking(jitfold, tally, count):
    black, white = (while_marking(count, colour) for colour in (True, False))
    marked = [work_of(grow_and_finish_marking, heap, count).marked_objects for heap in (black, white)]
    tally("objects spared from marking", marked[1] - marked[0], exactly=count)
    with jitfold.observed("a black object still gets its mark, so the saving in time is small"):
        jitfold(grow_and_finish_marking, black, count).assert_faster_than(
            jitfold(grow_and_finish_marking, white, count), same_result=eq
        )


@pytest.mark.claim("Garbage that was allocated black outlives only one more collection", id="G12")
@pytest.mark.parametrize("black", [True, False], ids=["black", "white"])
def test_black_garbage_floats_once(tally, black):
    count = 4_096
    heap = while_marking(count, black)
    live = held_words(heap)
    churn(heap, count, NODE)
    advance(heap, NEVER)
    # Even a white node is marked if a step finds it in a root, and there is a step for each page.
    bounds = {"exactly": count} if black else {"at_most": count // NODES_PER_PAGE}
    tally("dead nodes left by this collection", (held_words(heap) - live) // NODE, **bounds)
    collect(heap, OLD, REQUEST)
    tally("dead nodes left by the next", (held_words(heap) - live) // NODE, exactly=0)


@pytest.mark.claim("Lazy sweeping shortens the pause", id="G13")
@pytest.mark.parametrize("pages", PAGES)
def test_lazy_sweeping(jitfold, tally, pages):
    lazy, eager = (fragmented(pages, 16, lazy_sweep=on) for on in (True, False))
    short, long = (jitfold(collect, heap, OLD, REQUEST) for heap in (lazy, eager))
    ratio = long.executed.instructions / short.executed.instructions
    tally("instructions in the pause, eager over lazy", ratio, at_least=1.5)
    short.assert_faster_than(long, by=1.2, same_result=eq)

    collect(lazy, OLD, REQUEST)
    tally("pages left unswept by the pause", unswept_pages(lazy), exactly=pages)
    churn(lazy, 1, NODE)
    tally("pages that the next allocation sweeps", pages - unswept_pages(lazy), exactly=1)


@pytest.mark.claim(
    "Concurrent sweeping has lazy sweeping's pause, and takes the rest off the program's thread", id="G13"
)
def test_concurrent_sweeping(tally):
    """Its pause is the very call that is timed above. What differs is who sweeps afterwards."""
    pages = 256
    concurrent, lazy, eager = (fragmented(pages, 16, lazy_sweep=on) for on in (True, True, False))
    for heap in (concurrent, lazy, eager):
        collect(heap, OLD, REQUEST)
    with sweeping_concurrently(concurrent):
        churn(concurrent, 100, NODE)
    churn(lazy, 100, NODE)
    churn(eager, 100, NODE)
    tally("pages left for the program to sweep, lazy", unswept_pages(lazy), at_least=pages - 2)
    tally("pages left for the program to sweep, concurrent", unswept_pages(concurrent), exactly=0)
    same = list(free_blocks(concurrent)) == list(free_blocks(eager))
    tally("the free blocks are those of an eager sweep", same, exactly=1)
