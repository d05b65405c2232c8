"""Compiled code has to stay out of sight: it can be taken out again, and leaves the same trace."""

import pytest

from claims.stack_machine import reference
from claims.stack_machine.programs import primes, self_rewriting
from claims.superinstructions.jit import Jit
from claims.superinstructions.policies import compile_loop
from claims.superinstructions.shapes import basic_blocks, loops


@pytest.mark.claim("Deoptimising restores the plain bytecode, and the plain interpreter's work", id="S7")
def test_deoptimising_restores_bytecode(jitfold, running):
    plain, jit = Jit(primes(500)), Jit(primes(500))
    jit.fuse(*loops(jit.program))
    jitfold.check("opcodes rewritten", int((jit.code != plain.code).sum()), exactly=2, exact=True)

    jit.deoptimise()
    jitfold.check("opcodes left rewritten", int((jit.code != plain.code).sum()), exactly=0, exact=True)
    as_before = running(plain).executed.instructions
    jitfold.check("instructions", running(jit).executed.instructions, exactly=as_before, exact=True)


@pytest.mark.claim("A program that rewrites its hot loop has it thrown out and compiled anew", id="S7")
def test_self_rewriting_program(jitfold):
    program, compiled = self_rewriting(rounds=3, turns=200), []

    def compile_and_note(jit, address):
        compile_loop(jit, address)
        if address in jit.installed:
            compiled.append(jit.installed[address])

    jit = Jit(program, compile_and_note)
    jitfold.check("same outcome", jit.run() == reference.run(program), exactly=True, exact=True)
    jitfold.check("times the loop was compiled", len(compiled), exactly=3, exact=True)
    jitfold.check("routines left after the last rewrite", len(jit.spans), exactly=0, exact=True)


@pytest.mark.claim("Without deoptimising, that program would get a wrong answer", id="S7")
def test_deoptimising_is_needed(jitfold):
    class NeverDeoptimises(Jit):
        def deoptimise(self, address=None):
            pass

    program = self_rewriting(rounds=3, turns=200)
    stale = NeverDeoptimises(program, compile_loop).run()
    jitfold.check("same stack", stale.stack == reference.run(program).stack, exactly=False, exact=True)


@pytest.mark.claim("An execution trace is the same before and after fusing", id="S9")
@pytest.mark.parametrize("shapes", [basic_blocks, loops], ids=lambda f: f.__name__)
def test_traces_agree(jitfold, shapes):
    """Routines record their own steps, each with the top of the stack: nothing is filled in afterwards."""
    program = primes(60)
    plain, fused = (Jit(program, profile=True, trace=True) for _ in range(2))
    fused.fuse(*shapes(program))
    plain.run()
    fused.run()

    expected = reference.trace(program)
    jitfold.check("steps recorded", len(fused.trace), exactly=len(expected), exact=True)
    jitfold.check("same trace", fused.trace == plain.trace == expected, exactly=True, exact=True)
    jitfold.check("dispatches, plain over fused", plain.dispatches / fused.dispatches, at_least=3, exact=True)
