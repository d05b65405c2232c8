"""From timings to intervals. No clocks and no I/O."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

Samples = Sequence[float] | np.ndarray


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def widened(self, by: float) -> Interval:
        """Wider by a relative amount on each side."""
        return Interval(self.estimate, self.low / (1 + by), self.high * (1 + by))


def alpha_at(look: int, alpha: float) -> float:
    """The share of the error rate for look 1, 2, ... The shares sum to `alpha`, however many looks follow."""
    return alpha / (look * (look + 1))


def fewest_samples(quantile: float, alpha: float) -> int:
    """Below this, even the extremes of a sample do not bound the quantile."""
    return math.ceil(math.log(alpha / 2) / math.log(max(quantile, 1 - quantile)))


def quantile_interval(samples: Samples, quantile: float, alpha: float) -> Interval:
    """A distribution-free interval: the number of samples below a quantile is binomial."""
    ordered, size = np.sort(samples), len(samples)
    ranks = np.arange(size)
    below = int(np.count_nonzero(special.bdtr(ranks, size, quantile) <= alpha / 2))
    above = int(np.count_nonzero(special.bdtr(ranks, size, 1 - quantile) <= alpha / 2))
    position = quantile * (size - 1)
    return Interval(
        float(ordered[math.floor(position)] + ordered[math.ceil(position)]) / 2,
        float(ordered[below - 1]) if below else 0.0,
        float(ordered[size - above]) if above else math.inf,
    )


def total_ratio(ours: Samples, theirs: Samples, alpha: float) -> Interval:
    """Their total over ours, with a t interval by the delta method. It sees the costs that a median hides."""
    a, b = np.asarray(ours), np.asarray(theirs)
    ratio, size = float(b.sum() / a.sum()), a.size
    if size < 2:
        return Interval(ratio, 0.0, math.inf)
    error = math.sqrt(float(((b / b.sum() - a / a.sum()) ** 2).sum()) * size / (size - 1))
    spread = math.exp(min(special.stdtrit(size - 1, 1 - alpha / 2) * error, 700))
    return Interval(ratio, ratio / spread, ratio * spread)


def hull(estimate: float, *intervals: Interval) -> Interval:
    return Interval(estimate, min(i.low for i in intervals), max(i.high for i in intervals))
