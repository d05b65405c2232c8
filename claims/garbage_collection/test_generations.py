"""Most objects die young, so a collector gains by looking at the young ones first."""

from operator import eq

import pytest

from claims.garbage_collection.collector.census import work_of
from claims.garbage_collection.collector.collection import collect
from claims.garbage_collection.collector.heap import MIDDLE, NULL, OLD, REQUEST, YOUNG, make_heap
from claims.garbage_collection.collector.mutator import store
from claims.garbage_collection.programs import (
    LIST,
    NODE,
    NODES_PER_PAGE,
    OTHER_LIST,
    THIRD_LIST,
    age,
    churn,
    grow,
    hold,
    serialize,
)

SURVIVORS = 100


def aged_heap(old, survivors=SURVIVORS, garbage=1_000):
    heap = make_heap(young_pages=64, old_pages=520)
    grow(heap, LIST, old, NODE)
    age(heap)
    grow(heap, OTHER_LIST, survivors, NODE)
    churn(heap, garbage, NODE)
    return heap


@pytest.mark.claim("A young collection costs by its survivors, whatever else the heap holds", id="G1")
def test_young_collection_costs_by_survivors(jitfold, tally):
    def instructions(**contents):
        return jitfold(collect, aged_heap(**contents), YOUNG, REQUEST).executed.instructions

    base = instructions(old=2_000)
    for change, contents, bounds in [
        ("16 times the old objects", {"old": 32_000}, {"at_most": 1.02}),
        ("3 times the garbage", {"old": 2_000, "garbage": 3_000}, {"at_most": 1.02}),
        ("10 times the survivors", {"old": 2_000, "survivors": 10 * SURVIVORS}, {"at_least": 5}),
    ]:
        tally(f"growth in instructions with {change}", instructions(**contents) / base, **bounds)


@pytest.mark.claim("A full collection costs by the whole live heap", id="G1")
@pytest.mark.parametrize("old", [2_000, 8_000, 32_000])
def test_full_collection_costs_by_live_heap(jitfold, tally, old):
    heap = aged_heap(old)
    young, full = (work_of(collect, heap, generation, REQUEST) for generation in (YOUNG, OLD))
    tally("objects a young collection traces", young.traced_objects, exactly=SURVIVORS)
    tally("objects a full collection marks", full.marked_objects, exactly=old + SURVIVORS)
    jitfold(collect, heap, YOUNG, REQUEST).assert_faster_than(
        jitfold(collect, heap, OLD, REQUEST), by=2, same_result=eq
    )


SEMISPACE_NODES = 8 * NODES_PER_PAGE
LIST_IN = {YOUNG: LIST, MIDDLE: OTHER_LIST, OLD: THIRD_LIST}


def three_generations():
    """A list in each generation, the youngest of which has just filled its semispace."""
    heap = make_heap(young_pages=8, generations=3, enough_words=SEMISPACE_NODES * NODE // 2)
    grow(heap, LIST_IN[OLD], SEMISPACE_NODES, NODE)
    age(heap)
    collect(heap, MIDDLE, REQUEST)
    grow(heap, LIST_IN[MIDDLE], SEMISPACE_NODES, NODE)
    age(heap)
    grow(heap, LIST_IN[YOUNG], SEMISPACE_NODES, NODE)
    return heap


@pytest.mark.claim(
    "Collection starts at the youngest generation, and goes on only if too little was freed", id="G2"
)
@pytest.mark.parametrize("garbage_in", LIST_IN)
def test_collection_stops_where_it_finds_garbage(tally, garbage_in):
    heap = three_generations()
    store(heap, LIST_IN[garbage_in], NULL)
    collections = work_of(churn, heap, 1, NODE).collections
    for generation, count in enumerate(collections):
        expected = int(generation <= garbage_in)
        tally(f"collections of generation {generation}", count, exactly=expected)


@pytest.mark.claim("A generation can be collected by number, along with the younger ones", id="G2")
@pytest.mark.parametrize("generation", LIST_IN)
def test_collection_by_number(tally, generation):
    heap = three_generations()
    for root in LIST_IN.values():
        store(heap, root, NULL)
    freed = collect(heap, generation, REQUEST)
    tally("dead lists freed", freed / (SEMISPACE_NODES * NODE), exactly=generation + 1)


def holding(count):
    heap = make_heap(young_pages=16, old_pages=128)
    hold(heap, count)
    return heap


@pytest.mark.claim("Objects dropped at once are cheaper than objects held a while", id="G3")
@pytest.mark.parametrize("count", [8_000, 32_000, 128_000])
def test_dropping_beats_holding(jitfold, tally, count):
    dropped, held = holding(1), holding(2_000)
    copied = [work_of(churn, heap, count, NODE).copied_words / (count * NODE) for heap in (dropped, held)]
    tally("copies of each word, dropped at once", copied[0], at_most=0.01)
    tally("copies of each word, held for two semispaces", copied[1], at_least=1)
    jitfold(churn, dropped, count, NODE).assert_faster_than(
        jitfold(churn, held, count, NODE), by=1.5, same_result=eq
    )


@pytest.mark.claim("No garbage is cheapest: build a serializer once, and keep it", id="G3")
@pytest.mark.parametrize("messages", [2_000, 8_000, 32_000])
def test_no_garbage_beats_dropping(jitfold, tally, messages):
    heap = make_heap(young_pages=16, old_pages=1)
    kept, rebuilt = (work_of(serialize, heap, messages, reuse) for reuse in (True, False))
    tally("collections with one serializer", kept.collections.sum(), exactly=0)
    tally("collections with one for each message", rebuilt.collections.sum(), at_least=4)
    jitfold(serialize, heap, messages, True).assert_faster_than(
        jitfold(serialize, heap, messages, False), by=1.5, same_result=eq
    )
