"""Arrays that the source never asks for by name still come from the heap."""

import numba
import numpy as np
import pytest

from claims.numba_cliffs import allocations
from claims.numba_cliffs.pairs import agreeing

ROWS = 400


@pytest.mark.claim("Reducing over an index array needs no heap", id="fancy_index_gather")
def test_fancy_index_gather(jitfold):
    heights, triangles = np.sin(np.arange(101.0)), (np.arange(3 * ROWS) * 29 % 101).reshape(ROWS, 3)
    natural, rewritten = agreeing(
        jitfold,
        allocations.summits_by_index_array,
        allocations.summits_by_corner,
        heights,
        triangles,
        np.zeros(ROWS),
    )
    rewritten.assert_no_allocations()
    with jitfold.refuted("each indexing copies the chosen elements into a new array"):
        natural.assert_no_allocations()


@pytest.mark.claim("An in-place update needs no heap", id="inplace_update_temporary")
def test_inplace_update_temporary(jitfold):
    image, glare = np.linspace(1, 2, 4_096), np.linspace(0, 1, 4_096)
    natural, rewritten = agreeing(
        jitfold, allocations.darken_by_expression, allocations.darken_by_pixel, image, glare, 0.3
    )
    rewritten.assert_no_allocations()
    with jitfold.refuted("the right-hand side is built in full before it is subtracted"):
        natural.assert_no_allocations()


@pytest.mark.claim("Summing an array expression needs no heap", id="reduce_temporary")
def test_reduce_temporary(jitfold):
    orders, prices = (np.arange(6.0 * ROWS) % 5).reshape(ROWS, 6), np.linspace(1, 9, 6)
    natural, rewritten = agreeing(
        jitfold, allocations.bills_by_expression, allocations.bills_by_item, orders, prices, np.zeros(ROWS)
    )
    rewritten.assert_no_allocations()
    with jitfold.refuted("the products go into a new array, which is then summed"):
        natural.assert_no_allocations()


@pytest.mark.claim("A helper can return two numbers without the heap", id="tiny_array_return")
def test_tiny_array_return(jitfold):
    natural, rewritten = agreeing(
        jitfold,
        allocations.covering_by_array,
        allocations.covering_by_tuple,
        np.linspace(0, 1, ROWS),
        0.2,
        0.5,
    )
    rewritten.assert_no_allocations()
    with jitfold.refuted("an array is allocated however small it is, and only a tuple stays in registers"):
        natural.assert_no_allocations()


@pytest.fixture
def threads():
    """One thread, so that the counts are the same on every machine."""
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    yield numba.get_num_threads()
    numba.set_num_threads(before)


@pytest.mark.claim("`prange` allocates a scratch array once for each thread", id="prange_unhoisted_scratch")
def test_prange_unhoisted_scratch(jitfold, threads):
    natural, rewritten = agreeing(
        jitfold,
        allocations.spreads_with_scratch_in_helper,
        allocations.spreads_with_scratch_in_body,
        np.arange(ROWS) * 613,
        np.zeros(ROWS, np.int64),
    )
    rewritten.assert_allocations(at_most=threads)
    with jitfold.refuted(
        "allocations are hoisted from the loop's own body, but not from functions that it calls"
    ):
        natural.assert_allocations(at_most=threads)
