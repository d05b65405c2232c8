"""Which of the arrays that a call changes must be restored before the next call."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pytest_jitfold.engine import names
from pytest_jitfold.engine.subjects import Function
from pytest_jitfold.measure.agreement import as_data, difference
from pytest_jitfold.measure.arguments import Arguments, Buffer, Bytes, same_bytes
from pytest_jitfold.measure.probe import Probe


def read_and_changed(probe: Probe) -> list[int]:
    """The buffers to restore. The rest may stay, if what they hold makes no difference to the call."""
    written, left = probe.outcome.written_arrays, probe.outcome.left
    changed = list(written)
    if not changed or probe.restore or not isinstance(probe.subject, Function):
        return changed
    # Running on a stale index or stack pointer could crash, so those are never left in place.
    given = probe.made().buffers
    outputs = [i for i in changed if not _may_hold_indices(written[i], given[i].data, left[i])]
    if outputs and _only_writes(probe, outputs):
        return [index for index in changed if index not in outputs]
    return changed


def _only_writes(probe: Probe, outputs: list[int]) -> bool:
    outcome = probe.outcome

    def as_left(buffer: Buffer, left: Bytes) -> None:
        buffer.data[:] = left

    def mirrored(buffer: Buffer, left: Bytes) -> None:
        """Other values where it wrote. These show up a call that reads and settles, such as a clip."""
        for array in buffer.arrays:
            if array.flags.writeable:
                np.copyto(array, np.flip(array), where=array != buffer.view(array, left))

    @contextmanager
    def starting(how: Callable[[Buffer, Bytes], None]) -> Iterator[Arguments]:
        with probe.borrowed() as arguments:
            for index in outputs:
                how(arguments.buffers[index], outcome.left[index])
            yield arguments

    def ends_the_same(how: Callable[[Buffer, Bytes], None]) -> bool:
        with starting(how) as arguments:
            result = probe.subject.invoke(*arguments.args, **arguments.kwargs)
            same = all(
                same_bytes(arguments.buffers[index].data, data) for index, data in outcome.left.items()
            )
            return same and not difference(as_data(result), as_data(outcome.result), "", exact=True)

    def second_call(entries: list[int]) -> None:
        with starting(as_left) as arguments:
            probe.run(entries, arguments)

    try:
        if not (ends_the_same(as_left) and ends_the_same(mirrored)):
            return False
        first, second = probe.executed, probe.count(second_call)
    except Exception:  # it raises on those contents, or cannot be counted: restoring is always safe
        return False
    # C code, from `sin` to LAPACK, may take another path without our seeing it.
    opaque = any(call.is_foreign and not names.OBLIVIOUS.fullmatch(call.callee) for call in second.call_sites)
    return second.counts == first.counts and second.calls == first.calls and not opaque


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
