"""Loops that cannot be shown to read neighbouring elements.

LLVM leaves them scalar or fetches each lane on its own. The second looks like SIMD in a listing, and is no
faster for it.
"""

import numpy as np
import pytest

from claims.numba_cliffs import vectors
from claims.numba_cliffs.pairs import agreeing

pytestmark = pytest.mark.parametrize("count", [1_024, 4_096, 16_384])


def assert_cliff(jitfold, natural, rewritten, reason):
    rewritten.assert_vectorized()
    with jitfold.refuted(reason):
        natural.assert_vectorized()
    rewritten.assert_faster_than(natural, by=1.5)


@pytest.mark.claim(
    "Contiguous arrays get SIMD under any signature",
    id="any_layout_signature",
    breaks_in=("no-opt", "no-vectorize"),
)
def test_any_layout_signature(jitfold, count):
    left, right = np.arange(count, dtype=np.float32) % 5, np.arange(count, dtype=np.float32) % 7
    natural, rewritten = agreeing(
        jitfold, vectors.overlap_of_any_stride, vectors.overlap_of_contiguous, left, right
    )
    assert_cliff(jitfold, natural, rewritten, "`f4[:]` compiles for any stride, whatever is passed later")


@pytest.mark.claim(
    "A loop over `enumerate` gets SIMD",
    id="enumerate_index",
    breaks_in=("no-opt", "no-vectorize"),
    skip_in="boundscheck",
)
def test_enumerate_index(jitfold, count):
    numbers = np.arange(count, dtype=np.int32)
    natural, rewritten = agreeing(
        jitfold, vectors.gray_codes_by_enumerate, vectors.gray_codes_by_range, numbers, np.zeros_like(numbers)
    )
    assert_cliff(
        jitfold, natural, rewritten, "the array's iterator steps by a stride that is read at run time"
    )


@pytest.mark.claim(
    "A loop that adds an offset to its index gets SIMD",
    id="wraparound_offset",
    breaks_in=("no-opt", "no-vectorize"),
    skip_in="boundscheck",
)
def test_wraparound_offset(jitfold, count):
    signal, taper = np.sin(np.arange(count + 64, dtype=np.float32)), np.hanning(count).astype(np.float32)
    natural, rewritten = agreeing(
        jitfold, vectors.window_by_offset, vectors.window_by_view, signal, 32, taper, np.zeros_like(taper)
    )
    assert_cliff(
        jitfold, natural, rewritten, "the sum might be negative, so each index is tested for wrap-around"
    )
