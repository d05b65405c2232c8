"""Pairs of calls, each a function and its arguments. The first is the faster one, where they differ."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from pytest_jitfold import Call

Pair = tuple[tuple[Any, ...], tuple[Any, ...]]


@njit(cache=True)
def serial_sum(data: Any) -> float:
    result = 0.0
    for value in data:
        result += value
    return result


serial_sum_again = njit(serial_sum.py_func)


@njit(cache=True)
def horner(x: float, terms: int) -> float:
    result = 0.0
    for _ in range(terms):
        result = result * x + 1
    return result


@njit(cache=True)
def by_division(x: float, terms: int) -> float:
    result = 0.0
    for _ in range(terms):
        result = result / x + 1
    return result


@njit(cache=True)
def along_rows(table: Any) -> int:
    result = 0
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            result += table[row, column]
    return result


@njit(cache=True)
def along_columns(table: Any) -> int:
    result = 0
    for column in range(table.shape[1]):
        for row in range(table.shape[0]):
            result += table[row, column]
    return result


@njit(cache=True)
def one_temporary(data: Any) -> float:
    return (data * data + data).sum()


@njit(cache=True)
def two_temporaries(data: Any) -> float:
    squares = data * data
    return squares.sum() + data.copy().sum()


@njit(cache=True)
def by_prefix(text: str) -> bool:
    return text.startswith("application/")


@njit(cache=True)
def by_slice(text: str) -> bool:
    return text[:12] == "application/"


@njit(cache=True)
def mixed(x: int, rounds: int) -> int:
    for _ in range(rounds):
        x = (x ^ (x >> 7)) * 0x2545F491
    return x


def _table() -> Any:
    return np.ones((1_000, 2_000), np.int64)


PAIRS: dict[str, Callable[[], Pair]] = {
    "2x apart": lambda: ((serial_sum, np.ones(2_000)), (serial_sum_again, np.ones(4_000))),
    "identical": lambda: ((serial_sum, np.ones(8_000)), (serial_sum_again, np.ones(8_000))),
    "5% apart": lambda: ((serial_sum, np.ones(8_000)), (serial_sum_again, np.ones(8_400))),
    "compute-bound": lambda: ((horner, 0.5, 1_000), (by_division, 2.0, 1_000)),
    "memory-bound": lambda: ((along_rows, _table()), (along_columns, _table())),
    "allocating": lambda: ((one_temporary, np.ones(32)), (two_temporaries, np.ones(32))),
    "string": lambda: ((by_prefix, "application/json"), (by_slice, "application/json")),
    "short": lambda: ((mixed, 1, 8), (mixed, 1, 32)),
}


def calls(name: str) -> list[Call]:
    """The subjects are compiled, and nothing of ours is."""
    pair = PAIRS[name]()
    for fn, *args in pair:
        fn(*args)
    return [Call(*side) for side in pair]
