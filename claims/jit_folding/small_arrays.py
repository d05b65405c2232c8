"""F2: a four-element array that never leaves its function."""

from typing import Any

import numpy as np
from numba import carray, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

LENGTH = 4


@intrinsic
def _stack_slots(typingctx: Any, like: Any) -> Any:
    """Reserve `LENGTH` numbers in the caller's frame. A call inside a loop gets the same ones every time."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(like), size=LENGTH)

    return types.CPointer(like)(like), codegen


@njit(inline="always")
def _fill_and_pick(multiples: np.ndarray, x: float, pick: int) -> float:
    """The index is only known at run time, so the elements need a place in memory."""
    for i in range(LENGTH):
        multiples[i] = x * i
    return multiples[pick % LENGTH]


@njit
def numpy_array(x: float, pick: int) -> float:
    return _fill_and_pick(np.empty(LENGTH, type(x)), x, pick)


@njit
def stack_array(x: float, pick: int) -> float:
    return _fill_and_pick(carray(_stack_slots(x), LENGTH), x, pick)


@njit
def unused_array(x: float) -> float:
    np.empty(LENGTH)
    return x
