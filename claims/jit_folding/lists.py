"""F6: three ways to empty a typed list."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numba.typed import List


@njit
def filled(item: Any, count: int) -> List:
    items = List()
    for _ in range(count):
        items.append(item)
    return items


@njit
def clear_by_method(items: List) -> int:
    items.clear()
    return len(items)


@njit
def clear_by_slice(items: List) -> int:
    del items[:]
    return len(items)


@intrinsic
def _holds_references(typingctx: Any, item: Any) -> Any:
    """Whether any field of this type is reference counted, as a constant."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.boolean, context.data_model_manager[item].contains_nrt_meminfo())

    return types.boolean(item), codegen


@njit
def clear_by_model(slots: List, length: np.ndarray, blank: Any) -> None:
    """.NET's method: keep the storage, and blank the used slots only if they could keep something alive."""
    if _holds_references(blank):
        for slot in range(length[0]):
            slots[slot] = blank
    length[0] = 0
