"""F5: twelve tests of a value's type, compiled once for each type or once for all of them."""

from collections.abc import Callable
from typing import Any

from numba import njit, types

from claims.intrinsics import opaque

RUNGS = 12
UNKNOWN = -1


@njit(forceinline=True)
def specialised_ladder(value: Any) -> int:
    """The width of a number in bits."""
    if isinstance(value, types.int8):
        return 8
    if isinstance(value, types.int16):
        return 16
    if isinstance(value, types.int32):
        return 32
    if isinstance(value, types.int64):
        return 64
    if isinstance(value, types.uint8):
        return 8
    if isinstance(value, types.uint16):
        return 16
    if isinstance(value, types.uint32):
        return 32
    if isinstance(value, types.uint64):
        return 64
    if isinstance(value, types.float32):
        return 32
    if isinstance(value, types.float64):
        return 64
    if isinstance(value, types.complex64):
        return 64
    if isinstance(value, types.complex128):
        return 128
    return UNKNOWN


def _tag_ladder(read: Callable[[int], int]) -> Callable[[int], int]:
    @njit(forceinline=True)
    def tag_ladder(tag: int) -> int:
        """The same widths, from the position of the type in the ladder above."""
        if read(tag) == 0:
            return 8
        if read(tag) == 1:
            return 16
        if read(tag) == 2:
            return 32
        if read(tag) == 3:
            return 64
        if read(tag) == 4:
            return 8
        if read(tag) == 5:
            return 16
        if read(tag) == 6:
            return 32
        if read(tag) == 7:
            return 64
        if read(tag) == 8:
            return 32
        if read(tag) == 9:
            return 64
        if read(tag) == 10:
            return 64
        if read(tag) == 11:
            return 128
        return UNKNOWN

    return tag_ladder


@njit(inline="always")
def _as_is(tag: int) -> int:
    return tag


# Shared code in .NET compares type handles, which are addresses and cannot index a table. Numba has no
# shared code, so tags stand in for handles, and `opaque` keeps LLVM from using their being consecutive.
shared_ladder = _tag_ladder(opaque)
plain_tag_ladder = _tag_ladder(_as_is)


def answer_only(width: int) -> Callable[[Any], int]:
    @njit
    def answer(value: Any) -> int:
        return width

    return answer


@njit(inline="always")
def _total_width(ladder: Callable[[Any], int], subject: Any, units: int) -> int:
    total = 0
    for _ in range(units):
        total += opaque(ladder(subject))  # or the loop would become one multiplication
    return total


@njit
def specialised_work(value: Any, units: int) -> int:
    return _total_width(specialised_ladder, value, units)


@njit
def shared_work(tag: int, units: int) -> int:
    return _total_width(shared_ladder, tag, units)
