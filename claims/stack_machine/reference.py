"""The machine in plain Python: the oracle. It shares no semantics with the compiled variants."""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from claims.stack_machine.bytecode import MEMORY_WORDS, WORD, Instruction, Op

_BINARY: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.MOD: lambda left, right: left % right if right else 0,
    Op.LESS: operator.lt,
    Op.EQUAL: operator.eq,
}


class Outcome(NamedTuple):
    """All that a halted program leaves behind."""

    stack: list[int]
    memory: list[int]
    output: list[int]
    program: list[Instruction]


def run(program: Sequence[Instruction]) -> Outcome:
    return _interpret(program)[0]


def trace(program: Sequence[Instruction]) -> list[tuple[int, int]]:
    """The address of each instruction executed, with the word then on top of the stack, or else 0."""
    return _interpret(program)[1]


def _interpret(original: Sequence[Instruction]) -> tuple[Outcome, list[tuple[int, int]]]:
    outcome = Outcome([], [0] * MEMORY_WORDS, [], list(original))
    stack, memory, output, program = outcome
    pc, steps = 0, []
    while True:
        steps.append((pc, stack[-1] if stack else 0))
        op, operand = program[pc]
        pc += 1
        match op:
            case Op.HALT:
                return outcome, steps
            case Op.PUSH:
                stack.append(operand)
            case Op.LOAD:
                stack.append(memory[operand])
            case Op.STORE:
                memory[operand] = stack.pop()
            case Op.DUP:
                stack.append(stack[-1])
            case Op.DROP:
                stack.pop()
            case Op.SWAP:
                stack.append(stack.pop(-2))
            case Op.JUMP:
                pc = operand
            case Op.JUMP_IF:
                pc = operand if stack.pop() else pc
            case Op.OUT:
                output.append(stack.pop())
            case Op.PATCH:
                program[operand] = Instruction(Op.PUSH, stack.pop())
            case _:
                stack.append(_BINARY[op](stack.pop(-2), stack.pop()) % WORD)
