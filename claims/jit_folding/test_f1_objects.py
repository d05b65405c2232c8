"""F1: an object that never leaves its function needs no heap."""

import pytest

from claims.jit_folding import objects

ARTICLE = "24 to 0 bytes allocated, 50 to 13 bytes of code"


@pytest.mark.claim("A local tuple leaves no trace", id="F1", article=ARTICLE)
@pytest.mark.parametrize("subject", [objects.local_tuple, objects.local_namedtuple])
def test_local_value(jitfold, subject):
    boxed, bare = jitfold(subject, 41), jitfold(objects.no_box, 41)
    boxed.assert_same_result(bare)
    boxed.assert_no_allocations()
    boxed.assert_same_code(bare)


@pytest.mark.claim("A local class instance is not allocated", id="F1", article=ARTICLE)
@pytest.mark.parametrize("subject", [objects.local_jitclass, objects.local_structref])
def test_local_instance(jitfold, subject):
    boxed = jitfold(subject, 41)
    boxed.assert_same_result(jitfold(objects.no_box, 41))
    with jitfold.refuted("Numba has no escape analysis, and LLVM does not know Numba's allocator"):
        boxed.assert_no_allocations()


@pytest.mark.claim("An instance that escapes is allocated", id="F1", article="24 bytes allocated")
def test_escaping_instance(jitfold):
    jitfold(objects.escaping_jitclass, 41).assert_allocations(exactly=1)


@pytest.mark.claim(
    "Model: a box from malloc is removed unless it escapes",
    id="F1",
    article=ARTICLE,
    breaks_in=("no-opt", "no-refprune"),
)
def test_malloc_model(jitfold):
    local, escaping = jitfold(objects.local_malloc, 41), jitfold(objects.escaping_malloc, 41)
    local.assert_same_result(escaping)
    escaping.assert_allocations(exactly=1)
    local.assert_no_allocations()
    local.assert_same_code(jitfold(objects.no_box, 41))
    local.assert_smaller_than(escaping)
