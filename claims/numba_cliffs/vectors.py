"""Pairs in which the first spelling stays scalar or gathers its lanes, and the second uses SIMD."""

import numpy as np
from numba import njit


@njit
def paste_by_slice(tape: np.ndarray, clip: np.ndarray) -> None:
    tape[: len(clip)] = clip


@njit
def paste_by_sample(tape: np.ndarray, clip: np.ndarray) -> None:
    for s in range(len(clip)):
        tape[s] = clip[s]


@njit(inline="always")
def _moment(masses: np.ndarray, arms: np.ndarray) -> float:
    moment = 0.0
    for m in range(len(masses)):
        moment += masses[m] * arms[m]
    return moment


@njit
def moment_in_order(masses: np.ndarray, arms: np.ndarray) -> float:
    return _moment(masses, arms)


@njit(fastmath={"reassoc", "nsz"})
def moment_in_any_order(masses: np.ndarray, arms: np.ndarray) -> float:
    return _moment(masses, arms)


@njit(inline="always")
def _densities(masses: np.ndarray, volumes: np.ndarray, out: np.ndarray) -> None:
    for m in range(len(masses)):
        out[m] = masses[m] / volumes[m]


@njit
def densities_raising_on_zero(masses: np.ndarray, volumes: np.ndarray, out: np.ndarray) -> None:
    _densities(masses, volumes, out)


@njit(error_model="numpy")
def densities_infinite_on_zero(masses: np.ndarray, volumes: np.ndarray, out: np.ndarray) -> None:
    _densities(masses, volumes, out)


@njit(inline="always")
def _overlap(left: np.ndarray, right: np.ndarray) -> np.float32:
    overlap = np.float32(0)
    for i in range(len(left)):
        overlap += left[i] * right[i]
    return overlap


@njit("f4(f4[:], f4[:])", fastmath=True)
def overlap_of_any_stride(left: np.ndarray, right: np.ndarray) -> np.float32:
    return _overlap(left, right)


@njit("f4(f4[::1], f4[::1])", fastmath=True)
def overlap_of_contiguous(left: np.ndarray, right: np.ndarray) -> np.float32:
    return _overlap(left, right)


@njit
def gray_codes_by_enumerate(numbers: np.ndarray, out: np.ndarray) -> None:
    for i, number in enumerate(numbers):
        out[i] = number ^ (number >> 1)


@njit
def gray_codes_by_range(numbers: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(numbers)):
        out[i] = numbers[i] ^ (numbers[i] >> 1)


@njit
def window_by_offset(signal: np.ndarray, start: int, taper: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(taper)):
        out[t] = signal[start + t] * taper[t]


@njit
def window_by_view(signal: np.ndarray, start: int, taper: np.ndarray, out: np.ndarray) -> None:
    rest = signal[start:]
    for t in range(len(taper)):
        out[t] = rest[t] * taper[t]
