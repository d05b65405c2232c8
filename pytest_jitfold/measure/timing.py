"""The ratio of two calls' times, from paired batches in random order."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from pytest_jitfold.measure import statistics
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.sides import Side, paired
from pytest_jitfold.measure.statistics import Interval

NOISE_FLOOR = 0.02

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
    patience: float = 0.0  # seconds; the budget, unless the subjects are too slow for a first look in it

    def deadline(self, started: float, first_look_s: float) -> float:
        default = max(self.patience, self.min_time * 2, min(first_look_s * 2, _LONGEST_FIRST_LOOK_S))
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
        self.call_ns = self._calibrate()

    def _calibrate(self) -> float:
        while True:
            elapsed = self.side.section(self.repeats)
            if self.repeats > 1 or elapsed < 100 * _BATCH_NS:  # cold caches, or a rare cost, may be in it
                elapsed = min(elapsed, self.side.section(self.repeats))
            if not self.side.repeatable or elapsed >= _BATCH_NS / 8:
                return max(elapsed - self.clock_ns, 1) / self.repeats
            self.repeats *= 8

    def fit(self, batch_ns: float) -> float:
        """Size the batches, and return the wall time that one takes."""
        if self.side.repeatable:
            self.repeats = max(1, round(batch_ns / self.call_ns))
            return self.repeats * self.call_ns
        wall = self.call_ns
        if wall < batch_ns:
            started = time.perf_counter_ns()
            self.side.section(1)
            wall = time.perf_counter_ns() - started
        self.sections = max(1, round(batch_ns / wall))
        return self.sections * wall

    def take(self) -> float:
        """Nanoseconds per call."""
        started = time.perf_counter()
        if self.lead_in:  # an uneven count, so that a cost paid on every other call cannot hide here
            self.side.section(random.choice((1, 2)))
        elapsed = sum(self.side.section(self.repeats) - self.clock_ns for _ in range(self.sections))
        self.spent_s += time.perf_counter() - started
        return max(elapsed, 1) / (self.repeats * self.sections * self.side.replicas)

    def clock_doubt(self, call_ns: float) -> float:
        """We subtract the clock's cost, but the CPU can overlap it with the call's own work."""
        return self.clock_ns / (call_ns * self.repeats * self.side.replicas)


def _prepare(ours: Side, theirs: Side) -> tuple[Batches, Batches]:
    both = Batches(ours), Batches(theirs)
    wanted = [batches.side.most_replicas(batches.call_ns) for batches in both]
    for batches, most in zip(both, wanted, strict=True):
        if most > 1:
            batches.side.arrange(min(count for count in wanted if count > 1))
    for batches in both:  # the other side has just evicted this one's data
        cold = not ours.shares_memory_with(theirs)
        batches.lead_in = cold and batches.side.repeatable and batches.call_ns < _LEAD_IN_BELOW_NS
    return both


def layout_allowance(ratio: float) -> float:
    return _LAYOUT_ALWAYS + min(_LAYOUT_AT_MOST, _LAYOUT_PER_LOG_RATIO * abs(math.log(ratio)))


def compare(
    ours: Probe, theirs: Probe, settings: Settings, settled: Callable[[Interval, Interval], bool]
) -> Speedup:
    """Sample until `settled(interval, sampling interval)` or the end of the budget."""
    with paired(ours, theirs) as sides:
        started = time.perf_counter()
        both = _prepare(*sides)
        alpha, batch_ns = 1 - settings.confidence, float(_BATCH_NS)
        pair_s = sum(batches.fit(batch_ns) for batches in both) / 1e9
        fewest = statistics.fewest_samples(0.5, statistics.alpha_at(1, alpha))
        wanted = max(fewest, math.ceil(settings.min_time / pair_s))
        batch_ns = max(batch_ns, settings.min_time / 2 / wanted * 1e9)  # beside a slow side, too
        pair_s = sum(batches.fit(batch_ns) for batches in both) / 1e9
        deadline = settings.deadline(started, fewest * pair_s)
        times: tuple[list[float], list[float]] = ([], [])
        weights: list[float] = []
        since = look = 0  # the batches before `since` were shorter, and count only in the totals
        while True:
            look += 1
            while not weights or time.perf_counter() < deadline:
                if len(weights) - since >= wanted and min(b.spent_s for b in both) >= settings.min_time / 2:
                    break
                for index in random.choice(((0, 1), (1, 0))):
                    times[index].append(both[index].take())
                weights.append(pair_s)
            share = statistics.alpha_at(look, alpha)
            if len(weights) - since < statistics.fewest_samples(0.5, share):
                since = 0
            ratios = [b / a for a, b in zip(times[0][since:], times[1][since:], strict=True)]
            median = statistics.quantile_interval(ratios, 0.5, share)
            costs = [[t * weight for t, weight in zip(side, weights, strict=True)] for side in times]
            total = statistics.total_ratio(costs[0], costs[1], share)
            skewed = not median.low / (1 + NOISE_FLOOR) <= total.estimate <= median.high * (1 + NOISE_FLOOR)
            skewed |= median.high > 2 * median.low  # as when every other batch holds a rare cost
            sampled = statistics.hull((total if skewed else median).estimate, median, total)
            typical = [sorted(side)[len(side) // 2] for side in times]
            doubt = sum(batches.clock_doubt(ns) for batches, ns in zip(both, typical, strict=True))
            if ours.fn is not theirs.fn:
                doubt += _LAYOUT_NS / min(typical)
            interval = sampled.widened(layout_allowance(sampled.estimate) + doubt)
            if settled(interval, sampled) or time.perf_counter() >= deadline:
                seconds = ([t / 1e9 for t in times[0]], [t / 1e9 for t in times[1]])
                return Speedup(*interval, settings.confidence, not sides[0].native, seconds)
            room = (deadline - time.perf_counter()) / (4 * fewest * 4)
            if skewed and batch_ns / 1e9 * 2 < room:
                # A few batches carry a cost that most do not. Lengthen them until all do.
                batch_ns, since, wanted = batch_ns * 4, len(weights), max(2 * fewest, wanted // 2)
                pair_s = sum(batches.fit(batch_ns) for batches in both) / 1e9
            else:
                wanted *= 2
