"""Pairs in which the first spelling goes to the heap and the second does not."""

import numpy as np
from numba import njit, prange


@njit
def summits_by_index_array(heights: np.ndarray, triangles: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(triangles)):
        out[t] = heights[triangles[t]].max()


@njit
def summits_by_corner(heights: np.ndarray, triangles: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(triangles)):
        out[t] = max(heights[triangles[t, 0]], heights[triangles[t, 1]], heights[triangles[t, 2]])


@njit
def darken_by_expression(image: np.ndarray, glare: np.ndarray, gain: float) -> None:
    image -= gain * glare


@njit
def darken_by_pixel(image: np.ndarray, glare: np.ndarray, gain: float) -> None:
    for p in range(len(image)):
        image[p] -= gain * glare[p]


@njit
def bills_by_expression(orders: np.ndarray, prices: np.ndarray, out: np.ndarray) -> None:
    for customer in range(len(orders)):
        out[customer] = (orders[customer] * prices).sum()


@njit
def bills_by_item(orders: np.ndarray, prices: np.ndarray, out: np.ndarray) -> None:
    for customer in range(len(orders)):
        bill = 0.0
        for item in range(len(prices)):
            bill += orders[customer, item] * prices[item]
        out[customer] = bill


@njit
def _bounds_array(middle: float, error: float) -> np.ndarray:
    bounds = np.empty(2)
    bounds[0], bounds[1] = middle - error, middle + error
    return bounds


@njit
def _bounds_tuple(middle: float, error: float) -> tuple[float, float]:
    return middle - error, middle + error


@njit
def covering_by_array(middles: np.ndarray, error: float, truth: float) -> int:
    covering = 0
    for middle in middles:
        bounds = _bounds_array(middle, error)
        covering += bounds[0] <= truth <= bounds[1]
    return covering


@njit
def covering_by_tuple(middles: np.ndarray, error: float, truth: float) -> int:
    covering = 0
    for middle in middles:
        bounds = _bounds_tuple(middle, error)
        covering += bounds[0] <= truth <= bounds[1]
    return covering


@njit(inline="always")
def _spread(code: int, digits: np.ndarray) -> int:
    """Split a code into octal digits, and return how far apart the outer pairs are."""
    for place in range(len(digits)):
        digits[place] = (code >> 3 * place) & 7
    return abs(digits[0] - digits[-1]) + abs(digits[1] - digits[-2])


@njit
def _spread_with_own_scratch(code: int) -> int:
    return _spread(code, np.empty(6, np.int64))


@njit(parallel=True)
def spreads_with_scratch_in_helper(codes: np.ndarray, out: np.ndarray) -> None:
    for c in prange(len(codes)):
        out[c] = _spread_with_own_scratch(codes[c])


@njit(parallel=True)
def spreads_with_scratch_in_body(codes: np.ndarray, out: np.ndarray) -> None:
    for c in prange(len(codes)):
        digits = np.empty(6, np.int64)
        out[c] = _spread(codes[c], digits)
