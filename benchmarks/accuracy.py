"""Our ratio and that of a long compiled loop, which shares no code with us, by turns. Goal: within 5%."""

import ctypes
from statistics import median
from typing import Any

import numpy as np
from numba import cfunc, njit

from benchmarks import harness, pairs, peers
from pytest_jitfold import Call

PERIOD, ROUNDS = 1_000, 21


@njit
def spiky(state: Any) -> None:
    """Cheaper than `steady` on all calls but one in PERIOD, and dearer in total."""
    state[0] += 1
    state[1] = pairs.mixed(state[1], 50 if state[0] % PERIOD else 350 * PERIOD)


@njit
def steady(state: Any) -> None:
    state[0] += 1
    state[1] = pairs.mixed(state[1], 200)


@njit
def repeat_opaque(fn: Any, x: int, rounds: int, times: int) -> None:
    for _ in range(times):
        fn(x, rounds)


@njit
def repeat(fn: Any, state: Any, times: int) -> None:
    for _ in range(times):
        fn(state)


def _row(case: str, loops: list[tuple[Any, ...]], ours: list[Call], peer: str = "") -> dict[str, object]:
    def one_round() -> tuple[float, float, float]:
        fast, slow = (harness.seconds(*loop) / loop[-1] for loop in loops)
        return fast, slow, ours[0].speedup_over(ours[1], same_result=False).estimate

    one_round()  # compiles
    fast, slow, estimates = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    truth = median(b / a for a, b in zip(fast, slow, strict=True))
    return {
        "Subjects": case,
        "A call": " and ".join(f"{median(side) * 1e9:.0f} ns" for side in (fast, slow)),
        "Long loop": f"{truth:.2f}x",
        "Ours": f"{median(estimates):.2f}x",
        f"Worst error of {ROUNDS}": f"{max((each / truth - 1 for each in estimates), key=abs):+.1%}",
        "pytest-benchmark's median": peer and f"{peers.pytest_benchmark(peer)[1][0]['median']:.2f}x",
    }


def rows() -> harness.Rows:
    callback = cfunc("int64(int64, int64)")(pairs.mixed.py_func)
    pointer = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)(callback.address)
    loops: list[tuple[Any, ...]] = [
        (repeat_opaque, pointer, *s[1:], 10_000_000) for s in pairs.PAIRS["short"]()
    ]
    yield _row("under 50 ns", loops, pairs.calls("short"), "short")
    loops = [(repeat, fn, np.ones(2, np.int64), 300 * PERIOD) for fn in (steady, spiky)]
    calls = [Call(fn, np.ones(2, np.int64)).using(restore=False) for fn in (steady, spiky)]
    yield _row(f"a large cost on 1 call in {PERIOD:,}", loops, calls)
