"""Reference counts are atomic, so a pair that survives in a short loop can cost more than the loop's work."""

import numpy as np
import pytest

from claims.numba_cliffs import refcounts
from claims.numba_cliffs.pairs import NUMBA, agreeing

COUNT = 2_400
PRUNING_REGRESSED = NUMBA >= (0, 66)


@pytest.mark.claim("Passing arrays to small branching helpers is free", id="branchy_helper")
def test_branchy_helper(jitfold):
    readings, lows, frosts = 9 * np.cos(np.arange(COUNT)), np.full(24, np.nan), np.zeros(24, np.int64)
    natural, rewritten = agreeing(
        jitfold, refcounts.log_through_helpers, refcounts.log_in_one_loop, readings, lows, frosts
    )
    rewritten.assert_no_refcounts(in_loops=True)
    with jitfold.refuted(
        "since Numba 0.66, counts around the helpers' branches stay", when=PRUNING_REGRESSED
    ):
        natural.assert_no_refcounts(in_loops=True)


@pytest.mark.claim("Passing arrays to a helper that might raise is free", id="raising_helper")
def test_raising_helper(jitfold):
    distances, speeds = np.linspace(5, 50, COUNT), np.linspace(30, 90, COUNT)
    natural, rewritten = agreeing(
        jitfold, refcounts.fuel_passing_arrays, refcounts.fuel_passing_numbers, distances, speeds
    )
    rewritten.assert_no_refcounts(in_loops=True)
    with jitfold.refuted(
        "since Numba 0.66, counts around a call that can raise stay", when=PRUNING_REGRESSED
    ):
        natural.assert_no_refcounts(in_loops=True)


@pytest.mark.claim("A branch that would grow a buffer is free while it is not taken", id="cold_growth_branch")
def test_cold_growth_branch(jitfold):
    symbols, starts = np.arange(COUNT) // 3, np.zeros(COUNT, np.int64)
    natural, rewritten = agreeing(
        jitfold, refcounts.runs_growing_on_demand, refcounts.runs_growing_up_front, symbols, starts
    )
    natural.assert_no_allocations()
    rewritten.assert_no_refcounts(in_loops=True)
    with jitfold.refuted("an array variable that the loop may rebind is counted on every iteration"):
        natural.assert_no_refcounts(in_loops=True)
