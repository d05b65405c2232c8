"""The ratio of two calls' times, from paired batches in random order."""

from __future__ import annotations

import itertools
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pytest_jitfold.measure import statistics
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.sides import Side, paired
from pytest_jitfold.measure.statistics import Interval

NOISE_FLOOR = 0.02

Settled = Callable[[Interval, Interval], bool]  # given the interval, and its part that is sampling error

_BATCH_NS = 50_000
_LEAD_IN_BELOW_NS = 1_000_000
_LONGEST_FIRST_LOOK_S = 600.0  # how far slow subjects may stretch the default budget

# One process sees one layout of code, stack and heap, and another process sees another. No amount of
# sampling averages that out, so each interval is widened. benchmarks/coverage.py checks these values.
_LAYOUT_ALWAYS = 0.005
_LAYOUT_PER_LOG_RATIO, _LAYOUT_AT_MOST = 0.10, 0.10  # unlike code responds unlike
_LAYOUT_NS = 0.25  # about a cycle a call, for where a function happens to start


@dataclass(frozen=True)
class Settings:
    confidence: float = 0.99
    budget: float | None = None  # seconds
    min_time: float = 0.006  # seconds; half for each side. A cost that is rarer than that can go unseen

    def deadline(self, started: float, patience: float, first_look_s: float) -> float:
        """Without a budget, `patience` is one, unless the subjects are too slow for a first look in it."""
        default = max(patience, self.min_time * 2, min(first_look_s * 2, _LONGEST_FIRST_LOOK_S))
        return started + (self.budget or default)


@dataclass(frozen=True)
class Speedup:
    """The other call's time over this call's."""

    estimate: float
    low: float
    high: float
    confidence: float
    from_python: bool  # both sides include the cost of a call from Python
    seconds: tuple[list[float], list[float]] = field(repr=False)  # per call, of each batch on each side

    def __str__(self) -> str:
        origin = ", timed from Python" if self.from_python else ""
        interval = f"{self.confidence * 100:g}% interval {self.low:.3g} to {self.high:.3g}"
        return f"{self.estimate:.3g}x ({interval}{origin})"


class Batches:
    """Times one side in batches of about a given length."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.clock_ns = side.clock_cost()
        self.repeats, self.sections = 1, 1
        self.lead_in = False
        self.spent_s = 0.0
        self.call_ns, self._step_ns = self._calibrate()

    def _calibrate(self) -> tuple[float, float]:
        """The time of a call, and the wall time of the least that a batch can hold."""
        while True:
            elapsed, wall = self._section()
            if self.repeats > 1 or elapsed < 100 * _BATCH_NS:  # cold caches, or a rare cost, may be in it
                elapsed, wall = min((elapsed, wall), self._section())
            call_ns = max(elapsed - self.clock_ns, 1) / self.repeats
            if not self.side.repeatable:
                return call_ns, wall
            if elapsed >= _BATCH_NS / 8:
                return call_ns, call_ns
            self.repeats *= 8

    def _section(self) -> tuple[int, int]:
        started = time.perf_counter_ns()
        return self.side.section(self.repeats), time.perf_counter_ns() - started

    def replicate(self, replicas: int) -> None:
        self.side.arrange(replicas)
        self._step_ns = self._calibrate()[1]

    def _steps(self, batch_ns: float) -> int:
        return max(1, round(batch_ns / self._step_ns))

    def seconds(self, batch_ns: float) -> float:
        """The wall time of a batch that is meant to be this long."""
        return self._steps(batch_ns) * self._step_ns / 1e9

    def fit(self, batch_ns: float) -> None:
        steps = self._steps(batch_ns)
        self.repeats, self.sections = (steps, 1) if self.side.repeatable else (1, steps)

    def take(self) -> float:
        """Nanoseconds per call."""
        started = time.perf_counter()
        if self.lead_in:  # an uneven count, so that a cost paid on every other call cannot hide here
            self.side.section(random.choice((1, 2)))
        elapsed = max(sum(self.side.section(self.repeats) - self.clock_ns for _ in range(self.sections)), 1)
        # Only what was timed counts towards `min_time`: a rare cost may have fallen into the lead-in.
        self.spent_s += elapsed / 1e9 if self.side.repeatable else time.perf_counter() - started
        return elapsed / (self.repeats * self.sections * self.side.replicas)

    def clock_doubt(self, call_ns: float) -> float:
        """We subtract the clock's cost, but the CPU can overlap it with the call's own work."""
        return self.clock_ns / (call_ns * self.repeats * self.side.replicas)


class Pairs:
    """The batches of both sides, taken in pairs."""

    def __init__(self, ours: Side, theirs: Side) -> None:
        self._both = Batches(ours), Batches(theirs)
        self._same_function = ours.probe.fn is theirs.probe.fn
        self.times: tuple[list[float], list[float]] = ([], [])  # nanoseconds per call
        self._weights: list[float] = []
        most = [batches.side.most_replicas(batches.call_ns) for batches in self._both]
        for batches, replicas in zip(self._both, most, strict=True):
            if replicas > 1:
                batches.replicate(min(count for count in most if count > 1))
        cold = not ours.shares_memory_with(theirs)  # the other side has just evicted this one's data
        for batches in self._both:
            batches.lead_in = cold and batches.side.repeatable and batches.call_ns < _LEAD_IN_BELOW_NS

    def seconds(self, batch_ns: float) -> float:
        return sum(batches.seconds(batch_ns) for batches in self._both)

    def fit(self, batch_ns: float) -> None:
        """Batches of another length that were taken before now count only in the totals."""
        self._since, self._weight = len(self._weights), self.seconds(batch_ns)
        for batches in self._both:
            batches.fit(batch_ns)

    def take(self, wanted: int, least_s: float, deadline: float) -> None:
        """Until there are so many pairs of this length, and each side has run so long."""
        while not self._weights or time.perf_counter() < deadline:
            if len(self._weights) - self._since >= wanted and min(b.spent_s for b in self._both) >= least_s:
                return
            for index in random.choice(((0, 1), (1, 0))):
                self.times[index].append(self._both[index].take())
            self._weights.append(self._weight)

    def sampled(self, alpha: float) -> tuple[Interval, bool]:
        """The ratio with its sampling error, and whether a few batches carry a cost that most do not."""
        enough = len(self._weights) - self._since >= statistics.fewest_samples(0.5, alpha)
        ours, theirs = np.array(self.times)
        median = statistics.quantile_interval((theirs / ours)[self._since if enough else 0 :], 0.5, alpha)
        total = statistics.total_ratio(ours * self._weights, theirs * self._weights, alpha)
        skewed = not median.low / (1 + NOISE_FLOOR) <= total.estimate <= median.high * (1 + NOISE_FLOOR)
        skewed |= median.high > 2 * median.low  # as when every other batch holds a rare cost
        return statistics.hull((total if skewed else median).estimate, median, total), skewed

    def doubt(self) -> float:
        """The relative error that comes of calls being short."""
        typical = [sorted(side)[len(side) // 2] for side in self.times]
        clock = sum(batches.clock_doubt(ns) for batches, ns in zip(self._both, typical, strict=True))
        return clock + (0 if self._same_function else _LAYOUT_NS / min(typical))


def layout_allowance(ratio: float) -> float:
    return _LAYOUT_ALWAYS + min(_LAYOUT_AT_MOST, _LAYOUT_PER_LOG_RATIO * abs(math.log(ratio)))


def compare(ours: Probe, theirs: Probe, settings: Settings, patience: float, settled: Settled) -> Speedup:
    """Sample until it is `settled`, or the budget ends."""
    with paired(ours, theirs) as sides:
        started, alpha = time.perf_counter(), 1 - settings.confidence
        pairs, side_s = Pairs(*sides), settings.min_time / 2
        fewest = statistics.fewest_samples(0.5, statistics.alpha_at(1, alpha))
        wanted = max(fewest, math.ceil(settings.min_time / pairs.seconds(_BATCH_NS)))
        batch_ns = max(_BATCH_NS, side_s / wanted * 1e9)  # beside a slow side, too
        deadline = settings.deadline(started, patience, fewest * pairs.seconds(batch_ns))
        pairs.fit(batch_ns)
        for look in itertools.count(1):
            pairs.take(wanted, side_s, deadline)
            sampled, skewed = pairs.sampled(statistics.alpha_at(look, alpha))
            interval = sampled.widened(layout_allowance(sampled.estimate) + pairs.doubt())
            remaining = deadline - time.perf_counter()
            if settled(interval, sampled) or remaining <= 0:
                break
            if skewed and 32 * fewest * batch_ns / 1e9 < remaining:  # lengthen them until all share it
                batch_ns, wanted = batch_ns * 4, max(2 * fewest, wanted // 2)
                pairs.fit(batch_ns)
            else:
                wanted *= 2
    ours_s, theirs_s = ([ns / 1e9 for ns in side] for side in pairs.times)
    return Speedup(*interval, settings.confidence, not sides[0].native, (ours_s, theirs_s))
