"""Seconds for each assertion on a new Call of a compiled subject, whether it holds or explains a failure."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit

from benchmarks import harness
from pytest_jitfold import Call

ASSERTIONS: dict[str, Callable[[Call, Call], object]] = {
    "result": lambda a, b: a.result,
    "assert_code_size": lambda a, b: a.assert_code_size(at_most=10**6),
    "assert_same_code": lambda a, b: a.assert_same_code(b),
    "assert_smaller_than": lambda a, b: a.assert_smaller_than(b),
    "assert_no_allocations": lambda a, b: a.assert_no_allocations(),
    "assert_no_leaks": lambda a, b: a.assert_no_leaks(),
    "assert_vectorized": lambda a, b: a.assert_vectorized(),
    "assert_no_calls": lambda a, b: a.assert_no_calls(),
    "assert_no_refcounts": lambda a, b: a.assert_no_refcounts(),
    "code.listing": lambda a, b: a.code.listing(),
    "assert_same_result": lambda a, b: a.assert_same_result(b),
    "assert_faster_than": lambda a, b: a.assert_faster_than(b, by=1.5),
    "assert_as_fast_as": lambda a, b: a.assert_as_fast_as(b, within=0.2),
    "assert_no_slower_than": lambda a, b: a.assert_no_slower_than(b, within=0.2),
    "speedup_over": lambda a, b: a.speedup_over(b),
    "assert_tail_faster_than": lambda a, b: a.assert_tail_faster_than(b, quantile=0.75, by=3),
}


def _scale(data: Any) -> None:
    for i in range(data.size):
        data[i] *= 2


def _long_kernel() -> Any:
    steps = "".join(f"    x = x * {n}.5 + y if x < {n} else y / (x + {n})\n" for n in range(1, 250))
    names: dict[str, Any] = {}
    exec(f"def long_kernel(x, y):\n{steps}    return x", names)
    return names["long_kernel"]


def _subjects() -> dict[str, tuple[Any, ...]]:
    long_kernel = njit(_long_kernel())
    instructions = Call(long_kernel, 0.5, 2.0).code.instructions
    return {
        "scalar": (njit(lambda x: x * 3), 2),
        "1 MB, changed": (njit(_scale), np.ones(1 << 17)),
        "1 GB, read": (njit(lambda data: data.sum()), np.ones(1 << 27, np.int64)),
        "1 GB, changed": (njit(_scale), np.ones(1 << 27)),
        f"{instructions:,} instructions": (long_kernel, 0.5, 2.0),
    }


def _judge(assertion: Callable[[Call, Call], object], subject: tuple[Any, ...]) -> None:
    with suppress(AssertionError):
        assertion(Call(*subject), Call(*subject))


def rows() -> harness.Rows:
    subjects = _subjects()
    plain = {name: min(harness.seconds(*subject) for _ in range(2)) for name, subject in subjects.items()}
    yield {"": "the plain call", **{name: f"{taken:.3f}" for name, taken in plain.items()}}
    for label, assertion in ASSERTIONS.items():
        times = {name: harness.seconds(_judge, assertion, subject) for name, subject in subjects.items()}
        yield {"": f"`{label}`", **{name: f"{taken:.3f}" for name, taken in times.items()}}
