"""Fusing opcodes, ahead of time and then as the program runs.

`Jit(program)` with nothing fused and no hook on is a plain jump-table interpreter, and is the baseline.
"""

import pytest

from claims.stack_machine import reference
from claims.stack_machine.programs import primes
from claims.superinstructions.jit import Jit
from claims.superinstructions.policies import grow
from claims.superinstructions.shapes import basic_blocks


@pytest.mark.claim("Fusing basic blocks leaves one dispatch for each block entered", id="S1")
def test_fusing_cuts_dispatches(jitfold):
    program = primes(1_000)
    blocks = basic_blocks(program)
    plain, fused = Jit(program, profile=True), Jit(program, profile=True)
    fused.fuse(*blocks)

    jitfold.check(
        "same outcome", fused.run() == plain.run() == reference.run(program), exactly=True, exact=True
    )
    inside = {address for block in blocks for address in block[1:]}
    entries = sum(address not in inside for address, _ in reference.trace(program))
    jitfold.check("dispatches", fused.dispatches, exactly=entries, exact=True)
    jitfold.check("dispatches, plain over fused", plain.dispatches / fused.dispatches, at_least=3, exact=True)


@pytest.mark.claim("Fusing basic blocks cuts instructions and time", id="S1", breaks_in="no-opt")
def test_fusing_cuts_time(jitfold, running, limit):
    jit = Jit(primes(limit))
    jit.fuse(*basic_blocks(jit.program))
    plain, fused = running(Jit(jit.program)), running(jit)

    saving = plain.executed.instructions / fused.executed.instructions
    jitfold.check("instructions, plain over fused", saving, at_least=1.2, exact=True)
    fused.assert_faster_than(plain, by=1.1)


@pytest.mark.claim("Past a heat threshold, pairs are fused at run time and grow into whole blocks", id="S2")
def test_superinstructions_grow(jitfold):
    program, longest = primes(300), []

    def grow_and_measure(jit, address):
        grow(jit, address)
        longest.append(max(map(len, jit.spans), default=0))

    jit = Jit(program, grow_and_measure, threshold=100)
    jitfold.check("same outcome", jit.run() == reference.run(program), exactly=True, exact=True)

    setup, _, *inner_loop = basic_blocks(program)[:5]
    jitfold.check("opcodes in the first routine", longest[0], exactly=2, exact=True)
    jitfold.check("opcodes in the longest routine", longest[-1], at_least=6, exact=True)
    jitfold.check("whole blocks in the inner loop", len({*inner_loop} & {*jit.spans}), exactly=3, exact=True)
    jitfold.check("routines in cold code", sum(s.start in setup for s in jit.spans), exactly=0, exact=True)


@pytest.mark.claim(
    "Code grown at run time is faster, though it still counts heat", id="S2", breaks_in="no-opt"
)
def test_grown_code_is_faster(jitfold, running, limit):
    """The speed once warm, without the compiling: that takes tens of milliseconds a routine."""
    jit = Jit(primes(limit), grow, threshold=100)
    jitfold.check("same outcome", jit.run() == Jit(jit.program).run(), exactly=True, exact=True)
    plain, grown = running(Jit(jit.program)), running(jit)

    saving = plain.executed.instructions / grown.executed.instructions
    jitfold.check("instructions, plain over grown", saving, at_least=1.1, exact=True)
    grown.assert_faster_than(plain, same_result=False)  # only one side leaves counts
