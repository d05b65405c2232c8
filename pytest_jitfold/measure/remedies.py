"""The usual remedy for each kind of fault."""

import re

from pytest_jitfold.engine import names

WHOLE_EXPONENT = re.compile(r"\*\* *\(?-?\d\.0*(?!\d)")

ALLOCATION = "Write the array expression as a loop, return a tuple, or allocate once and pass the array in."
REFCOUNT = (
    "Numba could not pair up its reference counts. Pass helpers scalars instead of arrays or write them "
    "out, and do not rebind an array inside the loop."
)
COMPILED_CALL = 'LLVM did not inline this function. Try @njit(inline="always") or forceinline=True on it.'
LIBRARY_CALL = (
    "A library call works on one value at a time. Hoist it out of the loop, or use plain arithmetic."
)
POWER = "Write a whole exponent as an integer: x ** 3, not x ** 3.0."
GATHERS = (
    "Make the accesses contiguous: declare arrays as [::1], index with the range() variable itself, "
    "and slice beforehand instead of adding an offset that might be negative."
)
SKIPPED = "Pass arrays that do not overlap, and that are long enough to fill several vectors."
SECOND_EXIT = (
    'Take the break, raise or check out of the loop. A division checks for zero unless error_model="numpy", '
    "and boundscheck=True checks every index."
)
FLOAT_ORDER = 'If it sums floats, allow reordering with fastmath={"reassoc", "nsz"}.'
SCALAR = "Look for a value that one iteration passes to the next, a stride, or a slice to write as a loop."
LEAK = (
    "Numba does not release what is alive when a callee raises or a generator is left early. "
    "Check before allocating, and run generators to their end."
)


def for_call(callee: str, is_foreign: bool) -> str:
    if callee in names.REFCOUNTS:
        return REFCOUNT
    if names.ALLOCATOR.fullmatch(callee) or callee.startswith("NRT_"):
        return ALLOCATION
    if callee in ("pow", "powf"):
        return POWER
    return LIBRARY_CALL if is_foreign else COMPILED_CALL
