"""Finding what is worth compiling: heat counters, jump targets and tags."""

from collections import Counter

import pytest

from claims.platforms import AARCH64
from claims.stack_machine import reference
from claims.stack_machine.programs import primes
from claims.superinstructions.jit import Jit
from claims.superinstructions.policies import compile_loop
from claims.superinstructions.shapes import basic_blocks, loops, tag_by_heat, tag_loop, tagged_spans

PROGRAM = primes(1_000)
INNER, OUTER = loops(PROGRAM)


@pytest.fixture(scope="module")
def heat():
    jit = Jit(PROGRAM, profile=True)
    jit.run()
    return jit.runtime.heat


@pytest.mark.claim("A counter for each address finds the hot code", id="S3")
def test_counters_find_hot_code(jitfold, heat):
    visits = Counter(address for address, _ in reference.trace(PROGRAM))
    wrong = sum(int(count) != visits[address] for address, count in enumerate(heat))
    jitfold.check("counters that differ from the reference", wrong, exactly=0, exact=True)
    jitfold.check(
        "the hottest starts the inner loop", int(heat.argmax()) == INNER.start, exactly=True, exact=True
    )


@pytest.mark.claim(
    "A heat counter costs one increment a dispatch",
    id="S3",
    skip_in=("no-opt", "boundscheck"),
    article="one increment",
)
def test_counting_is_cheap(jitfold, running, limit):
    jit = Jit(primes(limit), profile=True)
    jitfold.check("same outcome", jit.run() == Jit(jit.program).run(), exactly=True, exact=True)
    plain, counting = running(Jit(jit.program)), running(jit)

    # An increment is a load, an add and a store where one instruction cannot do all three.
    extra = (counting.executed.instructions - plain.executed.instructions) / jit.dispatches
    with jitfold.refuted("AArch64 also spends an instruction on the counter's address", when=AARCH64):
        jitfold.check("extra instructions a dispatch", extra, at_most=3.5, exact=True)
    counting.assert_no_slower_than(plain, within=0.5, same_result=False)  # only one side leaves counts


@pytest.mark.claim("Backward jumps reveal the loops, and the loops are where the heat is", id="S4")
def test_jump_targets_reveal_loops(jitfold, heat):
    jitfold.check(
        "share of dispatches in the inner loop", heat[INNER].sum() / heat.sum(), at_least=0.8, exact=True
    )

    jit = Jit(PROGRAM, compile_loop, threshold=100)
    jitfold.check("same outcome", jit.run() == reference.run(PROGRAM), exactly=True, exact=True)
    jitfold.check("both loops compiled at run time", jit.spans == [OUTER, INNER], exactly=True, exact=True)


@pytest.mark.claim(
    "A compiled loop beats the interpreter, and beats fusing its blocks one by one", id="S4", skip_in="no-opt"
)
def test_loops_are_the_best_candidates(jitfold, running, limit):
    by_loop, by_block = Jit(primes(limit)), Jit(primes(limit))
    by_loop.fuse(INNER)
    by_block.fuse(*(block for block in basic_blocks(PROGRAM) if block.start in INNER))
    plain, loop, blocks = running(Jit(primes(limit))), running(by_loop), running(by_block)

    saving = blocks.executed.instructions / loop.executed.instructions
    jitfold.check("instructions, blocks over loop", saving, at_least=1.5, exact=True)
    loop.assert_faster_than(plain, by=2)
    loop.assert_faster_than(blocks, by=1.2)


@pytest.mark.claim("Unrolling a compiled loop saves branches, for larger code", id="S4")
def test_unrolling(jitfold, running):
    """A loop that can be interrupted polls on its backward jump. Unrolled, it does so every fourth turn."""
    rolled, unrolled = Jit(PROGRAM, poll=True), Jit(PROGRAM, poll=True)
    rolled.fuse(INNER)
    unrolled.fuse(INNER, unroll=4)

    saved = running(rolled).executed.branches - running(unrolled).executed.branches
    jitfold.check("branches saved", saved, at_least=1, exact=True)
    jitfold.check("same outcome", unrolled.run() == reference.run(PROGRAM), exactly=True, exact=True)


@pytest.mark.claim("Tags steer the size of what is fused, and change no result", id="S5")
@pytest.mark.parametrize("tagging", ["at loop bounds", "spread by heat"])
def test_tags_steer_fusing(jitfold, heat, tagging):
    if tagging == "at loop bounds":
        narrow_and_wide = tag_loop(PROGRAM, INNER), tag_loop(PROGRAM, OUTER)
    else:
        narrow_and_wide = tag_by_heat(heat, share=0.99), tag_by_heat(heat, share=0.5)
    narrow, wide = jits = Jit(PROGRAM, profile=True), Jit(PROGRAM, profile=True)
    for jit, tags in zip(jits, narrow_and_wide, strict=True):
        jit.fuse(*tagged_spans(PROGRAM, tags))

    jitfold.check(
        "same outcome", narrow.run() == wide.run() == reference.run(PROGRAM), exactly=True, exact=True
    )
    (small,), (large,) = narrow.spans, wide.spans
    jitfold.check("opcodes fused by narrow tags", len(small), at_least=2, exact=True)
    jitfold.check("opcodes fused by wide tags", len(large), at_least=len(small) + 1, exact=True)
    jitfold.check("dispatches, narrow over wide", narrow.dispatches / wide.dispatches, at_least=2, exact=True)
