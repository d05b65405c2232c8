"""The intervals, against numbers derived by hand and against scipy.stats."""

import math

import numpy as np
import pytest
from scipy import stats

from pytest_jitfold.measure import statistics


def test_eight_samples_are_the_fewest_that_bound_a_median_at_99_per_cent():
    # All eight fall on one side with probability 2 / 256.
    assert statistics.fewest_samples(0.5, 0.01) == 8
    assert statistics.quantile_interval(range(1, 9), 0.5, 0.01) == (4.5, 1, 8)
    assert statistics.quantile_interval(range(1, 8), 0.5, 0.01) == (4, 0, math.inf)


@pytest.mark.parametrize(("size", "quantile"), [(30, 0.5), (201, 0.5), (400, 0.9), (2000, 0.99)])
def test_quantile_intervals_are_those_of_scipy(size, quantile):
    samples = np.random.default_rng(size).lognormal(size=size)
    expected = stats.quantile_test(samples, p=quantile).confidence_interval(0.99)
    assert statistics.quantile_interval(samples, quantile, 0.01)[1:] == (expected.low, expected.high)


def test_looking_again_and_again_keeps_the_error_rate():
    generator, alpha, missed = np.random.default_rng(0), 0.1, 0
    for _ in range(400):
        samples = generator.lognormal(size=512)
        looks = (
            statistics.quantile_interval(samples[: 8 << look], 0.5, statistics.alpha_at(look, alpha))
            for look in range(1, 7)
        )
        missed += any(not interval.low <= 1 <= interval.high for interval in looks)
    assert 0 < missed <= 400 * alpha


def test_the_total_sees_a_cost_that_the_median_hides():
    assert statistics.total_ratio([1] * 99 + [101], [1] * 100, 0.01).estimate == 0.5
