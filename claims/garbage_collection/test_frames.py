"""A frame loop cares about its worst frames, which an average hides.

Each frame makes short-lived nodes, on a heap twice the size of a long-lived list. The frames are scaled down
from a 60 Hz loop's, so that thousands can be timed, and in place of 16.7 ms a frame has a budget of work:
it is late if it traces more than a quarter of the list.
"""

from operator import eq

import pytest

from claims.garbage_collection.collector.census import state_of
from claims.garbage_collection.collector.collection import poll
from claims.garbage_collection.collector.heap import IDLE, make_heap
from claims.garbage_collection.programs import LIST, NODE, NODES_PER_PAGE, churn, grow, hold

FRAMES = 200
FRAMES_TO_FILL = 32  # the free half of the heap
CYCLES = FRAMES // FRAMES_TO_FILL
each_size = pytest.mark.parametrize("live", [2_048, 8_192, 32_768])


class Game:
    def __init__(self, live, idle=False, **options):
        self.per_frame, self.idle = live // FRAMES_TO_FILL, idle
        self.heap = make_heap(young_pages=0, old_pages=2 * live // NODES_PER_PAGE, **options)
        self.gc = state_of(self.heap)
        grow(self.heap, LIST, live, NODE)
        hold(self.heap, self.per_frame)
        self.play()  # into the steady state

    def next_frame(self):
        """Spend the time between frames, and return the next one's arguments."""
        if self.idle:
            poll(self.heap, True)
        return self.heap, self.per_frame, NODE

    def play(self):
        """The objects that the collector traces, or frees by their count, within each frame."""
        traced = []
        for _ in range(FRAMES):
            arguments, before = self.next_frame(), self.gc.traced_objects
            churn(*arguments)
            traced.append(self.gc.traced_objects - before)
        return traced

    def frame(self, jitfold):
        return jitfold.fresh(churn, self.next_frame).using(copy=False)


@pytest.mark.claim("Reference counting gives even frame times where tracing gives spikes", id="G4")
@each_size
def test_counting_is_even(jitfold, tally, live):
    counting, tracing = Game(live, counting=True), Game(live)
    even, spiky = counting.play(), tracing.play()
    tally("objects visited, worst frame less best, counting", max(even) - min(even), exactly=0)
    tally("objects visited, worst frame less best, tracing", max(spiky) - min(spiky), at_least=live)
    counting.frame(jitfold).assert_tail_faster_than(tracing.frame(jitfold), by=2, same_result=eq)


STEP = 4 * NODES_PER_PAGE  # objects marked for each page allocated


def incremental_game(live, start_at):
    """Marking starts when this share of the free half has been used."""
    threshold = int(start_at * live * NODE)
    return Game(live, lazy_sweep=True, mark_step=STEP, allocate_black=True, threshold_words=threshold)


def late(frames, live):
    return sum(traced > live // 4 for traced in frames)


@pytest.mark.claim("Incremental marking bounds the longest pause, so fewer frames are late", id="G11")
@each_size
def test_incremental_marking(jitfold, tally, live):
    incremental, at_once = incremental_game(live, start_at=0.25), Game(live, lazy_sweep=True)
    frames = incremental.play()
    steps = incremental.per_frame // NODES_PER_PAGE
    tally("most objects traced in a frame", max(frames), exactly=steps * STEP)
    tally("late frames, incremental", late(frames, live), exactly=0)
    tally("late frames, all at once", late(at_once.play(), live), at_least=CYCLES)
    incremental.frame(jitfold).assert_tail_faster_than(at_once.frame(jitfold), by=1.5, same_result=eq)


@pytest.mark.claim("The bound is lost if marking starts too late to end before the heap fills", id="G11")
def test_incremental_marking_can_fall_behind(tally):
    live = 8_192
    frames = incremental_game(live, start_at=0.9).play()
    tally("late frames", late(frames, live), at_least=CYCLES)


@pytest.mark.claim("Collecting in idle time takes it out of the frames", id="G14")
@each_size
def test_idle_time(jitfold, tally, live):
    idling, busy = Game(live, idle=True, threshold_words=live * NODE), Game(live)
    cycles = idling.gc.triggers[IDLE]
    tally("objects traced within frames, using idle time", sum(idling.play()), exactly=0)
    tally("collections between frames", idling.gc.triggers[IDLE] - cycles, at_least=CYCLES)
    tally("objects traced in the worst frame otherwise", max(busy.play()), at_least=live)
    idling.frame(jitfold).assert_tail_faster_than(busy.frame(jitfold), by=2, same_result=eq)
