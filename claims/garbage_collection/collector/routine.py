"""How the collector's functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit, types

Function = TypeVar("Function", bound=Callable[..., Any])


def routine(function: Function) -> Function:
    """Compile on first use, once, without the GIL and without Numba's own reference counts."""
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    resolve = dispatcher.get_call_template
    # Numba would compile the callee again for every constant that a caller passes.
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(types.unliteral, args)), kws)
    return dispatcher
