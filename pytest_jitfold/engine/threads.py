"""Run parallel code on one thread, so that exact figures do not depend on the machine."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba

from pytest_jitfold.engine import loaded, names

_LAUNCH = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7, ctypes.c_int)


@contextmanager
def one_thread() -> Iterator[None]:
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        yield
    finally:
        numba.set_num_threads(before)


def launcher(translate: Callable[[int], int]) -> Any:
    """A stand-in for the thread pool's entry point, which runs `translate(body)` on one thread."""
    launch = _LAUNCH(loaded.address_of(names.PARALLEL_LAUNCH))
    return _LAUNCH(lambda body, *rest: launch(translate(body), *rest[:-1], 1))
