"""Pairs in which the first spelling makes a call for every element, and the second does not."""

import numpy as np
from numba import njit


@njit
def radiance_float_exponent(kelvins: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(kelvins)):
        out[k] = 5.67e-8 * kelvins[k] ** 4.0


@njit
def radiance_integer_exponent(kelvins: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(kelvins)):
        out[k] = 5.67e-8 * kelvins[k] ** 4


def _orbit(terms: np.ndarray, x: float) -> float:
    """Follow a quadratic map of the plane for sixteen steps."""
    y = 1.0 - x
    for _ in range(16):
        x, y = (
            terms[0] + x * (terms[1] + terms[2] * x) + terms[3] * y,
            terms[4] + y * (terms[5] + terms[6] * y) + terms[7] * x,
        )
    return x - y


_orbit_left_to_llvm = njit(_orbit)
_orbit_always_inlined = njit(inline="always")(_orbit)


@njit
def orbits_left_to_llvm(terms: np.ndarray, seeds: np.ndarray, out: np.ndarray) -> None:
    for s in range(len(seeds)):
        out[s] = _orbit_left_to_llvm(terms, seeds[s])


@njit
def orbits_always_inlined(terms: np.ndarray, seeds: np.ndarray, out: np.ndarray) -> None:
    for s in range(len(seeds)):
        out[s] = _orbit_always_inlined(terms, seeds[s])


@njit
def ripples_in_one_expression(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return np.sin(down) + np.tanh(across)


@njit
def ripples_by_axis(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    swell = np.sin(down)
    shelf = np.tanh(across)
    return swell + shelf
