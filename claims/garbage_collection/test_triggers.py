"""What starts a collection, and what it leaves alone."""

import numpy as np
import pytest

from claims.garbage_collection.collector.buffers import attach_buffer
from claims.garbage_collection.collector.census import state_of, work_of
from claims.garbage_collection.collector.collection import collect
from claims.garbage_collection.collector.heap import (
    CLOCK,
    FAILURE,
    NULL,
    OLD,
    PAGE_WORDS,
    REQUEST,
    THRESHOLD,
    make_heap,
)
from claims.garbage_collection.collector.mutator import new, store
from claims.garbage_collection.programs import LIST, NODE, NODES_PER_PAGE, age, churn


@pytest.mark.claim("A collection is triggered by a failed allocation, a threshold or the clock", id="G14")
@pytest.mark.parametrize(
    ("options", "trigger", "due"),
    [
        pytest.param({}, FAILURE, 32, id="failure"),
        pytest.param({"threshold_words": 20 * PAGE_WORDS}, THRESHOLD, 20, id="threshold"),
        pytest.param({"period": 10}, CLOCK, 10, id="clock"),
    ],
)
def test_triggers(tally, options, trigger, due):
    """The program fills one of the heap's 32 pages at each tick of the clock."""
    heap = make_heap(young_pages=0, old_pages=32, **options)
    gc = state_of(heap)
    for tick in range(64):
        gc.now = tick
        churn(heap, NODES_PER_PAGE, NODE)
        if gc.collections.any():
            break
    tally("tick of the first collection", gc.now, exactly=due)
    tally("collections for that reason", gc.triggers[trigger], exactly=1)


@pytest.mark.claim("An off-heap buffer is never copied, and is released when its owner dies", id="G14")
def test_off_heap_buffers(tally):
    payload = 200  # words: small enough for the young generation, and for compaction
    inside, outside = make_heap(compact_up_to=100), make_heap(compact_up_to=100)
    new(inside, LIST, 0, payload, 0)
    number = attach_buffer(outside, new(outside, LIST, 0, 2, 0))

    def move_three_times(heap):
        age(heap)
        collect(heap, OLD, REQUEST)

    held, owned = (work_of(move_three_times, heap) for heap in (inside, outside))
    tally("words moved, data in the heap", held.copied_words + held.evacuated_words, at_least=3 * payload)
    tally("words moved, only its owner there", owned.copied_words + owned.evacuated_words, exactly=3 * 4)

    move_three_times(outside)
    owners = state_of(outside).owners
    tally("the buffer follows its owner", owners[number] == outside.words[LIST], exactly=1)
    store(outside, LIST, NULL)
    collect(outside, OLD, REQUEST)
    tally("buffers in use once it has died", np.count_nonzero(owners), exactly=0)
