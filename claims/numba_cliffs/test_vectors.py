"""Loops that look made for SIMD and stay scalar."""

import numpy as np
import pytest

from claims.numba_cliffs import vectors
from claims.numba_cliffs.pairs import agreeing

COUNT = 8_192


@pytest.mark.claim(
    "Assigning to a slice copies with SIMD", id="slice_copy", breaks_in=("no-opt", "no-vectorize")
)
def test_slice_copy(jitfold):
    tape, clip = np.zeros(COUNT + 500, np.float32), np.linspace(-1, 1, COUNT, dtype=np.float32)
    natural, rewritten = agreeing(jitfold, vectors.paste_by_slice, vectors.paste_by_sample, tape, clip)
    rewritten.assert_vectorized()
    with jitfold.refuted("slice assignment runs a general loop that allows for broadcasting"):
        natural.assert_vectorized()


@pytest.mark.claim(
    "A sum of floats uses SIMD", id="strict_float_reduction", breaks_in=("no-opt", "no-vectorize")
)
def test_strict_float_reduction(jitfold):
    masses, arms = np.linspace(1, 3, COUNT), np.linspace(0, 2, COUNT)
    natural, rewritten = agreeing(jitfold, vectors.moment_in_order, vectors.moment_in_any_order, masses, arms)
    rewritten.assert_vectorized()
    with jitfold.refuted("adding in another order rounds differently, which only `fastmath` allows"):
        natural.assert_vectorized()


@pytest.mark.claim(
    "Dividing element by element uses SIMD", id="zero_division_check", breaks_in=("no-opt", "no-vectorize")
)
def test_zero_division_check(jitfold):
    masses, volumes = np.linspace(1, 3, COUNT), np.linspace(4, 2, COUNT)
    natural, rewritten = agreeing(
        jitfold,
        vectors.densities_raising_on_zero,
        vectors.densities_infinite_on_zero,
        masses,
        volumes,
        np.zeros(COUNT),
    )
    rewritten.assert_vectorized()
    with jitfold.refuted("raising ZeroDivisionError is a second way out of the loop"):
        natural.assert_vectorized()
