"""The findings do not come from the tool.

The article's other controls are part of the claims: each compares results, F5 counts its units of work,
and the parameters vary data, size, type and spelling. `breaks_in` names the mode with the optimisation off.
"""

from timeit import timeit

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

from claims.jit_folding import ladders, objects, small_arrays, sums


@pytest.fixture
def numba_counters():
    """Numba reads `NUMBA_NRT_STATS` only at start-up, and has no public switch for later."""
    were_on = _nrt_python.memsys_stats_enabled()
    _nrt_python.memsys_enable_stats()
    yield rtsys.get_allocation_stats
    if not were_on:
        _nrt_python.memsys_disable_stats()


@pytest.mark.claim("Numba's own counter sees the same allocations", id="control")
@pytest.mark.parametrize(
    ("subject", "args"),
    [
        pytest.param(objects.local_tuple, (41,), id="tuple"),
        pytest.param(objects.local_jitclass, (41,), id="jitclass"),
        pytest.param(small_arrays.numpy_array, (5.0, 3), id="heap-array"),
        pytest.param(small_arrays.stack_array, (5.0, 3), id="stack-array"),
    ],
)
def test_allocation_counter(jitfold, numba_counters, subject, args):
    subject(*args)
    before = numba_counters().alloc
    subject(*args)
    counted = numba_counters().alloc - before
    jitfold(subject, *args).assert_allocations(exactly=counted)


@pytest.mark.claim("A plain stopwatch finds the same speed-up, within a factor of two", id="control")
def test_stopwatch(jitfold):
    """Calls are long enough to dwarf Python's overhead, and short enough for some to run undisturbed."""
    fast = (ladders.specialised_work, True, 100_000)
    slow = (ladders.shared_work, ladders.RUNGS, 100_000)
    measured = jitfold(*fast).speedup_over(jitfold(*slow)).estimate

    def seconds(function, *args):
        return timeit(lambda: function(*args), number=1)

    fast_times, slow_times = zip(*((seconds(*fast), seconds(*slow)) for _ in range(200)), strict=True)
    stopwatch = min(slow_times) / min(fast_times)
    jitfold.check("larger ratio over smaller", max(stopwatch / measured, measured / stopwatch), at_most=2)


@pytest.mark.claim("A function ties with itself on separate arrays", id="control")
@pytest.mark.parametrize("count", [1_024, 16_384, 65_536])
def test_against_itself(jitfold, count):
    one, other = (jitfold(sums.vector_sum, np.arange(count, dtype=np.int32)) for _ in range(2))
    one.assert_as_fast_as(other)
