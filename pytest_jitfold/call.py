"""The public object: measurements in, verdicts out."""

from __future__ import annotations

import copy as copying
import dataclasses
import math
from collections.abc import Callable
from typing import Any

from pytest_jitfold.bounds import number
from pytest_jitfold.exact import ExactCall, SameResult
from pytest_jitfold.judge import Judge
from pytest_jitfold.measure import stopwatch, tails, timing
from pytest_jitfold.measure.arguments import Arguments
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.statistics import Interval
from pytest_jitfold.measure.timing import NOISE_FLOOR, Settings, Settled, Speedup
from pytest_jitfold.results.records import Check, Verdict

__tracebackhide__ = True

_PRECISION = 0.02  # without a claim to settle, sample until the interval is about this wide
_CHARTED = [0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999]


class Call(ExactCall):
    """A function with its arguments. Each measurement is lazy, and taken once."""

    def __init__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self._probe = Probe(fn, Arguments(args, kwargs))
        self._judge = Judge()
        self._settings = Settings()

    @classmethod
    def fresh(cls, fn: Callable[..., Any], make_args: Callable[[], tuple[Any, ...]]) -> Call:
        """A call whose arguments are built anew, untimed, every time it runs."""
        if not callable(make_args):
            raise TypeError(
                f"make_args must be a function that returns a tuple of arguments, not {make_args!r}."
            )
        call = cls(fn)
        call._probe = Probe(fn, make_args)
        return call

    def using(
        self,
        *,
        confidence: float | None = None,
        budget: float | None = None,
        min_time: float | None = None,
        copy: bool | None = None,
        restore: bool | None = None,
    ) -> Call:
        """The same call with other settings. Times are in seconds."""
        changes = {}
        if confidence is not None:
            changes["confidence"] = number("confidence", confidence, 0.5, 1, "()")
        for name, seconds in (("budget", budget), ("min_time", min_time)):
            if seconds is not None:
                changes[name] = number(name, seconds, 0, 86_400, "(]")
        call = copying.copy(self)
        call._settings = dataclasses.replace(self._settings, **changes)
        if copy is not None or restore is not None:
            call._probe = self._probe.using(copy, restore)
        return call

    def __repr__(self) -> str:
        return f"<Call of {self._probe.label}>"

    def speedup_over(
        self, other: Call, *, quantile: float | None = None, same_result: SameResult = True
    ) -> Speedup:
        """The other's time over this call's: of all calls together, or at a quantile of single calls."""
        if quantile is not None:
            quantile = number("quantile", quantile, 0.5, 0.9999)
        self._agree(other, same_result)

        def precise(interval: Interval, sampled: Interval) -> bool:
            """Or narrower than the allowance around it, which more samples would not shrink."""
            enough = 1 + _PRECISION * (1 if quantile is None else 10)
            allowance = sampled.low / interval.low if interval.low else 1
            return sampled.high <= sampled.low * max(enough, allowance)

        speedup = self._time(other, quantile, precise)
        what, beside = _at("speedup", quantile), f"none, beside {other._probe.label}"
        check = Check(what, self._probe.label, beside, "measured", unit="x", timed=True, exact=False)
        _fill_in(check, speedup, quantile)
        self._judge.rule(check, "")
        return speedup

    def assert_faster_than(self, other: Call, by: float = 1.0, *, same_result: SameResult = True) -> None:
        """The whole interval of the speedup lies above `by`, and above the 2% noise floor."""
        self._assert_above(other, by, None, same_result)

    def assert_tail_faster_than(
        self, other: Call, quantile: float = 0.99, by: float = 1.0, *, same_result: SameResult = True
    ) -> None:
        """At this quantile of single calls, the other takes more than `by` times as long."""
        self._assert_above(other, by, number("quantile", quantile, 0.5, 0.9999), same_result)

    def assert_as_fast_as(self, other: Call, within: float = 0.05, *, same_result: SameResult = True) -> None:
        """The whole interval of the speedup lies within this share of a tie."""
        top = 1 + number("within", within, 0, 1, "()")
        self._assert_between(other, 1 / top, top, f"within {within * 100:g}% of", None, same_result)

    def assert_no_slower_than(
        self, other: Call, within: float = 0.05, *, same_result: SameResult = True
    ) -> None:
        """This call takes at most this share longer than the other. Being faster is fine."""
        least = 1 / (1 + number("within", within, 0, 10, "(]"))
        self._assert_between(
            other, least, math.inf, f"at most {within * 100:g}% slower than", None, same_result
        )

    def _assert_above(self, other: Call, by: float, quantile: float | None, same_result: SameResult) -> None:
        least = max(number("by", by, 1), 1 + NOISE_FLOOR)
        self._assert_between(other, least, math.inf, f"over {least:g}x faster than", quantile, same_result)

    def _assert_between(
        self,
        other: Call,
        least: float,
        most: float,
        words: str,
        quantile: float | None,
        same_result: SameResult,
    ) -> None:
        def verdict(interval: Interval | Speedup) -> Verdict:
            if least < interval.low and interval.high <= most:
                return "holds"
            return "refuted" if interval.high <= least or interval.low > most else "inconclusive"

        def settled(interval: Interval, sampled: Interval) -> bool:
            # More samples only narrow the sampling error. Stop if the rest alone spans the bound.
            best = Interval(sampled.estimate, sampled.high * interval.low / (sampled.low or 1), math.inf)
            best = best._replace(high=sampled.low * interval.high / sampled.high)
            hopeless = verdict(best) == "inconclusive" and best.low <= best.high
            return verdict(interval) != "inconclusive" or hopeless

        self._agree(other, same_result)
        label, bound = self._probe.label, f"{words} {other._probe.label}"
        what = _at("speed", quantile)
        check = Check(what, label, bound, "skipped", unit="x", timed=True, exact=False)
        check.limits = [round(limit, 4) for limit in (least, most) if limit < math.inf]
        if self._judge.skips_timing:
            check.note = self._judge.skips_timing
            self._judge.rule(check, "")
            return
        speedup = self._time(other, quantile, settled)
        check.verdict = verdict(speedup)
        _fill_in(check, speedup, quantile)
        if quantile is None and self._judge.cross_checks:
            ratio, remark = stopwatch.cross_check(self._probe, other._probe, speedup.estimate)
            check.stopwatch, check.note = _rounded(ratio), "; ".join(filter(None, (check.note, remark)))
        headline = (
            f"{label} ran at {speedup} the {what} of {other._probe.label}; expected {words.rsplit(' ', 1)[0]}"
        )
        if check.verdict == "inconclusive":
            headline += "\n  The interval spans the bound. Move it, or allow longer: using(budget=seconds)."
        self._judge.rule(check, headline)

    def _time(self, other: Call, quantile: float | None, settled: Settled) -> Speedup:
        ours, theirs = self._probe, other._probe
        settings = self._settings if self._settings != Settings() else other._settings
        with self._judge.timing("speed", ours):
            if quantile is None:
                speedup = timing.compare(ours, theirs, settings, self._judge.patience, settled)
            else:
                speedup = tails.compare(ours, theirs, quantile, settings, self._judge.patience, settled)
        self._judge.timed(ours, theirs, speedup)
        return speedup


def _at(what: str, quantile: float | None) -> str:
    return what if quantile is None else f"{what} at p{quantile * 100:g}"


def _fill_in(check: Check, speedup: Speedup, quantile: float | None) -> None:
    check.value, check.low = _rounded(speedup.estimate), _rounded(speedup.low)
    check.high = _rounded(speedup.high) if speedup.high < math.inf else None
    check.note = "timed from Python" * speedup.from_python
    if quantile is not None:
        for name, times in zip(("this", "other"), map(sorted, speedup.seconds), strict=True):
            check.series[name] = [_rounded(times[int(share * (len(times) - 1))]) for share in _CHARTED]
        check.series["quantiles"] = _CHARTED


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
