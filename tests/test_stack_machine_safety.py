"""A bad program or a stale routine gives an error or a refusal, never a crash or a wrong answer."""

import mmap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claims.dispatch import counters
from claims.dispatch.interpreters import threaded
from claims.stack_machine import programs, reference
from claims.stack_machine.bytecode import JUMPS, STACK_WORDS, WORD, Instruction, InvalidProgram, Op, assemble
from claims.stack_machine.process import Process
from claims.superinstructions.interpreter import FUSED, PLANTED
from claims.superinstructions.jit import Jit
from claims.superinstructions.output import queued

HALT = Instruction(Op.HALT)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ([], "empty"),
        ([Instruction(99), HALT], "bad opcode 99 at address 0"),
        ([Instruction(-1), HALT], "bad opcode"),
        ([Instruction(FUSED), HALT], "bad opcode"),
        ([Instruction(PLANTED), HALT], "bad opcode"),
        ([Instruction(Op.PUSH, WORD), HALT], "not a word"),
        ([Instruction(Op.JUMP, -1), HALT], "not a word"),
        (assemble("JUMP 2, HALT"), "wild jump to 2"),
        (assemble("PUSH 0, JUMP_IF 4000000000, HALT"), "wild jump"),
        (assemble("LOAD 16, HALT"), "no memory cell 16"),
        (assemble("PUSH 1, STORE 16, HALT"), "no memory cell 16"),
        (assemble("PUSH 1, PATCH 1, HALT"), "other than a PUSH"),
        (assemble("PUSH 1, PATCH 3, HALT"), "other than a PUSH"),
        (assemble("PUSH 1, ADD, HALT"), "stack underflow at address 1"),
        (assemble("PUSH 1," * (STACK_WORDS + 1) + "HALT"), f"stack overflow at address {STACK_WORDS}"),
        (assemble("again: PUSH 1, JUMP again"), "depends on the path"),
        (assemble("PUSH 1"), "runs off the end"),
    ],
)
def test_unsafe_program_is_rejected_before_it_runs(program, message):
    with pytest.raises(InvalidProgram, match=message):
        Process(program, threaded)
    with pytest.raises(InvalidProgram, match=message):
        Jit(program)


@pytest.mark.parametrize("source", ["FROB", "JUMP nowhere"])
def test_assembler_names_what_it_does_not_know(source):
    with pytest.raises(InvalidProgram, match=source.split()[-1]):
        assemble(source)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.integers(0, 39), st.integers(0, PLANTED + 1), st.integers(-1, 45))
def test_corrupted_program_is_rejected_or_runs_correctly(address, op, operand):
    program = programs.unpredictable(40)
    forward_only = address + 1 + operand % 45
    program[address] = Instruction(op, forward_only if op in JUMPS else operand)
    try:
        process = Process(program, threaded)
    except InvalidProgram as error:
        assert "address" in str(error)
    else:
        assert process.run() == reference.run(program)


@pytest.mark.parametrize("span", [range(0), range(6, 8), range(20, 22)], ids=["empty", "halt", "outside"])
def test_span_that_cannot_be_fused_is_refused(span):
    with pytest.raises(ValueError, match="empty, unreachable or holds an instruction for the host"):
        Jit(programs.ARTICLE).fuse(span)


def test_routine_is_not_installed_over_a_later_patch_or_breakpoint():
    patched, planted = Jit(programs.ARTICLE), Jit(programs.ARTICLE)
    routine = patched.compile(range(3))
    patched.patch(1, 40)
    planted.plant(1, lambda: None)
    assert not patched.install(routine)
    assert not planted.install(routine)
    assert patched.run().stack == [45]
    planted.unplant(1)
    assert planted.install(routine)


def test_interrupt_that_could_never_arrive_is_refused():
    with pytest.raises(ValueError, match="does not poll"):
        Jit(programs.ARTICLE).interrupt(print)
    with pytest.raises(ValueError, match="no instruction at address -1"):
        Jit(programs.ARTICLE).plant(-1, print)


def test_error_of_a_queued_device_is_not_lost():
    with pytest.raises(ZeroDivisionError), queued(lambda word: 1 / word) as write:
        write(0)


def test_performance_counter_counts_page_faults():
    """A software event, so that the reader behind the claim on branch misses is tested without hardware."""

    def touch_pages():
        memory[:: mmap.PAGESIZE] = b"x" * 100

    with mmap.mmap(-1, 100 * mmap.PAGESIZE) as memory:
        try:
            fresh, mapped = (counters.count(counters.PAGE_FAULTS, touch_pages) for _ in range(2))
        except counters.NoCounter as reason:
            pytest.skip(str(reason))
    assert mapped < 100 <= fresh
