import inspect
import math

import numpy as np
import pytest
from numba import njit

from pytest_jitfold import Call, CannotMeasure, ClaimFailed
from tests import kernels
from tests.kernels import floats


def failure(assertion, **kwargs):
    with pytest.raises(ClaimFailed) as caught:
        assertion(**kwargs)
    return str(caught.value)


def place(fn, text):
    lines, first = inspect.getsourcelines(fn.py_func)
    return first + next(index for index, line in enumerate(lines) if text in line)


@njit
def divide(top, bottom, out):
    for i in range(out.size):
        out[i] = top[i] / bottom[i]


@njit
def strict_sum(data):
    result = 0.0
    for i in range(data.size):
        result += abs(data[i])
    return result


@njit
def pick(table, index, out):
    for i in range(out.size):
        out[i] = table[index[i]] * 2 + 1


@njit
def two_loops(data, out):
    for i in range(data.size):
        out[i] = data[i] * 2
    for i in range(data.size):
        out[i] = math.cos(out[i])


@njit
def outer_call(grid):
    for r in range(grid.shape[0]):
        scale = math.cos(grid[r, 0])
        for c in range(grid.shape[1]):
            grid[r, c] *= scale


@njit
def swaps(first, second, steps):
    result = 0.0
    for i in range(steps):
        if first[i & 7] > 1.5:
            first = second
        elif i % 3:
            second = first[1:] if first.size > 99 else first
        result += first[0]
    return result


@njit
def identity(data):
    return data


def test_a_simd_loop_is_vectorized():
    Call(kernels.add_one, floats(), floats()).assert_vectorized(at_least=0.8)


def test_a_vector_loop_that_overlap_skips_is_not():
    data = floats(4097)
    message = failure(Call(kernels.add_one, data[:-1], data[1:]).assert_vectorized)
    assert "vector loop was skipped" in message
    assert f"kernels.py:{place(kernels.add_one, 'out[i]')} " in message


@pytest.mark.parametrize(
    ("fn", "args", "line", "cause"),
    [
        (divide, (floats(), floats(), floats()), "top[i] / bottom[i]", 'error_model="numpy"'),
        (strict_sum, (floats(),), "result += abs", "fastmath"),
        (kernels.sines, (floats(), floats()), "math.sin", "the loop calls sin"),
    ],
)
def test_a_scalar_loop_is_named_with_its_cause(fn, args, line, cause):
    message = failure(Call(fn, *args).assert_vectorized)
    assert f".py:{place(fn, line)} " in message
    assert line in message
    assert cause in message


def test_gathers_count_only_when_allowed():
    call = Call(
        pick, floats().astype(np.float32), np.arange(4096, dtype=np.uint32), floats().astype(np.float32)
    )
    message = failure(call.assert_vectorized)
    if "gathers" in message:  # whether this loop is left scalar instead depends on the CPU
        call.assert_vectorized(allow_gathers=True)


def test_line_narrows_to_one_loop():
    call = Call(two_loops, floats(), floats())
    failure(call.assert_vectorized)
    call.assert_vectorized(line=place(two_loops, "* 2"))
    call.assert_vectorized(line=place(two_loops, "for i"))
    call.assert_vectorized(line="data[i] * 2")
    assert "cos" in failure(call.assert_vectorized, line=place(two_loops, "cos"))
    with pytest.raises(CannotMeasure, match="No loop .* ran at line=1\\."):
        call.assert_vectorized(line=1)


def test_packed_compares_in_a_scalar_loop_are_no_vectors():
    search = njit(lambda table, values: np.searchsorted(table, values))
    call = Call(search, floats(), floats()[::-1].copy())
    failure(lambda: call.assert_vectorized(at_least=0.1, allow_gathers=True))


def test_integer_extremes_are_vectorized():
    clipped = njit(lambda data, low, high: np.minimum(np.maximum(np.abs(data), low), high))
    Call(clipped, np.arange(1 << 16, dtype=np.int32), np.int32(5), np.int32(99)).assert_vectorized()


def test_code_without_a_loop_is_not_vectorized():
    assert "No loop ran" in failure(Call(kernels.plus_one, 1).assert_vectorized)


def test_calls_by_scope():
    Call(kernels.total, np.arange(9)).assert_no_calls()
    outer = Call(outer_call, np.ones((7, 300)))
    outer.assert_no_calls(in_loops="innermost")
    assert " x  scale = math.cos(grid[r, 0])  [cos]" in failure(outer.assert_no_calls, in_loops=True)
    failure(Call(kernels.sines, floats(), floats()).assert_no_calls, in_loops="innermost")
    once = Call(njit(lambda x: math.sin(x)), 1.0)
    once.assert_no_calls(in_loops=True)
    failure(once.assert_no_calls)


def test_an_error_path_that_did_not_run_does_not_count():
    @njit
    def guarded(x):
        if x < 0:
            raise ValueError("negative: " + str(x))
        return x

    Call(guarded, 1).assert_no_calls()
    Call(guarded, 1).assert_no_allocations()


def test_refcounts_by_scope():
    Call(kernels.total, np.arange(9)).assert_no_refcounts()
    Call(identity, floats()).assert_no_refcounts(in_loops=True)
    failure(Call(identity, floats()).assert_no_refcounts)
    assert "NRT_" in failure(Call(swaps, floats(), floats(), 100).assert_no_refcounts, in_loops=True)


def test_lines_reach_into_a_helper():
    @njit
    def outer(points, out):
        kernels.row_norms(points, out)

    message = failure(Call(outer, np.ones((500, 8)), np.zeros(500)).assert_no_allocations)
    assert "outer(float64[:, ::1], float64[::1]) made 500 allocations" in message
    assert f"kernels.py:{place(kernels.row_norms, '** 2')}  500 x  out[r] = (points[r] ** 2).sum()" in message


def test_getting_lines_leaves_the_function_as_it_was():
    fn = njit(divide.py_func)
    call = Call(fn, floats(), floats(), floats())
    before = (call.code.size, fn.inspect_llvm(fn.signatures[0]))
    failure(call.assert_vectorized)
    assert (Call(fn, floats(), floats(), floats()).code.size, fn.inspect_llvm(fn.signatures[0])) == before
