"""F2: a small array that never leaves its function can live on the stack."""

import numpy as np
import pytest

from claims.jit_folding import small_arrays

ARTICLE = "40 to 0 bytes allocated"
REASON = "np.empty always calls Numba's allocator, and LLVM may not remove that call"

element_types = pytest.mark.parametrize("element", [np.int32, np.int64, np.float64])


@pytest.mark.claim("A local array of four elements is not allocated", id="F2", article=ARTICLE)
@element_types
def test_local_array(jitfold, element):
    with jitfold.refuted(REASON):
        jitfold(small_arrays.numpy_array, element(5), 3).assert_no_allocations()


@pytest.mark.claim("A local array that is never used is not allocated", id="F2", article=ARTICLE)
def test_unused_array(jitfold):
    with jitfold.refuted(REASON):
        jitfold(small_arrays.unused_array, 5.0).assert_no_allocations()


@pytest.mark.claim("Model: an array over stack slots needs no heap", id="F2", article=ARTICLE)
@element_types
def test_stack_model(jitfold, element):
    on_stack = jitfold(small_arrays.stack_array, element(5), 3)
    on_stack.assert_same_result(jitfold(small_arrays.numpy_array, element(5), 3))
    on_stack.assert_no_allocations()


@pytest.mark.claim("Moving the array to the stack makes the code grow", id="F2", article="71 to 104 bytes")
def test_code_growth(jitfold):
    on_stack = jitfold(small_arrays.stack_array, 5.0, 3)
    on_heap = jitfold(small_arrays.numpy_array, 5.0, 3)
    with jitfold.refuted(
        "the heap version has to call the allocator, test for failure and release the array"
    ):
        on_heap.assert_smaller_than(on_stack)
