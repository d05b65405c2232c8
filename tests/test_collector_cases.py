"""Corners of the collector that generated programs seldom reach, and its refusals."""

import pytest

from claims.garbage_collection.collector import mutator, scopes, threads
from claims.garbage_collection.collector.census import free_blocks, unswept_pages
from claims.garbage_collection.collector.collection import advance, begin, collect
from claims.garbage_collection.collector.heap import (
    BUFFERS,
    MARKING,
    MAX_DEPTH,
    OLD,
    PAGE_WORDS,
    REQUEST,
    ROOTS,
    YOUNG,
    HeapExhausted,
    make_heap,
)
from claims.garbage_collection.collector.policy import NEVER, Remembered
from claims.garbage_collection.collector.tracing import drain, visit
from tests.collector_oracle import Oracle

SPARE = ROOTS - 1


def oracle_for(**options):
    return Oracle(make_heap(**{"young_pages": 1, "old_pages": 16} | options))


def grow(oracle, root, count, data=4):
    for _ in range(count):
        oracle.push(root, SPARE, data)


def test_the_oracle_notices_a_changed_object_and_a_lost_one():
    oracle = oracle_for()
    oracle.new(0, 0, 2)
    oracle.heap.words[oracle.heap.words[0] + 2] += 1
    with pytest.raises(AssertionError, match="data changed"):
        oracle.check_live()
    oracle.gc.young_top = oracle.gc.young_start
    with pytest.raises(AssertionError, match="was lost"):
        oracle.check_live()


def test_the_oracle_notices_a_buffer_that_is_never_released():
    oracle = oracle_for()
    oracle.new(0, 0, 2)
    oracle.new(1, 0, 2)
    oracle.attach(1)
    oracle.roots[1].buffers.clear()
    with pytest.raises(AssertionError, match="still owns a buffer"):
        oracle.check_garbage_is_freed()


@pytest.mark.parametrize("black", [False, True])
def test_an_object_moved_behind_the_marker_survives(black):
    oracle = oracle_for(young_pages=0, allocate_black=black)
    grow(oracle, 0, 3)
    begin(oracle.heap, OLD, REQUEST)
    advance(oracle.heap, 1)  # the head has been traced, and the tail not yet seen
    oracle.load(1, 0, 0)
    oracle.load(2, 1, 0)
    oracle.link(0, 1, 2)
    oracle.drop(2)
    oracle.link(1, 0, 2)
    assert oracle.gc.phase == MARKING
    advance(oracle.heap, NEVER)
    assert len(oracle.check_live()) == 3


@pytest.mark.parametrize("remembered", Remembered)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_dead_objects_remembered_slot_is_not_followed_once_reused(remembered, lazy):
    oracle = oracle_for(remembered=remembered, lazy_sweep=lazy)
    oracle.new(0, 300, 0)
    oracle.new(1, 0, 2)
    oracle.link(0, 0, 1)
    address = oracle.heap.words[0]
    oracle.drop(0)
    begin(oracle.heap, OLD, REQUEST)
    advance(oracle.heap, NEVER)
    oracle.new(0, 0, 300)
    assert oracle.heap.words[0] == address
    oracle.roots[0].data[0] = oracle.heap.words[address + 2] = int(oracle.heap.words[1])
    collect(oracle.heap, YOUNG, REQUEST)
    assert len(oracle.check_live()) == 2


def test_counting_frees_a_list_at_once_and_leaves_a_cycle_to_tracing():
    oracle = oracle_for(young_pages=0, counting=True)
    grow(oracle, 0, 10)
    grow(oracle, 1, 2)
    oracle.link(1, 1, 1)
    oracle.drop(0)
    oracle.drop(1)
    assert (len(oracle.allocated()), oracle.gc.collections.sum()) == (2, 0)
    collect(oracle.heap, OLD, REQUEST)
    assert not oracle.allocated()


def test_a_dead_cycle_through_a_scope_the_young_and_the_old_is_freed():
    oracle = oracle_for(scope_pages=1, promote_after=NEVER)
    oracle.new(0, 300, 0)
    oracle.new(1, 1, 0)
    oracle.enter()
    oracle.new(2, 1, 0)
    for root in range(3):
        oracle.link(root, 0, (root + 1) % 3)
    for root in range(3):
        oracle.drop(root)
    collect(oracle.heap, OLD, REQUEST)
    assert not oracle.allocated()


def test_an_arena_declines_to_free_what_escaped():
    oracle = oracle_for(scope_pages=1)
    oracle.new(0, 1, 0)
    oracle.enter()
    oracle.new(1, 0, 2)
    assert not scopes.release_arena(oracle.heap)
    oracle.link(0, 0, 1)
    oracle.drop(1)
    assert not scopes.release_arena(oracle.heap)
    oracle.leave()
    assert len(oracle.check_live()) == 2


def test_a_scope_whose_survivors_do_not_fit_stays_open():
    oracle = oracle_for(scope_pages=8, old_pages=2)
    oracle.enter()
    grow(oracle, 0, 300)
    with pytest.raises(HeapExhausted, match="stays open"):
        oracle.leave()
    assert (oracle.gc.depth, len(oracle.check_live())) == (1, 300)
    oracle.drop(0)
    oracle.check_garbage_is_freed()


def test_compaction_without_room_moves_what_it_can():
    oracle = oracle_for(young_pages=0, old_pages=4, compact_up_to=100)
    grow(oracle, 0, 3 * PAGE_WORDS // 8)
    collect(oracle.heap, OLD, REQUEST)
    assert oracle.gc.evacuated_words == PAGE_WORDS
    assert len(oracle.check_live()) == 3 * PAGE_WORDS // 8
    assert sum(free_blocks(oracle.heap)) == PAGE_WORDS


@pytest.mark.parametrize("remembered", Remembered)
def test_threads_share_a_large_heap_without_losing_anything(remembered):
    oracle = oracle_for(
        young_pages=4, old_pages=600, compact_up_to=100, lazy_sweep=True, remembered=remembered
    )
    for index in range(4_000):
        oracle.push(index % 4, SPARE, 26)
    for dropped in range(3):
        oracle.drop(dropped)
        threads.mark_everything(oracle.heap)
        threads.finish_in_parallel(oracle.heap, 2)
        with threads.sweeping_concurrently(oracle.heap):
            grow(oracle, 5, 200, data=26)
        assert unswept_pages(oracle.heap) == 0
        assert len(oracle.check_live()) == 1_000 * (3 - dropped) + 200 * (1 + dropped)
    oracle.check_garbage_is_freed()


@pytest.mark.parametrize("data", [17 * PAGE_WORDS, 1 << 24, (1 << 63) - 1])
def test_an_object_larger_than_the_heap_is_refused(data):
    oracle = oracle_for()
    grow(oracle, 0, 5)
    with pytest.raises(HeapExhausted):
        mutator.new(oracle.heap, 1, 0, data, 0)
    assert len(oracle.check_live()) == 5


def test_the_tables_of_scopes_and_buffers_cannot_overflow():
    oracle = oracle_for()
    oracle.new(0, 0, 1)
    for action, capacity in [(oracle.enter, MAX_DEPTH), (lambda: oracle.attach(0), BUFFERS)]:
        for _ in range(capacity):
            action()
        with pytest.raises(HeapExhausted):
            action()
    oracle.check_garbage_is_freed()


@pytest.mark.parametrize(
    ("function", "operands"),
    [
        (mutator.new, (ROOTS, 0, 0, 0)),
        (mutator.new, (0, -1, 0, 0)),
        (mutator.new, (0, 0, 0, 99)),
        (mutator.leave_scope, ()),
        (collect, (3, REQUEST)),
    ],
)
def test_misuse_is_an_error(function, operands):
    with pytest.raises(ValueError):
        function(make_heap(), *operands)


@pytest.mark.parametrize(
    "options", [{"old_pages": 0}, {"generations": 4}, {"mark_step": 0}, {"counting": True}]
)
def test_a_policy_that_cannot_work_is_refused(options):
    with pytest.raises(ValueError):
        make_heap(**options)


def test_tracing_is_compiled_once_for_all_policies_and_callers():
    for options in [{}, {"young_pages": 0, "counting": True}, {"compact_up_to": 100}]:
        collect(make_heap(**options), OLD, REQUEST)
    assert (len(visit.signatures), len(drain.signatures)) == (1, 1)
