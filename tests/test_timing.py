"""Verdicts on gaps far wider than any noise. How fast they come is checked in benchmarks/."""

import itertools
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit, typed

from pytest_jitfold import Call, CannotMeasure, ClaimFailed, Inconclusive, ResultsDiffer
from pytest_jitfold.measure import timing
from tests import kernels
from tests.kernels import chain, floats, shuffled


def test_faster_than_holds_and_is_refuted():
    fast, slow = Call(chain, 1.0, 200), Call(chain, 1.0, 1000)
    fast.assert_faster_than(slow, by=2)
    for ours, theirs, by in ((slow, fast, 1), (fast, slow, 20)):
        with pytest.raises(ClaimFailed, match="99% interval"):
            ours.assert_faster_than(theirs, by=by)


def test_as_fast_as_holds_and_is_refuted_both_ways():
    fast, slow = Call(chain, 1.0, 200), Call(chain, 1.0, 1000)
    fast.assert_as_fast_as(Call(chain, 1.0, 200), within=0.1)
    for ours, theirs in ((fast, slow), (slow, fast)):
        with pytest.raises(ClaimFailed):
            ours.assert_as_fast_as(theirs)


def test_the_ratio_is_that_of_the_work():
    speedup = Call(chain, 1.0, 2000).speedup_over(Call(chain, 1.0, 6000))
    assert speedup.low < 3 < speedup.high
    assert not speedup.from_python


def test_a_budget_too_short_to_settle_is_inconclusive():
    with pytest.raises(Inconclusive, match="budget"):
        Call(chain, 1.0, 100_000).using(budget=1e-4).assert_faster_than(Call(chain, 1.0, 500_000))


def test_the_three_failures_are_distinct():
    for first, second in itertools.permutations((ClaimFailed, Inconclusive, ResultsDiffer), 2):
        assert issubclass(first, AssertionError)
        assert not issubclass(first, second)


@pytest.mark.parametrize("size", [16, 1024, 100_000])
def test_a_function_is_never_faster_than_itself(size):
    for shift in range(4):
        spare = [np.zeros(shift * 37 + 1), np.zeros(size), np.zeros(shift * 501 + 1), np.zeros(size)]
        with pytest.raises((ClaimFailed, Inconclusive)):
            Call(kernels.add_one, floats(size), spare[1]).using(budget=0.2).assert_faster_than(
                Call(kernels.add_one, floats(size), spare[3])
            )


def test_a_nanosecond_subject_is_not_flattened():
    Call(njit(lambda x, steps: x > 0), 1.0, 0).assert_faster_than(Call(chain, 1.0, 20), by=3)


@pytest.mark.parametrize("size", [24, 1000])
@pytest.mark.parametrize("how", ["copies", "in place", "fresh"])
def test_an_in_place_sort_is_never_timed_on_sorted_data(size, how):
    data = np.arange(size)[::-1].copy()

    def call(values):
        if how == "fresh":
            return Call.fresh(kernels.insertion_sort, lambda: (values.copy(),))
        return Call(kernels.insertion_sort, values).using(copy=how == "copies")

    call(np.arange(size)).assert_faster_than(call(data), by=1.5, same_result=False)
    assert data[0] == size - 1


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("clears", [True, False])
def test_a_side_never_runs_on_what_the_other_left(copy, clears):
    @njit
    def clear(data):
        data[:] = 0

    @njit
    def needs_its_input(data, clears):
        if not data[0]:
            raise ValueError("was cleared")
        if clears:
            data[:] = 0

    data = np.ones(10_000)
    calls = (Call(clear, data), Call(needs_its_input, data, clears))
    ours, theirs = (call.using(copy=copy, budget=0.05) for call in calls)
    assert ours.speedup_over(theirs, same_result=False).estimate > 0
    assert data.all()


def test_state_that_lives_on_stays_with_its_side():
    @njit
    def marks_late(calls, flag):
        calls[0] += 1
        flag[0] = calls[0] > 1

    @njit
    def needs_no_mark(calls, flag):
        if flag[0]:
            raise ValueError("was marked")

    ours, theirs = (Call(fn, np.zeros(1), np.zeros(1)) for fn in (marks_late, needs_no_mark))
    assert ours.using(restore=False, budget=0.05).speedup_over(theirs, same_result=False).estimate > 0


def test_a_list_that_python_sorts_is_restored():
    data = shuffled(2000).tolist()
    Call(list.sort, sorted(data)).assert_faster_than(Call(list.sort, data), by=2, same_result=False)
    assert data == shuffled(2000).tolist()


def test_numpy_and_python_are_timed_from_python():
    data = np.arange(5000)
    assert Call(kernels.total, data).speedup_over(Call(np.sum, data)).from_python
    Call(kernels.total, data).assert_faster_than(Call(kernels.total.py_func, data), by=5)


@pytest.mark.parametrize(("first_spike", "rival"), [(2000, 100), (30, 100), (300, 100), (2000, 20_000)])
def test_a_rare_large_cost_is_not_hidden(first_spike, rival):
    @njit
    def usually_cheap(calls):
        calls[0] += 1
        return chain(1.0, 20 if calls[0] % 2000 else 400_000)

    rare = Call(usually_cheap, np.full(1, 2000 - first_spike)).using(restore=False)
    with pytest.raises(ClaimFailed):
        rare.assert_faster_than(Call(chain, 1.0, rival), by=rival / 100, same_result=False)


def test_a_cost_that_falls_into_the_untimed_lead_in_does_not_use_up_min_time():
    class Side:
        repeatable, replicas = True, 1

        def clock_cost(self):
            return 0

        def section(self, repeats):
            if batches and repeats <= 2:
                time.sleep(0.01)
            return 1_000 * repeats

    batches = None
    batches = timing.Batches(Side())
    batches.fit(50_000)
    batches.lead_in = True
    assert batches.take() == 1_000
    assert batches.spent_s == pytest.approx(50e-6)


def test_time_spent_waiting_counts():
    Call(time.sleep, 0.001).assert_faster_than(Call(time.sleep, 0.02), by=2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_work_handed_to_a_thread_on_the_same_core_counts():
    work = njit(nogil=True)(lambda: chain(1.0, 300_000))

    def handed_off(pool):
        job = pool.submit(work)
        while not job.done():  # as OpenMP does, it never sleeps
            os.sched_yield()
        return job.result()

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with ThreadPoolExecutor(1) as pool:
            speedup = Call(lambda: handed_off(pool)).using(budget=0.2).speedup_over(Call(lambda: work()))
    finally:
        os.sched_setaffinity(0, cores)
    assert speedup.estimate < 1.3


def test_the_tail_is_judged_apart_from_the_median():
    @njit
    def spiky(calls):
        calls[0] += 1
        return chain(1.0, 300 if calls[0] % 10 else 20_000)

    uneven, even = Call(spiky, np.zeros(1, np.int64)).using(restore=False), Call(chain, 1.0, 1000)
    even.assert_tail_faster_than(uneven, quantile=0.95, by=3, same_result=False)
    uneven.assert_tail_faster_than(even, quantile=0.5, by=1.3, same_result=False)
    with pytest.raises(ClaimFailed, match="p95"):
        uneven.assert_tail_faster_than(even, quantile=0.95, same_result=False)


def test_a_tail_of_slow_calls_stops_with_the_budget():
    slow = Call(time.sleep, 0.02).using(budget=0.1)
    assert len(slow.speedup_over(slow, quantile=0.9).seconds[0]) <= 3


def test_results_are_compared_first():
    with pytest.raises(ResultsDiffer, match="result is 2 against 3"):
        Call(kernels.plus_one, 1).assert_faster_than(Call(kernels.plus_one, 2))
    with pytest.raises(ResultsDiffer, match=r"output\[0\]"):
        Call(kernels.add_one, floats(), floats()).speedup_over(Call(kernels.sines, floats(), floats()))
    with pytest.raises(ResultsDiffer, match="same_result returned False"):
        Call(kernels.plus_one, 1).speedup_over(Call(kernels.plus_one, 1), same_result=lambda a, b: a < b)


def test_an_output_array_can_match_a_returned_one():
    Call(kernels.add_one, floats(), floats()).assert_same_result(Call(np.add, floats(), 1))
    with pytest.raises(ResultsDiffer):
        Call(kernels.add_one, floats(), floats()).assert_same_result(
            Call(lambda a, b: None, floats(), floats())
        )


def test_a_changed_container_points_to_fresh():
    grow = njit(lambda items: items.append(1))
    call = Call(grow, typed.List([1]))
    for _ in range(2):
        with pytest.raises(CannotMeasure, match="fresh"):
            call.speedup_over(call)
    fresh = Call.fresh(grow, lambda: (typed.List([1]),))
    assert fresh.using(budget=0.05).speedup_over(fresh).estimate > 0
