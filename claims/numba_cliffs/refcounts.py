"""Pairs in which the first spelling can count references on every iteration, and the second does not."""

import numpy as np
from numba import njit


@njit
def _note_low(lows: np.ndarray, hour: int, degrees: float) -> None:
    if np.isfinite(degrees) and (np.isnan(lows[hour]) or degrees < lows[hour]):
        lows[hour] = degrees


@njit
def _note_reading(lows: np.ndarray, frosts: np.ndarray, hour: int, degrees: float) -> None:
    if degrees < 0:
        frosts[hour] += 1
    _note_low(lows, hour, degrees)


@njit
def log_through_helpers(readings: np.ndarray, lows: np.ndarray, frosts: np.ndarray) -> None:
    for r in range(len(readings)):
        _note_reading(lows, frosts, r % 24, readings[r])


@njit
def log_in_one_loop(readings: np.ndarray, lows: np.ndarray, frosts: np.ndarray) -> None:
    for r in range(len(readings)):
        hour, degrees = r % 24, readings[r]
        if degrees < 0:
            frosts[hour] += 1
        if np.isfinite(degrees) and (np.isnan(lows[hour]) or degrees < lows[hour]):
            lows[hour] = degrees


@njit
def _hours(distance: float, speed: float) -> float:
    return distance / speed


@njit
def _fuel_for_leg(distances: np.ndarray, speeds: np.ndarray, leg: int) -> float:
    return _hours(distances[leg], speeds[leg]) + 0.01 * distances[leg] * speeds[leg]


@njit
def fuel_passing_arrays(distances: np.ndarray, speeds: np.ndarray) -> float:
    fuel = 0.0
    for leg in range(len(distances)):
        fuel += _fuel_for_leg(distances, speeds, leg)
    return fuel


@njit
def fuel_passing_numbers(distances: np.ndarray, speeds: np.ndarray) -> float:
    fuel = 0.0
    for leg in range(len(distances)):
        fuel += _hours(distances[leg], speeds[leg]) + 0.01 * distances[leg] * speeds[leg]
    return fuel


@njit
def _enlarged(starts: np.ndarray, size: int) -> np.ndarray:
    larger = np.empty(size, starts.dtype)
    for s in range(len(starts)):
        larger[s] = starts[s]
    return larger


@njit
def runs_growing_on_demand(symbols: np.ndarray, starts: np.ndarray) -> np.ndarray:
    found = 0
    for s in range(1, len(symbols)):
        if found == len(starts):
            starts = _enlarged(starts, 2 * found + 1)
        if symbols[s] != symbols[s - 1]:
            starts[found] = s
            found += 1
    return starts[:found]


@njit
def runs_growing_up_front(symbols: np.ndarray, starts: np.ndarray) -> np.ndarray:
    if len(starts) < len(symbols):
        starts = _enlarged(starts, len(symbols))
    found = 0
    for s in range(1, len(symbols)):
        if symbols[s] != symbols[s - 1]:
            starts[found] = s
            found += 1
    return starts[:found]
