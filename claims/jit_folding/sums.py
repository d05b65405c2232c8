"""F7: one summing loop, with and without vector instructions, and behind a test for them."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

_ALWAYS_HAVE_VECTORS = ("x86_64", "aarch64", "arm64")


@intrinsic
def _has_vectors(typingctx: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.boolean, builder.module.triple.startswith(_ALWAYS_HAVE_VECTORS))

    return types.boolean(), codegen


@intrinsic
def _forbid_vectors(typingctx: Any) -> Any:
    """Keep the vectoriser out of the calling function. Every other optimisation still applies."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noimplicitfloat")
        builder.function.attributes.add("noinline")  # or the first attribute would spread to callers

    return types.void(), codegen


@njit(inline="always")
def _sum(values: np.ndarray) -> Any:
    """Stay in the element type, as .NET does. Numba would widen small integers to 64 bits."""
    total = values.dtype.type(0)
    for i in range(len(values)):
        total = values.dtype.type(total + values[i])
    return total


@njit(fastmath=True)
def vector_sum(values: np.ndarray) -> Any:
    return _sum(values)


@njit(fastmath=True)
def scalar_sum(values: np.ndarray) -> Any:
    _forbid_vectors()
    return _sum(values)


@njit(fastmath=True)
def guarded_sum(values: np.ndarray) -> Any:
    if _has_vectors():
        return _sum(values)
    return scalar_sum(values)
