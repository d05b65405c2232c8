"""Generated programs run against the oracle: no live object is lost or changed, and all garbage is freed."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from claims.garbage_collection.collector import threads
from claims.garbage_collection.collector.collection import advance, begin, collect, poll
from claims.garbage_collection.collector.heap import MARKING, OLD, REQUEST, ROOTS, HeapExhausted, make_heap
from claims.garbage_collection.collector.policy import NEVER, Remembered
from tests.collector_oracle import Oracle

# Shrinking a failing program takes minutes, so add that phase only to debug one.
SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    phases=[Phase.generate],
)
SMALL_HEAP = {"young_pages": 1, "old_pages": 32}
POLICIES = {
    "two generations": {},
    "three generations": {"generations": 3, "enough_words": 400},
    "promote at once": {"promote_after": 1},
    "never promote": {"promote_after": NEVER},
    "pretenure": {"pretenure": True},
    "no large space": {"large_space": False, "young_pages": 3},
    "no remembered set": {"remembered": Remembered.NOTHING, "compact_up_to": 60, "lazy_sweep": True},
    "store buffer": {"remembered": Remembered.STORE_BUFFER, "buffer_slots": 8, "compact_up_to": 60},
    "mark-sweep": {"young_pages": 0},
    "mark-compact": {"young_pages": 0, "compact_up_to": 100},
    "lazy sweep": {"lazy_sweep": True, "threshold_words": 600},
    "incremental": {"mark_step": 3, "threshold_words": 300},
    "black allocation": {"mark_step": 3, "threshold_words": 300, "allocate_black": True},
    "clock": {"period": 3},
    "counting": {"young_pages": 0, "counting": True},
    "scopes": {"scope_pages": 2},
}


class Program(Oracle):
    """The operations that a generated program is made of, beyond the oracle's own."""

    SPARE = ROOTS - 1

    def grow(self, root, count, data, site):
        for _ in range(count):
            self.push(root, self.SPARE, data, site)

    def litter(self, count, data):
        for _ in range(count):
            self.new(self.SPARE, 1, data)
        self.drop(self.SPARE)

    def adopt(self, holder, slot, data):
        """Make an object that only a slot of an existing one points to."""
        self.new(self.SPARE, 2, data)
        self.link(holder, slot, self.SPARE)
        self.drop(self.SPARE)

    def steal(self, holder, slot, source, depth):
        """Cut the tail off a list and hang it elsewhere: how a program hides objects from a marker."""
        self.assign(self.SPARE, source)
        for _ in range(depth):
            self.load(self.SPARE, self.SPARE, 0)
        self.load(self.SPARE - 1, self.SPARE, 0)
        self.link(holder, slot, self.SPARE - 1)
        self.drop(self.SPARE - 1)
        self.link(self.SPARE, 0, self.SPARE - 1)
        self.drop(self.SPARE)

    def collect(self, generation):
        collect(self.heap, generation, REQUEST)

    def mark(self, budget):
        if self.gc.phase != MARKING:
            begin(self.heap, OLD, REQUEST)
        advance(self.heap, budget)

    def wait(self, ticks, idle):
        self.gc.now += ticks
        poll(self.heap, idle)

    def collect_in_parallel(self, workers):
        threads.mark_everything(self.heap)
        threads.finish_in_parallel(self.heap, workers)

    def litter_while_sweeping(self, count):
        self.collect(OLD)
        with threads.sweeping_concurrently(self.heap):
            self.litter(count, 20)

    def run(self, operations, rounds):
        for name, *operands in operations * rounds:
            with suppress(HeapExhausted):
                getattr(self, name)(*operands)
            self.check_live()

    def check_it_ends_empty(self):
        with suppress(HeapExhausted):  # raised if a scope's survivors do not fit, which the drops cure
            self.check_garbage_is_freed()
        for root in range(ROOTS):
            self.drop(root)
        self.check_garbage_is_freed()


def operation(name, *operands):
    return st.tuples(st.just(name), *operands)


root = st.integers(0, 3)
slot = st.sampled_from([0, 1, 2, 299, 650])
data = st.sampled_from([1, 2, 5, 30])
site = st.integers(0, 1)
MUTATIONS = [
    operation("new", root, st.sampled_from([2, 3, 0, 70, 300, 700]), data | st.just(400), site),
    operation("grow", root, st.sampled_from([3, 12, 40]), data, site),
    operation("adopt", root, slot, data),
    operation("link", root, slot, root),
    operation("steal", root, slot, root, st.integers(0, 9)),
    operation("load", root, root, slot),
    operation("drop", root),
    operation("litter", st.sampled_from([5, 30]), data),
]
CONTROLS = [
    operation("collect", st.integers(0, 2)),
    operation("mark", st.integers(1, 8)),
    operation("wait", st.integers(0, 2), st.booleans()),
    operation("enter"),
    operation("leave"),
    operation("attach", root),
    operation("collect_in_parallel", st.integers(2, 3)) | operation("litter_while_sweeping", st.just(20)),
]
programs = st.lists(st.one_of(MUTATIONS + CONTROLS), min_size=15, max_size=30)


@st.composite
def policies(draw):
    def pick(*values):
        return draw(st.sampled_from(values))

    options = {
        "old_pages": pick(32, 10, 3),
        "remembered": pick(*reversed(Remembered)),
        "buffer_slots": pick(4, 4096),
        "compact_up_to": pick(0, 50, 100),
        "lazy_sweep": pick(False, True),
        "mark_step": pick(NEVER, 2, 20),
        "allocate_black": pick(False, True),
        "threshold_words": pick(NEVER, 500),
        "period": pick(NEVER, 4),
    }
    if pick(False, False, False, True):
        return options | {"young_pages": 0, "counting": True}
    return options | {
        "young_pages": pick(1, 0, 2),
        "scope_pages": pick(0, 1, 4),
        "generations": pick(2, 3),
        "promote_after": pick(2, 1, NEVER),
        "pretenure": pick(False, True),
        "large_space": pick(True, False),
        "enough_words": pick(0, 400),
    }


@pytest.mark.parametrize("name", POLICIES)
@settings(SEEDED, max_examples=20)
@given(programs)
def test_each_policy_keeps_the_live_and_frees_the_dead(name, operations):
    program = Program(make_heap(**SMALL_HEAP | POLICIES[name]))
    program.run(operations, rounds=3)
    program.check_it_ends_empty()


@settings(SEEDED, max_examples=300)
@given(policies(), programs)
def test_policies_combine(options, operations):
    program = Program(make_heap(**options))
    program.run(operations, rounds=3)
    program.check_it_ends_empty()


@settings(SEEDED, max_examples=120)
@given(policies(), st.lists(st.one_of(MUTATIONS), min_size=15, max_size=30))
def test_a_program_may_mutate_between_any_two_marking_steps(options, operations):
    program = Program(make_heap(**options | {"old_pages": 32, "mark_step": 1}))
    program.run([("grow", root, 12, 2, 0) for root in range(4)] + [("collect", 0)] * 2, rounds=1)
    program.mark(1)
    assert program.gc.phase == MARKING or options.get("promote_after") == NEVER
    program.run([step for mutation in operations for step in (mutation, ("mark", 3))], rounds=2)
    program.check_it_ends_empty()


@settings(SEEDED, max_examples=40)
@given(policies(), programs, st.sampled_from([30, 100, 400]), st.booleans())
def test_an_exhausted_heap_is_intact_and_recovers(options, operations, data, in_scope):
    program = Program(make_heap(**options | {"old_pages": 4}))
    if in_scope:
        program.enter()
    program.fill(4, program.SPARE, data)
    program.check_live()
    program.run(operations, rounds=1)
    program.check_it_ends_empty()
    program.grow(0, 3, data, 0)
    assert len(program.check_live()) == 3
