"""Copying suits small objects that die young. The others are better off where they need not move."""

from operator import eq

import pytest

from claims.garbage_collection.collector.census import free_blocks, state_of, work_of
from claims.garbage_collection.collector.collection import collect
from claims.garbage_collection.collector.heap import OLD, PAGE_WORDS, REQUEST, YOUNG, make_heap
from claims.garbage_collection.collector.mutator import new
from claims.garbage_collection.collector.objects import FIELDS
from claims.garbage_collection.collector.policy import NEVER
from claims.garbage_collection.programs import (
    CHURN_SITE,
    GROW_SITE,
    LIST,
    NODE,
    NODES_PER_PAGE,
    SPARE,
    age,
    churn,
    grow,
    hold,
    thin,
)


@pytest.mark.claim("Scavenging leaves no fragmentation, at twice the space", id="G7")
def test_semispaces_do_not_fragment(tally):
    pages = 16
    copying = make_heap(young_pages=pages, old_pages=1, large_space=False)
    sweeping = make_heap(young_pages=0, old_pages=pages)
    for heap in (copying, sweeping):
        grow(heap, LIST, pages * NODES_PER_PAGE, NODE)
        thin(heap, LIST, 2)
    gc = state_of(copying)
    overflow = work_of(churn, copying, 1, NODE)
    tally("scavenges that one more node sets off", overflow.collections[YOUNG], exactly=1)
    reserved = gc.old_base - gc.scope_end
    tally("young words reserved for each one used", reserved / gc.allocated_words, exactly=2)

    freed = collect(copying, YOUNG, REQUEST)
    refill = work_of(new, copying, SPARE, 0, freed - FIELDS, 0)
    tally("collections to fit one object in all it freed", refill.collections.sum(), exactly=0)
    collect(sweeping, OLD, REQUEST)
    tally("largest free block if swept instead", max(free_blocks(sweeping)), exactly=NODE)


@pytest.mark.claim("Large objects are better off in a space where they never move", id="G7")
@pytest.mark.parametrize("pages", [1, 4, 16])
def test_large_objects_stay_put(jitfold, tally, pages):
    size, count = pages * PAGE_WORDS, 128
    apart, young = (
        make_heap(young_pages=16 * pages, old_pages=64 * pages, large_space=large_space)
        for large_space in (True, False)
    )
    for heap in (apart, young):
        hold(heap, 16)
        age(heap)
    copied = [work_of(churn, heap, count, size).copied_words / (count * size) for heap in (apart, young)]
    tally("copies of each word, in the large-object space", copied[0], exactly=0)
    tally("copies of each word, in the semispaces", copied[1], at_least=1)
    jitfold(churn, apart, count, size).assert_faster_than(jitfold(churn, young, count, size), same_result=eq)


@pytest.mark.claim("Semispaces do not suit old objects, which every scavenge copies again", id="G7")
@pytest.mark.parametrize("pages", [8, 32, 128])
def test_old_objects_leave_the_semispaces(jitfold, tally, pages):
    live = pages * NODES_PER_PAGE // 2
    promoting, copying = (make_heap(young_pages=pages, old_pages=pages, promote_after=n) for n in (2, NEVER))
    for heap in (promoting, copying):
        grow(heap, LIST, live, NODE)
    garbage = 20 * live
    promoted, copied = (work_of(churn, heap, garbage, NODE) for heap in (promoting, copying))
    tally("copies of an old object, if promoted", promoted.copied_words // (live * NODE), exactly=2)
    tally("copies of an old object, if not", copied.copied_words // (live * NODE), at_least=19)
    jitfold(churn, promoting, garbage, NODE).assert_faster_than(
        jitfold(churn, copying, garbage, NODE), by=1.2, same_result=eq
    )


@pytest.mark.claim("An object is promoted after surviving twice", id="G8")
def test_promotion_after_two_scavenges(tally):
    heap = make_heap()
    grow(heap, LIST, 1, NODE)
    for scavenge, (copied, promoted) in enumerate([(NODE, 0), (NODE, NODE), (0, 0)], start=1):
        work = work_of(collect, heap, YOUNG, REQUEST)
        tally(f"words copied by scavenge {scavenge}", work.copied_words, exactly=copied)
        tally(f"words promoted by scavenge {scavenge}", work.promoted_words, exactly=promoted)
        collect(heap, YOUNG, REQUEST)


@pytest.mark.claim("A site whose objects mostly survive is better off allocating them old", id="G8")
@pytest.mark.parametrize("count", [4_000, 16_000, 64_000])
def test_pretenuring(jitfold, tally, count):
    pretenuring, plain = (
        make_heap(young_pages=4, old_pages=count // NODES_PER_PAGE + 8, pretenure=on) for on in (True, False)
    )
    copied = [
        work_of(grow, heap, LIST, count, NODE).copied_words / (count * NODE) for heap in (pretenuring, plain)
    ]
    tally("copies of each word, with pretenuring", copied[0], at_most=0.1)
    tally("copies of each word, without", copied[1], at_least=1.8)
    jitfold(grow, pretenuring, LIST, count, NODE).assert_faster_than(
        jitfold(grow, plain, LIST, count, NODE), by=1.2, same_result=eq
    )


@pytest.mark.claim("Pretenuring picks out the sites whose objects survive", id="G8")
def test_pretenuring_tells_sites_apart(tally):
    heap = make_heap(young_pages=4, pretenure=True)
    for _ in range(10):
        grow(heap, LIST, 100, NODE)
        churn(heap, 100, NODE)
    tenured = state_of(heap).site_tenured
    tally("the site of the survivors allocates old", tenured[GROW_SITE], exactly=1)
    tally("the site of the garbage allocates old", tenured[CHURN_SITE], exactly=0)
