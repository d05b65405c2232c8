import math

import numba
import numpy as np
import pytest

from pytest_jitfold import Call, CannotMeasure
from tests import kernels

EXACT = {
    "code": lambda call: call.assert_code_size(at_most=10**6),
    "allocations": lambda call: call.assert_no_allocations(),
    "leaks": lambda call: call.assert_no_leaks(),
    "calls": lambda call: call.assert_no_calls(),
}
RUNNING = {**EXACT, "timing": lambda call: call.assert_as_fast_as(call)}


@pytest.mark.parametrize("assertion", EXACT)
@pytest.mark.parametrize("fn", [lambda x: x, np.sum, np.negative], ids=["python", "numpy", "ufunc"])
def test_a_plain_function_has_no_machine_code(fn, assertion):
    with pytest.raises(CannotMeasure, match="not compiled by Numba.*@njit"):
        EXACT[assertion](Call(fn, 1))


@pytest.mark.parametrize("assertion", RUNNING)
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Call(numba.jit(forceobj=True)(lambda x: x), 1), "object mode"),
        (lambda: Call(kernels.plus_one, object()), "cannot be compiled"),
        (lambda: Call(kernels.plus_one, "text"), "cannot be compiled"),
        (lambda: Call(kernels.plus_one), "missing a required argument"),
        (lambda: Call(numba.njit("i8(i8)")(lambda x: x), "text"), "No signature matches"),
    ],
)
def test_what_does_not_compile_says_why(call, cause, assertion):
    with pytest.raises(CannotMeasure, match=cause):
        RUNNING[assertion](call())


@pytest.mark.parametrize("assertion", sorted(set(RUNNING) - {"code"}))
def test_a_subject_that_raises_never_passes(assertion):
    with pytest.raises(CannotMeasure, match="raised ValueError: negative"):
        RUNNING[assertion](Call(kernels.checked, -1))


@pytest.mark.parametrize("assertion", RUNNING)
def test_disabled_jit(monkeypatch, assertion):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(CannotMeasure, match="NUMBA_DISABLE_JIT"):
        RUNNING[assertion](Call(numba.njit(lambda x: x), 1))


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda c: c.assert_code_size(), "bound is missing"),
        (lambda c: c.assert_code_size(at_most=-1), "at least 0"),
        (lambda c: c.assert_code_size(at_most=math.inf), "finite"),
        (lambda c: c.assert_code_size(at_most="9"), "must be a number"),
        (lambda c: c.assert_code_size(at_least=9, at_most=8), "No value"),
        (lambda c: c.assert_allocations(at_least=0), "holds for everything"),
        (lambda c: c.assert_allocations(exactly=1, at_most=2), "cannot be combined"),
        (lambda c: c.assert_vectorized(at_least=0), "above 0"),
        (lambda c: c.assert_vectorized(at_least=50), "at most 1"),
        (lambda c: c.assert_no_calls(in_loops="inner"), "innermost"),
        (lambda c: c.assert_smaller_than(c, by=0), "at least 1"),
        (lambda c: c.assert_faster_than(c, by=math.nan), "finite"),
        (lambda c: c.assert_faster_than(c, by=0.5), "at least 1"),
        (lambda c: c.assert_faster_than(kernels.plus_one), "another call"),
        (lambda c: c.assert_faster_than(c, same_result=None), "same_result must be"),
        (lambda c: c.assert_as_fast_as(c, within=5), "below 1"),
        (lambda c: c.assert_tail_faster_than(c, quantile=99), "at most 0.9999"),
        (lambda c: c.using(confidence=99), "below 1"),
        (lambda c: c.using(budget=0), "above 0"),
        (lambda c: Call(2), "must be a function"),
        (lambda c: Call.fresh(kernels.plus_one, (1,)), "make_args must be a function"),
        (lambda c: Call.fresh(kernels.plus_one, lambda: 1).result, "must return a tuple"),
    ],
)
def test_misuse_raises(misuse, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        misuse(Call(kernels.plus_one, 1))
