"""To move objects a collector must find the pointers to them: by searching, or by noting each new one."""

from operator import eq

import pytest

from claims.garbage_collection.collector.census import state_of, work_of
from claims.garbage_collection.collector.collection import UPDATE, collect, finish
from claims.garbage_collection.collector.heap import OLD, PAGE_WORDS, REQUEST, YOUNG, make_heap
from claims.garbage_collection.collector.mutator import store
from claims.garbage_collection.collector.objects import FIELDS
from claims.garbage_collection.collector.policy import Remembered
from claims.garbage_collection.collector.tracing import visit_remembered
from claims.garbage_collection.programs import (
    LIST,
    NODE,
    NODES_PER_PAGE,
    OTHER_LIST,
    RING,
    age,
    churn,
    grow,
    hold,
    thin,
)
from claims.garbage_collection.scenes import collect_up_to, same_list

POINTERS = 64
SIZES = [8_192, 16_384, 32_768]


def old_heap(old, remembered, **options):
    heap = make_heap(young_pages=4, old_pages=old // NODES_PER_PAGE + 32, remembered=remembered, **options)
    grow(heap, LIST, old, NODE)
    age(heap)
    return heap


@pytest.mark.claim(
    "A barrier and a remembered set beat scanning the heap for pointers to young objects", id="G9"
)
@pytest.mark.parametrize("old", SIZES)
def test_remembering_young_pointers(jitfold, tally, old):
    """The program's stores are timed too, so the barrier pays its way."""
    remembering, scanning = (old_heap(old, kind) for kind in (Remembered.PAGE_SETS, Remembered.NOTHING))
    for heap in (remembering, scanning):
        hold(heap, POINTERS)
        age(heap)
        churn(heap, POINTERS, NODE)
    searched = [work_of(collect, heap, YOUNG, REQUEST).searched_slots for heap in (remembering, scanning)]
    tally("old slots a scavenge reads, remembering", searched[0], exactly=POINTERS)
    tally("old slots a scavenge reads, scanning", searched[1], exactly=old + POINTERS)
    jitfold(churn, remembering, 2_000, NODE).assert_faster_than(
        jitfold(churn, scanning, 2_000, NODE), by=2, same_result=eq
    )


@pytest.mark.claim("Remembered sets beat scanning for pointers into fragmented pages", id="G9")
@pytest.mark.parametrize("old", SIZES)
def test_remembering_pointers_into_fragments(jitfold, tally, old):
    remembering, scanning = (
        old_heap(old, kind, compact_up_to=50) for kind in (Remembered.PAGE_SETS, Remembered.NOTHING)
    )
    for heap in (remembering, scanning):
        grow(heap, OTHER_LIST, 4 * POINTERS, NODE)
        age(heap)
        thin(heap, OTHER_LIST, 4)
        collect(heap, OLD, REQUEST)  # finds the pages sparse, so that the next collection evacuates them
        collect_up_to(heap, UPDATE)
    tally("nodes evacuated", state_of(remembering).evacuated_words // NODE, exactly=POINTERS)
    searched = [work_of(finish, heap, UPDATE, 0, 1).searched_slots for heap in (remembering, scanning)]
    tally("slots read to update, remembering", searched[0], at_most=POINTERS)
    tally("slots read to update, scanning", searched[1], at_least=old)
    jitfold(finish, remembering, UPDATE, 0, 1).assert_faster_than(
        jitfold(finish, scanning, UPDATE, 0, 1), by=2, same_result=same_list(OTHER_LIST)
    )


@pytest.mark.claim(
    "A store buffer gathers duplicates, which block parallel updates; per-page sets do not", id="G9"
)
def test_duplicates(tally):
    repeats, pages = 10, 32

    def overwritten(remembered):
        """An old table in which two slots of each page were each set to a young node several times."""
        heap = make_heap(remembered=remembered)
        hold(heap, pages * PAGE_WORDS)
        first = heap.words[RING] + FIELDS
        for _ in range(repeats):
            grow(heap, LIST, 1, NODE)
            for slot in range(first, first + pages * PAGE_WORDS, pages * PAGE_WORDS // POINTERS):
                store(heap, slot, heap.words[LIST])
        return heap

    logged = overwritten(Remembered.STORE_BUFFER)
    gc = state_of(logged)
    entries = logged.words[gc.store_buffer :][: gc.buffered].tolist()
    tally("store buffer entries for each slot", len(entries) / POINTERS, exactly=repeats)
    shared = set(entries[: len(entries) // 2]) & set(entries[len(entries) // 2 :])
    tally("slots that two workers would both write", len(shared), exactly=POINTERS)

    paged = overwritten(Remembered.PAGE_SETS)
    shares = [visit_remembered(paged, worker, 2) for worker in range(2)]
    tally("visits to each slot by two workers, with page sets", sum(shares) / POINTERS, exactly=1)
    tally("slots of the less busy worker", min(shares), exactly=POINTERS // 2)
