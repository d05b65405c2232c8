"""Whole collections, and the triggers that start them."""

from claims.garbage_collection.collector.atomics import atomic_add
from claims.garbage_collection.collector.compaction import evacuate_share
from claims.garbage_collection.collector.heap import (
    CLOCK,
    IDLE,
    MARKING,
    MIDDLE,
    OLD,
    SCOPED,
    THRESHOLD,
    YOUNG,
    Heap,
)
from claims.garbage_collection.collector.marking import condemn, forget_dead_slots, hand_to_sweeper, mark
from claims.garbage_collection.collector.policy import NEVER, Remembered
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.sweeping import sweep_share
from claims.garbage_collection.collector.tracing import visit_remembered, visit_roots
from claims.garbage_collection.collector.young import scavenge

STEPS = EVACUATE, PREPARE_UPDATE, UPDATE, PREPARE_SWEEP, SWEEP = tuple(range(5))


@routine
def _count(heap: Heap, generation: int, trigger: int) -> None:
    heap.state[0].collections[generation] += 1
    heap.state[0].triggers[trigger] += 1


@routine
def begin(heap: Heap, generation: int, trigger: int) -> None:
    """Scavenge. For an older generation, which must not be under way, this also starts marking.

    Young objects may move between marking steps, so they get no marks: the scavenge greys all that its
    survivors point to, and the barrier does from then on.
    """
    _count(heap, generation, trigger)
    if generation > YOUNG:
        condemn(heap, MIDDLE, generation)
    scavenge(heap)


@routine
def finish(heap: Heap, step: int, worker: int, workers: int) -> None:
    """Do one worker's part of a step that follows marking. All must end it before any starts the next."""
    gc = heap.state[0]
    compacting = gc.oldest == OLD and gc.compact_up_to > 0
    if step == UPDATE and gc.remembered == Remembered.STORE_BUFFER:
        workers = 1
    if worker >= workers:
        return

    if step == EVACUATE and compacting:
        atomic_add(gc, "evacuated_words", evacuate_share(heap, worker, workers))
    elif step == PREPARE_UPDATE and worker == 0:
        forget_dead_slots(heap)
        if compacting:
            visit_roots(heap, gc.scope_top, gc.young_top)
    elif step == UPDATE and compacting:
        atomic_add(gc, "searched_slots", visit_remembered(heap, worker, workers))
    elif step == PREPARE_SWEEP and worker == 0:
        hand_to_sweeper(heap)
    elif step == SWEEP and not gc.lazy_sweep:
        sweep_share(heap, worker, workers)


@routine
def advance(heap: Heap, budget: int) -> None:
    """Mark up to `budget` objects, if marking is in progress, and end the collection if none is left."""
    if heap.state[0].phase == MARKING and mark(heap, budget):
        for step in STEPS:
            finish(heap, step, 0, 1)


@routine
def held_words(heap: Heap) -> int:
    """The size of the objects, outside scopes, that are not yet known to be garbage."""
    gc = heap.state[0]
    return gc.young_top - gc.young_start + gc.held_words[MIDDLE] + gc.held_words[OLD]


@routine
def collect(heap: Heap, generation: int, trigger: int) -> int:
    """Collect a generation and the younger ones in one pause. Return the words freed."""
    if not YOUNG <= generation <= OLD:
        raise ValueError("generations are numbered 0, 1 and 2")
    before = held_words(heap)
    if generation > YOUNG:
        advance(heap, NEVER)
    if generation == OLD:
        # Marking through every space also finds the dead cycles that span them.
        _count(heap, OLD, trigger)
        condemn(heap, SCOPED, OLD)
        advance(heap, NEVER)
        scavenge(heap)
    else:
        begin(heap, generation, trigger)
        if generation == MIDDLE:
            advance(heap, NEVER)
    return before - held_words(heap)


@routine
def poll(heap: Heap, idle: bool) -> None:
    """Do what is due: start a full collection at the threshold or by the clock, and take a marking step.

    In idle time work is brought forward: half of the threshold is enough, as is half of a semispace.
    """
    gc = heap.state[0]
    if gc.phase != MARKING and gc.growth >= gc.threshold_words >> idle:
        generation, trigger = OLD, THRESHOLD
    elif gc.phase != MARKING and gc.now - gc.collected_at >= gc.period:
        generation, trigger = OLD, CLOCK
    elif idle and gc.young_top - gc.young_start > gc.young_end - gc.young_top:
        generation, trigger = YOUNG, IDLE
    else:
        generation = trigger = -1
    if generation >= YOUNG:
        begin(heap, generation, IDLE if idle else trigger)
    advance(heap, gc.mark_step)
