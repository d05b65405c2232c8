"""Stopping the interpreter at a safe point: to install a routine, or at a breakpoint.

An interrupt from outside is a flag that the interpreter polls. A planted one is an opcode, and so costs
nothing until it is reached.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from claims.stack_machine import reference
from claims.stack_machine.bytecode import WORD, assemble
from claims.stack_machine.programs import CANDIDATE, LIMIT, primes
from claims.superinstructions.jit import Jit
from claims.superinstructions.policies import CompileInBackground, install_by_interrupt, install_by_planting
from claims.superinstructions.shapes import loops

INNER, OUTER = loops(primes(3))


@pytest.mark.claim("A loop is compiled in another thread and installed while the program runs on", id="S6")
@pytest.mark.parametrize("deliver", [install_by_interrupt, install_by_planting], ids=["outside", "planted"])
def test_background_compiling(jitfold, deliver):
    """The program would run for seconds. Once the routine is in, its limit is lowered so that it ends."""
    candidates, heat_then = {}, []

    def on_hot(jit, address):
        if address == INNER.start:
            candidates["hot"] = int(jit.memory[CANDIDATE])
            background(jit, address)

    def deliver_and_wind_down(jit, routine):
        candidates["compiled"] = int(jit.memory[CANDIDATE])
        deliver(jit, routine)
        jit.plant(OUTER.start, wind_down)

    def wind_down():
        if jit.spans:
            jit.unplant(OUTER.start)
            jit.memory[LIMIT] = jit.memory[CANDIDATE] + 100
            heat_then.extend(jit.runtime.heat.tolist())

    jit = Jit(primes(3_000_000), on_hot, poll=deliver is install_by_interrupt)
    with ThreadPoolExecutor(1) as executor:
        background = CompileInBackground(executor, deliver_and_wind_down)
        outcome = jit.run()
    for job in background.jobs:
        job.result()

    jitfold.check("numbers tested during the compile", candidates["compiled"] - candidates["hot"], at_least=1)
    jitfold.check("installed before the end", bool(heat_then), exactly=True, exact=True)
    entries, *inside = (int(jit.runtime.heat[at]) - heat_then[at] for at in INNER)
    jitfold.check("calls of the routine", entries, exactly=100, exact=True)
    jitfold.check("dispatches inside its span", sum(inside), exactly=0, exact=True)
    undisturbed = Jit(primes(outcome.memory[LIMIT])).run()
    jitfold.check("same memory", outcome.memory == undisturbed.memory, exactly=True, exact=True)


@pytest.mark.claim("An interrupt from outside gets through even to a compiled loop", id="S6")
def test_interrupting_a_compiled_loop(jitfold):
    countdown = assemble(
        f"PUSH {WORD - 1}, DUP, STORE 0, OUT, again: LOAD 0, PUSH 1, SUB, DUP, STORE 0, JUMP_IF again, HALT"
    )
    jit, left = Jit(countdown, poll=True), []
    jit.fuse(*loops(countdown))

    def cut_short():
        left.append(int(jit.memory[0]))
        jit.memory[0] = 1

    timer = threading.Timer(0.01, jit.interrupt, [cut_short])
    jit.run(write=lambda word: timer.start())
    timer.join()
    jitfold.check("interrupts served in mid-count", sum(map(bool, left)), exactly=1, exact=True)


@pytest.mark.claim("Polling for an interrupt costs one branch a dispatch", id="S6", skip_in="no-opt")
def test_polling_is_cheap(jitfold, running, limit):
    counted = Jit(primes(limit), profile=True)
    counted.run()
    plain, polling = running(Jit(counted.program)), running(Jit(counted.program, poll=True))

    extra = (polling.executed.branches - plain.executed.branches) / counted.dispatches
    jitfold.check("extra branches a dispatch", extra, at_most=1, exact=True)
    polling.assert_no_slower_than(plain, within=0.5)


@pytest.mark.claim("A planted interrupt is a breakpoint, even in the middle of compiled code", id="S6")
def test_breakpoints(jitfold):
    program, address = primes(100), INNER.start + 9  # just after the MOD
    jit, remainders = Jit(program), []
    jit.fuse(OUTER)
    jit.plant(address, lambda: remainders.append(jit.stack[-1]))

    jitfold.check("same outcome", jit.run() == reference.run(program), exactly=True, exact=True)
    expected = [top for at, top in reference.trace(program) if at == address]
    jitfold.check("stops", len(remainders), exactly=len(expected), exact=True)
    jitfold.check("the stack was right at each", remainders == expected, exactly=True, exact=True)
