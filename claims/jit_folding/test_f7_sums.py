"""F7: asking for hardware vectors is free, and using them pays."""

import numpy as np
import pytest

from claims.jit_folding import sums
from claims.platforms import AARCH64

element_types = pytest.mark.parametrize("element", [np.int16, np.int32, np.float32])
sizes = pytest.mark.parametrize("count", [1_024, 16_384, 65_536])
# SSE2 holds four of the wider elements, and needs a load for each addition.
NEEDS_AVX = [] if AARCH64 else pytest.mark.claim(breaks_in=("no-opt", "no-vectorize", "generic-cpu"))


def both_calls(jitfold, element, count=16_384):
    values = (np.arange(count) % 7 - 3).astype(element)
    return jitfold(sums.vector_sum, values), jitfold(sums.scalar_sum, values)


@pytest.mark.claim("A test for hardware vectors leaves no code", id="F7", breaks_in="no-opt")
@element_types
def test_guard(jitfold, element):
    values = np.arange(100, dtype=element)
    guarded, unguarded = jitfold(sums.guarded_sum, values), jitfold(sums.vector_sum, values)
    guarded.assert_same_result(unguarded)
    guarded.assert_same_code(unguarded)


@pytest.mark.claim(
    "The vector sum is more code, of which less runs",
    id="F7",
    article="143–175 against 34 bytes",
    breaks_in=("no-opt", "no-vectorize"),
)
@pytest.mark.parametrize(
    "element", [np.int16, *(pytest.param(kind, marks=NEEDS_AVX) for kind in (np.int32, np.float32))]
)
def test_executed(jitfold, element):
    vector, scalar = both_calls(jitfold, element)
    vector.assert_vectorized()
    jitfold.check("vector share of the scalar sum", scalar.executed.vector_share, exactly=0, exact=True)
    fewer = scalar.executed.instructions / vector.executed.instructions
    jitfold.check("scalar over vector instructions", fewer, at_least=2, exact=True)
    scalar.assert_smaller_than(vector)


@pytest.mark.claim(
    "The vector sum is faster", id="F7", article="4.3–5.1x for 16,384", breaks_in=("no-opt", "no-vectorize")
)
@element_types
@sizes
def test_speed(jitfold, element, count):
    """The narrowest vectors hold four of these elements, and half of that gain is asked of every CPU."""
    vector, scalar = both_calls(jitfold, element, count)
    vector.assert_vectorized(line="total + values[i]")
    vector.assert_faster_than(scalar, by=2)
    with jitfold.observed("the article's figure needs vectors of eight lanes or more"):
        vector.assert_faster_than(scalar, by=4.3)
