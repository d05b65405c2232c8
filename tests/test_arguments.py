import array
import gc
import tracemalloc
from collections import deque
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit, typed

from pytest_jitfold import Call, CannotMeasure
from pytest_jitfold.measure.agreement import difference, snapshot
from pytest_jitfold.measure.arguments import Arguments
from pytest_jitfold.measure.restoring import read_and_changed
from tests import kernels

views = st.builds(
    slice, st.none() | st.integers(-9, 9), st.none() | st.integers(-9, 9), st.sampled_from([1, 2, -1, -3])
)


@settings(derandomize=True, database=None, max_examples=100)
@given(views, views, views, st.booleans())
def test_copies_keep_content_strides_flags_and_overlap(rows, columns, other, writeable):
    base = np.arange(90.0).reshape(9, 10).copy()
    first, second = base[rows, columns].T, base[other]
    first.flags.writeable = writeable
    a, (b,) = Arguments((first, (second,)), {}).copy().copy().args
    for made, original in ((a, first), (b, second)):
        assert np.array_equal(made, original)
        assert not np.shares_memory(made, base)
        assert (made.strides, made.flags.writeable) == (original.strides, original.flags.writeable)
    assert np.shares_memory(a, b) == np.shares_memory(first, second)
    if first.size:
        assert a.ctypes.data % 64 == (first.ctypes.data - base.ctypes.data) % 64


def test_each_position_has_its_own_fixed_place_in_the_page():
    def offsets():
        return [
            each.ctypes.data % 4096
            for each in Arguments(tuple(np.zeros(n) for n in (5, 900, 7)), {}).copy().args
        ]

    assert offsets() == offsets() == [0, 1600, 3200]


def test_a_call_keeps_the_values_that_it_was_given():
    data = np.ones(4, np.int64)
    call = Call(kernels.total, data)
    data[:] = 0
    assert call.result == 4


@pytest.mark.parametrize("fresh", [False, True])
def test_copies_are_freed_with_the_call_and_need_no_collection(fresh):
    data = np.ones(1 << 19)

    def measure():
        args = (data, np.zeros_like(data))
        call = Call.fresh(kernels.add_one, lambda: args) if fresh else Call(kernels.add_one, *args)
        call.assert_no_allocations()
        assert call.code.listing() == call.executed.listing()
        call.using(budget=0.02).speedup_over(call)

    measure()
    gc.disable()
    tracemalloc.start()
    try:
        measure()
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < data.nbytes < peak


@njit
def raise_first(data):
    data[0] += 1
    return data[0]


@pytest.mark.parametrize(
    ("fn", "data"), [(raise_first, array.array("d", [1])), (raise_first.py_func, deque([1]))]
)
def test_other_sequences_are_copied_and_restored(fn, data):
    def from_one(data):
        assert fn(data) == 2

    call = Call(from_one, data).using(budget=0.02)
    call.speedup_over(call)
    assert Call(fn, data).result == 2
    assert data[0] == 1


@dataclass(slots=True)
class State:
    data: np.ndarray


@pytest.mark.parametrize(
    ("fn", "make"),
    [
        (raise_first, lambda: memoryview(bytearray(8))),
        (lambda state: raise_first(state.data), lambda: State(np.zeros(2))),
        (lambda state: raise_first(state.data), lambda: SimpleNamespace(data=np.zeros(2))),
    ],
)
def test_a_change_to_what_cannot_be_copied_points_to_fresh(fn, make):
    with pytest.raises(CannotMeasure, match="fresh"):
        Call(fn, make()).speedup_over(Call(fn, make()))
    Call.fresh(fn, lambda: (make(),)).assert_same_result(Call.fresh(fn, lambda: (make(),)))


class Sorter:
    def __init__(self, data):
        self.data = data

    def run(self):
        self.data.sort()


@pytest.mark.parametrize(
    ("bind", "name"),
    [
        (lambda data: lambda: data.sort(), "data"),
        (lambda data: lambda kept=data: kept.sort(), "kept"),
        (lambda data: partial(kernels.insertion_sort, data), "bound argument 1"),
        (lambda data: data.sort, "self"),
        (lambda data: Sorter(data).run, "self.data"),
        (lambda data: partial(raise_first, data=typed.List(data)), "data"),
    ],
)
def test_a_change_to_what_a_python_function_captured_is_refused(bind, name):
    call = Call(bind(np.array([3, 2, 1])))
    for _ in range(2):
        with pytest.raises(CannotMeasure, match=f"changes {name}, .* Pass it as an argument"):
            call.speedup_over(call)
    meant = Call(bind(np.array([3, 2, 1]))).using(restore=False, budget=0.02)
    assert meant.speedup_over(meant).estimate > 0


def test_fresh_arguments_that_are_not_fresh_are_refused():
    data = typed.List([1, 2])
    assert Call.fresh(njit(lambda data: data[0]), lambda: (data,)).result == 1
    with pytest.raises(CannotMeasure, match="changes argument 1, .* same object each time"):
        Call.fresh(raise_first, lambda: (data,)).assert_no_allocations()


def test_results_that_cannot_be_compared_say_so():
    with pytest.raises(CannotMeasure, match="list cannot be compared with a ndarray .* same_result="):
        Call(lambda: [np.ones(1), np.ones(2)]).assert_same_result(Call(np.ones, 2))


def fill(data):
    data[1:-1] = 0.5


def clip(data):
    for i in range(data.size):
        data[i] = min(data[i], 0.5)


def drain(data):
    total = data.sum()
    data[:] = 0
    return total


def through_libm(data):
    for i in range(data.size):
        data[i] = np.tan(data[i]) * 0 + 1


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("fn", [fill, clip, drain, through_libm])
def test_only_an_array_that_is_never_read_goes_unrestored(fn, copy):
    call = Call(njit(fn), np.arange(64) / 64).using(copy=copy)
    assert read_and_changed(call._probe) == ([] if fn is fill else [0])


def test_without_copies_the_callers_memory_is_used_and_put_back(tmp_path):
    out = np.memmap(tmp_path / "out", np.float64, "w+", shape=8)
    assert Call(lambda given: given.ctypes.data, out).using(copy=False).result == out.ctypes.data
    assert Call(kernels.add_one, np.ones(8), out).using(copy=False).executed.instructions
    assert not out.any()


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        (np.nan, np.nan, True),
        (np.inf, np.inf, True),
        (np.inf, 1e308, False),
        (np.nan, 1.0, False),
        (1.0, 1 + 1e-7, True),
        (1.0, 1 + 1e-5, False),
        (1e-20, 2e-20, False),
        (np.float32(1), np.float32(1.005), True),
        (np.float32(1), np.float32(1.05), False),
        (10**15, 10**15 + 1, False),
        (np.array([1e12, 1, 1]), np.array([1e12, 1, 2]), False),
        (np.zeros(3), np.zeros((3, 1)), False),
        (np.zeros(3), 0.0, False),
        ((1, "a", {2: np.nan}), (1, "a", {2: np.nan}), True),
        ((1, "a"), (1, "b"), False),
        (None, 0, False),
        (np.zeros(2, "i4,f8"), np.ones(2, "i4,f8"), False),
        (np.ma.array([1, 2], mask=[0, 1]), np.array([1, 2]), False),
        (np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 3], mask=[0, 1]), True),
        (np.ma.array([1, 2]), np.array([1, 2]), True),
        (np.array([np.ones(1), np.ones(2)], object), [np.ones(1), np.ones(2)], True),
        (np.array([np.ones(1), np.ones(2)], object), [np.ones(1), np.zeros(2)], False),
    ],
)
def test_agreement(first, second, agree):
    assert (difference(snapshot(first), snapshot(second), "result") is None) == agree


def test_a_difference_deep_in_a_large_array_is_found():
    first = np.ones((300, 1000)).T
    second = first * (1 + 1e-9)
    assert difference(first, second, "result") is None
    second[999, 298] = 2
    assert difference(first, second, "result") == "result[999, 298] is 1.0 against 2.0"


def test_arrays_lie_in_the_order_of_their_positions():
    distance = njit(lambda a, b: np.int64(b.ctypes.data) - np.int64(a.ctypes.data))
    first, second = np.ones(100), np.ones(100)
    assert Call(distance, first, second).result == Call(distance, second, first).result > 0
