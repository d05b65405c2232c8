"""Calls that the source does not show, or shows far fewer of."""

import numpy as np
import pytest

from claims.numba_cliffs import calls
from claims.numba_cliffs.pairs import agreeing

COUNT = 2_000


@pytest.mark.claim("A small whole power is a few multiplications", id="float_exponent", breaks_in="no-opt")
def test_float_exponent(jitfold):
    kelvins = np.linspace(200, 6_000, COUNT)
    natural, rewritten = agreeing(
        jitfold, calls.radiance_float_exponent, calls.radiance_integer_exponent, kelvins, np.zeros(COUNT)
    )
    rewritten.assert_no_calls(in_loops=True)
    with jitfold.refuted("`** 4.0` has to round as the C library's `pow` does, so it calls it"):
        natural.assert_no_calls(in_loops=True)


@pytest.mark.claim(
    "A helper of a few lines is inlined into the loop that calls it",
    id="helper_too_big",
    breaks_in=("no-opt", "no-refprune"),
)
def test_helper_too_big(jitfold):
    terms, seeds = np.linspace(0.05, 0.25, 8), np.linspace(0, 1, COUNT)
    natural, rewritten = agreeing(
        jitfold, calls.orbits_left_to_llvm, calls.orbits_always_inlined, terms, seeds, np.zeros(COUNT)
    )
    rewritten.assert_no_calls(in_loops=True)
    with jitfold.refuted("LLVM first unrolls the helper, and then finds it too large to inline"):
        natural.assert_no_calls(in_loops=True)


@pytest.mark.claim("Broadcasting applies a function once to each input element", id="broadcast_fusion")
@pytest.mark.parametrize("side", [32, 64, 128])
def test_broadcast_fusion(jitfold, side):
    down, across = np.linspace(0, 9, side).reshape(side, 1), np.linspace(-2, 2, side).reshape(1, side)
    natural, rewritten = agreeing(
        jitfold, calls.ripples_in_one_expression, calls.ripples_by_axis, down, across
    )
    jitfold.check("calls to tanh, by axis", rewritten.executed.calls["tanh"], at_most=side, exact=True)
    with jitfold.refuted("the expression is fused into one loop over the cells of the output"):
        jitfold.check("calls to tanh, fused", natural.executed.calls["tanh"], at_most=side, exact=True)
    rewritten.assert_faster_than(natural, by=2)
