"""Whether a loop is a real SIMD loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from enum import Enum

from pytest_jitfold.measure.code import Function
from pytest_jitfold.measure.isa.model import Flow, Work


class Style(Enum):
    SIMD = "SIMD"
    GATHERS = "gathers"  # by instruction, or lane by lane
    CALLS = "calls"
    SCALAR = "scalar"


def style_of(function: Function, weights: Iterable[tuple[int, int]]) -> Style:
    """Judge a loop from its instructions, each with how often it ran."""
    work: Counter[Work] = Counter()
    calls = trips = 0
    for index, count in weights:
        instruction = function.instructions[index]
        work[function.isa.work(instruction)] += count
        calls += count * (instruction.flow is Flow.CALL)
        trips = max(trips, count)
    if calls * 2 >= trips:
        return Style.CALLS
    packed = work[Work.PACKED] + work[Work.PACKED_MEMORY]
    if work[Work.GATHER]:
        return Style.GATHERS
    if packed <= work[Work.SCALAR]:
        return Style.SCALAR
    # Without gather instructions, a compiler fills its vectors one scalar load at a time.
    if work[Work.LANE] or work[Work.SCALAR_MEMORY] > work[Work.PACKED_MEMORY]:
        return Style.GATHERS if packed > work[Work.SCALAR_MEMORY] / 4 else Style.SCALAR
    return Style.SIMD
