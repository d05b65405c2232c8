"""The ratio of two calls' times at a high quantile, from single calls."""

from __future__ import annotations

import random
import time

from pytest_jitfold.measure import statistics
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.sides import paired
from pytest_jitfold.measure.statistics import Interval
from pytest_jitfold.measure.timing import Settings, Settled, Speedup, layout_allowance

_RUN = 64  # calls in a row on one side. Only the first of them finds the other side's data in the cache
_LONGEST_RUN_S = 0.02


def compare(
    ours: Probe, theirs: Probe, quantile: float, settings: Settings, patience: float, settled: Settled
) -> Speedup:
    with paired(ours, theirs) as sides:
        started, alpha = time.perf_counter(), 1 - settings.confidence
        clock_ns = max(side.clock_cost() for side in sides)
        # Twice the least that bounds the quantile, so that one hiccup is not the bound.
        wanted = 2 * statistics.fewest_samples(quantile, statistics.alpha_at(1, alpha) / 2)
        times: tuple[list[float], list[float]] = ([], [])
        deadline, look, run = None, 0, 1
        while True:
            look += 1
            while len(times[0]) < wanted and (deadline is None or time.perf_counter() < deadline):
                for index in random.choice(((0, 1), (1, 0))):
                    if sides[index].repeatable:
                        sides[index].section(1)
                    times[index].extend(max(sides[index].section(1) - clock_ns, 1) / 1e9 for _ in range(run))
                if look == 1:
                    pace = (time.perf_counter() - started) / len(times[0])
                    deadline = settings.deadline(started, patience, pace * wanted)
                    run = max(1, min(_RUN, int(_LONGEST_RUN_S / pace)))
            share = statistics.alpha_at(look, alpha) / 2
            a, b = (statistics.quantile_interval(side, quantile, share) for side in times)
            sampled = Interval(
                b.estimate / a.estimate, b.low / a.high, b.high / a.low if a.low else float("inf")
            )
            doubt = clock_ns / 1e9 / min(a.estimate, b.estimate)
            interval = sampled.widened(layout_allowance(sampled.estimate) + doubt)
            if settled(interval, sampled) or time.perf_counter() >= (deadline or 0):
                return Speedup(*interval, settings.confidence, not sides[0].native, times)
            wanted *= 2
