"""The instruction set, and an assembler for it. Words are unsigned, 32 bits wide, and wrap."""

from enum import IntEnum
from typing import NamedTuple

WORD = 2**32
STACK_WORDS = 16
MEMORY_WORDS = 16


class Op(IntEnum):
    """The first six are the dispatch article's, in its order."""

    PUSH = 0
    ADD = 1
    SUB = 2
    LOAD = 3
    STORE = 4
    HALT = 5
    MUL = 6
    MOD = 7  # a zero divisor gives zero
    LESS = 8
    EQUAL = 9
    DUP = 10
    DROP = 11
    SWAP = 12
    JUMP = 13
    JUMP_IF = 14  # pops a word, and jumps unless it is zero
    OUT = 15  # pops a word and prints it
    PATCH = 16  # pops a word and makes it the operand of the PUSH at the given address


JUMPS = frozenset({Op.JUMP, Op.JUMP_IF})

# Compiled code stops at these, and leaves them to the Python that hosts it.
HOST_OPS = frozenset({Op.HALT, Op.OUT, Op.PATCH})

# Words popped, words pushed.
STACK_EFFECT = {
    **dict.fromkeys([Op.PUSH, Op.LOAD], (0, 1)),
    **dict.fromkeys([Op.ADD, Op.SUB, Op.MUL, Op.MOD, Op.LESS, Op.EQUAL], (2, 1)),
    **dict.fromkeys([Op.STORE, Op.DROP, Op.JUMP_IF, Op.OUT, Op.PATCH], (1, 0)),
    **dict.fromkeys([Op.HALT, Op.JUMP], (0, 0)),
    Op.DUP: (1, 2),
    Op.SWAP: (2, 2),
}


class InvalidProgram(ValueError):
    """The program is not safe to run."""


class Instruction(NamedTuple):
    op: Op
    operand: int = 0

    def successors(self, address: int) -> set[int]:
        """Where control can go from this instruction, if it stands at `address`."""
        onward = set() if self.op in (Op.HALT, Op.JUMP) else {address + 1}
        return onward | {self.operand} if self.op in JUMPS else onward


def assemble(source: str, **names: int) -> list[Instruction]:
    """Translate text such as `again: LOAD n, JUMP_IF again`. An operand is a number, label or name."""
    statements: list[list[str]] = []
    for statement in source.replace("\n", ",").split(","):
        *labels, body = statement.split(":")
        names.update((label.strip(), len(statements)) for label in labels)
        if body.strip():
            statements.append(body.split())
    try:
        return [
            Instruction(Op[mnemonic], *(int(word) if word.isdigit() else names[word] for word in operands))
            for mnemonic, *operands in statements
        ]
    except KeyError as unknown:
        raise InvalidProgram(f"unknown name {unknown}") from None
