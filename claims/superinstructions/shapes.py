"""Finds what is worth fusing: basic blocks, loops, and runs of tagged opcodes."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from claims.stack_machine.bytecode import HOST_OPS, JUMPS, Instruction


def basic_blocks(program: Sequence[Instruction]) -> list[range]:
    """Spans that a jump can only start or end. An instruction for the host belongs to none."""
    cuts = {0, len(program)}
    for address, (op, operand) in enumerate(program):
        if op in JUMPS:
            cuts |= {operand, address + 1}
        elif op in HOST_OPS:
            cuts |= {address, address + 1}
    return [range(start, stop) for start, stop in pairwise(sorted(cuts)) if program[start].op not in HOST_OPS]


def loops(program: Sequence[Instruction]) -> list[range]:
    """From the target of each backward jump to the jump itself. Inner loops come before outer ones."""
    jumps = [(operand, address) for address, (op, operand) in enumerate(program) if op in JUMPS]
    return sorted((range(target, address + 1) for target, address in jumps if target <= address), key=len)


def tag_loop(program: Sequence[Instruction], loop: range) -> list[bool]:
    """Static tags: every opcode between the bounds of a loop."""
    return [address in loop for address in range(len(program))]


def tag_by_heat(heat: np.ndarray, share: float) -> list[bool]:
    """Tag the hottest opcode, and let the tag spread to neighbours with at least `share` of its heat."""
    tags = [False] * len(heat)
    seed = int(heat.argmax())
    for direction in (range(seed, len(heat)), range(seed, -1, -1)):
        for address in direction:
            if heat[address] < share * heat[seed]:
                break
            tags[address] = True
    return tags


def tagged_spans(program: Sequence[Instruction], tags: Sequence[bool]) -> list[range]:
    """Each run of tagged opcodes, cut at the instructions for the host."""
    runs = groupby(range(len(program)), key=lambda at: tags[at] and program[at].op not in HOST_OPS)
    return [range(run[0], run[-1] + 1) for run in (list(run) for tagged, run in runs if tagged)]
