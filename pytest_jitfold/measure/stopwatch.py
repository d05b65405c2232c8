"""Timing with nothing but a clock and a Python loop: for warm-up, and to check our own ratios."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

from pytest_jitfold.measure.arguments import Arguments
from pytest_jitfold.measure.probe import Probe

_SECONDS, _FEWEST = 0.05, 5
_LONG_ENOUGH_S = 10e-6  # below this, the cost of calling from Python flattens the ratio
_SLACK = 1.5


def batch_seconds(fn: Callable[..., Any], arguments: Arguments, calls: int) -> float:
    args, kwargs = arguments.args, arguments.kwargs
    started = time.perf_counter()
    for _ in range(calls):
        fn(*args, **kwargs)
    return time.perf_counter() - started


def cross_check(ours: Probe, theirs: Probe, speedup: float) -> tuple[float, str]:
    """The stopwatch's own ratio, and a remark if it contradicts ours."""
    a, b = _call_seconds(ours), _call_seconds(theirs)
    differs = min(a, b) > _LONG_ENOUGH_S and not 1 / _SLACK < b / a / speedup < _SLACK
    return b / a, "the stopwatch disagrees" * differs


def _call_seconds(probe: Probe) -> float:
    """The median time of a call from Python, with its dispatch and unboxing."""
    outcome, invoke = probe.outcome, probe.subject.invoke
    fn = (lambda *args, **kwargs: list(invoke(*args, **kwargs))) if outcome.is_generator else invoke
    calls = 1 if (outcome.outputs and probe.restores) or probe.is_fresh else 8
    samples: list[float] = []
    until = time.perf_counter() + _SECONDS
    while len(samples) < _FEWEST or time.perf_counter() < until:
        with probe.borrowed() as arguments:
            samples.append(batch_seconds(fn, arguments, calls) / calls)
    return statistics.median(samples)
