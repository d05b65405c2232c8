"""Printing through a queue, so that the interpreter does not wait for a slow device."""

import operator
import threading
import time
from contextlib import ExitStack

import pytest

from claims.stack_machine import reference
from claims.stack_machine.programs import primes
from claims.superinstructions.jit import Jit
from claims.superinstructions.output import queued


@pytest.mark.claim("Queued output stays in order, and a stuck device does not stop the program", id="S8")
def test_interpreter_does_not_wait(jitfold):
    program, printed, halted = primes(1_000, printing=True), [], threading.Event()

    def stuck_device(word):
        halted.wait(timeout=10)
        halted.set()  # a program that does wait then fails the claim, and does not hang
        printed.append(word)

    with queued(stuck_device) as write:
        Jit(program).run(write)
        printed_by_halt = len(printed)
        halted.set()

    jitfold.check("words printed by the halt", printed_by_halt, exactly=0, exact=True)
    jitfold.check("words printed in the end", len(printed), exactly=168, exact=True)
    jitfold.check("in order", printed == reference.run(program).output, exactly=True, exact=True)


@pytest.mark.claim("With a queue, a program that prints to a slow device halts sooner", id="S8")
@pytest.mark.parametrize("below", [100, 150, 200])
def test_queue_saves_time(jitfold, below):
    """The device takes a millisecond a word either way. Only the interpreter's wait for it is timed."""
    program = primes(below, printing=True)

    def slow_device(word):
        time.sleep(0.001)

    with ExitStack() as backlog:

        def through_queue():
            backlog.close()
            return Jit(program), backlog.enter_context(queued(slow_device))

        direct = jitfold.fresh(Jit.run, lambda: (Jit(program), slow_device))
        jitfold.fresh(Jit.run, through_queue).assert_faster_than(direct, by=2, same_result=operator.eq)
