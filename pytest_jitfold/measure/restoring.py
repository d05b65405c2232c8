"""Which of the arrays that a call changes must be restored before the next call."""

from __future__ import annotations

from typing import Any

import numpy as np

from pytest_jitfold.engine import names
from pytest_jitfold.engine.subjects import Function
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.arguments import Bytes, same_bytes
from pytest_jitfold.measure.probe import Probe


def read_and_changed(probe: Probe) -> list[int]:
    """The buffers to restore. The rest may stay if a second call, on what the first left, does the same."""
    written, left = probe.outcome.written_arrays, probe.outcome.left
    changed = list(written)
    if not changed or probe.restore or not isinstance(probe.subject, Function):
        return changed
    # Running on a stale index or stack pointer could crash, so those are never left in place.
    given = probe.made().buffers
    state = [index for index in changed if _may_hold_indices(written[index], given[index].data, left[index])]
    if state == changed:
        return changed

    def second_call_leaves_the_same(entries: list[int]) -> bool:
        with probe.borrowed() as arguments:
            for index in set(changed) - set(state):
                arguments.buffers[index].data[:] = left[index]
            probe.run(entries, arguments)
            return all(same_bytes(arguments.buffers[index].data, left[index]) for index in changed)

    try:
        if not second_call_leaves_the_same(probe.subject.entries):
            return changed
        first, second = probe.executed, probe.count(second_call_leaves_the_same)
    except CannotMeasure:  # it raises the second time, or cannot be counted: restoring is always safe
        return changed
    same_path = second.counts == first.counts and second.calls == first.calls
    # C code, such as a LAPACK routine, may take another path without our seeing it.
    opaque = any(
        call.is_foreign and not names.SELF_CONTAINED.fullmatch(call.callee) for call in second.call_sites
    )
    return state if same_path and not opaque else changed


def _may_hold_indices(arrays: list[Any], before: Bytes, after: Bytes) -> bool:
    """Floats cannot. Nor, we take it, can integers that were all one value and are mostly overwritten."""
    if all(array.dtype.kind in "fc" for array in arrays):
        return False
    array, width = arrays[0], arrays[0].itemsize
    if len(arrays) > 1 or array.dtype.kind not in "iub" or array.size < 16 or before.size % width:
        return True
    if not same_bytes(before[width:], before[:-width]):
        return True
    return np.count_nonzero(after.view(array.dtype) != before[:width].view(array.dtype)) * 2 < array.size
