"""The programs that the claims run."""

import random

from claims.stack_machine.bytecode import MEMORY_WORDS, STACK_EFFECT, STACK_WORDS, Instruction, Op, assemble

ARTICLE = assemble("PUSH 10, PUSH 20, ADD, PUSH 5, SUB, STORE 0, LOAD 0, HALT")

# The memory cells of `primes`.
COUNT, LIMIT, CANDIDATE, DIVISOR = range(4)


def unpredictable(length: int) -> list[Instruction]:
    """The article's opcodes in a random order, the same on every call, ending in HALT."""
    rng = random.Random(0)
    program: list[Instruction] = []
    depth = 0
    while len(program) < length - 1:
        op = rng.choice([Op.PUSH, Op.ADD, Op.SUB, Op.LOAD, Op.STORE])
        popped, pushed = STACK_EFFECT[op]
        if popped <= depth and depth - popped + pushed <= STACK_WORDS:
            depth += pushed - popped
            program.append(Instruction(op, rng.randrange(MEMORY_WORDS)))
    return [*program, Instruction(Op.HALT)]


def primes(below: int, *, printing: bool = False) -> list[Instruction]:
    """Count the primes under a limit of at least 3, by trial division, and leave the count on the stack."""
    return assemble(
        f"""
                   PUSH {below}, STORE limit, PUSH 2, STORE n
        candidate: PUSH 2, STORE d
        divide:    LOAD n, LOAD d, DUP, MUL, LESS, JUMP_IF prime
                   LOAD n, LOAD d, MOD, PUSH 0, EQUAL, JUMP_IF next
                   LOAD d, PUSH 1, ADD, STORE d, JUMP divide
        prime:     LOAD count, PUSH 1, ADD, STORE count, {"LOAD n, OUT" if printing else ""}
        next:      LOAD n, PUSH 1, ADD, DUP, STORE n, LOAD limit, LESS, JUMP_IF candidate
                   LOAD count, HALT
        """,
        count=COUNT,
        limit=LIMIT,
        n=CANDIDATE,
        d=DIVISOR,
    )


def self_rewriting(rounds: int, turns: int) -> list[Instruction]:
    """Add a constant to a total `turns` times a round, and rewrite that constant between rounds."""
    return assemble(
        f"""
                  PUSH {rounds}, STORE rounds
        round:    PUSH {turns}, STORE turns
        turn:     LOAD total
        constant: PUSH 1, ADD, STORE total
                  LOAD turns, PUSH 1, SUB, DUP, STORE turns, JUMP_IF turn
                  LOAD total, PATCH constant
                  LOAD rounds, PUSH 1, SUB, DUP, STORE rounds, JUMP_IF round
                  LOAD total, HALT
        """,
        total=0,
        rounds=1,
        turns=2,
    )
