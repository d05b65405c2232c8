"""Pairs in which the first spelling leaves early and forgets an array, and the second does not."""

from collections.abc import Iterator

import numpy as np
from numba import njit


@njit
def _steps(levels: np.ndarray) -> Iterator[float]:
    steps = levels[1:] - levels[:-1]
    for step in steps:  # noqa: UP028 (Numba has no `yield from`)
        yield step


@njit
def first_drop_by_generator(levels: np.ndarray) -> float:
    for step in _steps(levels):
        if step < 0:
            return step
    return 0.0


@njit
def first_drop_by_array(levels: np.ndarray) -> float:
    for step in levels[1:] - levels[:-1]:
        if step < 0:
            return step
    return 0.0


@njit
def _check_solvent(balance: float) -> None:
    if balance < 0:
        raise ValueError("overdrawn")


@njit
def charge_then_check(balances: np.ndarray, fee: float) -> np.ndarray:
    charged = balances - fee
    _check_solvent(charged[0])
    return charged


@njit
def check_then_charge(balances: np.ndarray, fee: float) -> np.ndarray:
    if balances[0] - fee < 0:
        raise ValueError("overdrawn")
    return balances - fee
