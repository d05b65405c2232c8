"""F8: a function to warm up, and a model of a runtime with two tiers."""

from collections.abc import Callable

from numba import njit


def collatz_steps(start: int) -> int:
    steps = 0
    while start != 1:
        start = 3 * start + 1 if start & 1 else start >> 1
        steps += 1
    return steps


def tiered(function: Callable[[int], int], hot_after: int) -> Callable[[int], int]:
    """Interpret the first calls, and compile the function once it has proved hot."""
    compiled = njit(function)
    calls = 0

    def run(argument: int) -> int:
        nonlocal calls
        calls += 1
        return function(argument) if calls <= hot_after else compiled(argument)

    return run
