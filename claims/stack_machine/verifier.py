"""Proves a program safe before it runs, so that no interpreter spends a branch on a guard."""

from collections.abc import Sequence

from claims.stack_machine.bytecode import (
    JUMPS,
    MEMORY_WORDS,
    STACK_EFFECT,
    STACK_WORDS,
    WORD,
    Instruction,
    InvalidProgram,
    Op,
)


def verify(program: Sequence[Instruction]) -> dict[int, int]:
    """Raise `InvalidProgram`, or return the one depth that the stack has at each reachable address.

    The proof survives PATCH, which can change only the value that a PUSH pushes.
    """
    if not program:
        raise InvalidProgram("the program is empty")
    for address in range(len(program)):
        _check_instruction(program, address)
    return _stack_depths(program)


def _check_instruction(program: Sequence[Instruction], address: int) -> None:
    op, operand = program[address]
    if op not in STACK_EFFECT:
        raise InvalidProgram(f"bad opcode {op} at address {address}")
    if not 0 <= operand < WORD:
        raise InvalidProgram(f"operand {operand} is not a word at address {address}")
    if op in JUMPS and operand >= len(program):
        raise InvalidProgram(f"wild jump to {operand} at address {address}")
    if op in (Op.LOAD, Op.STORE) and operand >= MEMORY_WORDS:
        raise InvalidProgram(f"no memory cell {operand} at address {address}")
    if op == Op.PATCH and (operand >= len(program) or program[operand].op != Op.PUSH):
        raise InvalidProgram(f"patch of something other than a PUSH at address {address}")


def _stack_depths(program: Sequence[Instruction]) -> dict[int, int]:
    depths, pending = {0: 0}, [0]
    while pending:
        address = pending.pop()
        popped, pushed = STACK_EFFECT[program[address].op]
        depth = depths[address] - popped + pushed
        if depths[address] < popped:
            raise InvalidProgram(f"stack underflow at address {address}")
        if depth > STACK_WORDS:
            raise InvalidProgram(f"stack overflow at address {address}")
        for successor in program[address].successors(address):
            if successor == len(program):
                raise InvalidProgram(f"control runs off the end at address {address}")
            if successor not in depths:
                depths[successor] = depth
                pending.append(successor)
            elif depths[successor] != depth:
                raise InvalidProgram(f"stack depth depends on the path taken to address {successor}")
    return depths
