"""The object behind the `jitfold` fixture."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pytest_jitfold.bounds import Bound, number, plain, show
from pytest_jitfold.call import Call
from pytest_jitfold.errors import ClaimFailed
from pytest_jitfold.measure import stopwatch
from pytest_jitfold.measure.arguments import Arguments
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.plugin.recording import Recording
from pytest_jitfold.results.records import Allowance, Check

__tracebackhide__ = True


class Jitfold:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def __call__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Call:
        """A call whose checks go into the report."""
        return self._recorded(Call(fn, *args, **kwargs))

    def fresh(self, fn: Callable[..., Any], make_args: Callable[[], tuple[Any, ...]]) -> Call:
        """A call whose arguments are built anew, untimed, every time it runs."""
        return self._recorded(Call.fresh(fn, make_args))

    def _recorded(self, call: Call) -> Call:
        call._judge = self._recording
        return call

    def check(
        self,
        label: str,
        value: float,
        *,
        exactly: float | None = None,
        at_least: float | None = None,
        at_most: float | None = None,
        exact: bool = False,
    ) -> None:
        """Any other number. With `exact`, the gate also compares it with the stored one."""
        bound, value = Bound.of(exactly, at_least, at_most), number(f"The value of {label!r}", plain(value))
        if self._recording.skip_exact(str(label), ""):
            return
        check = Check(
            str(label), "", str(bound), "holds" if bound.admits(value) else "refuted", value, exact=exact
        )
        check.worse = (
            "lower" if at_most is None and exactly is None else "higher" if at_least is None else "either"
        )
        self._recording.rule(check, f"{label} is {show(value)}; expected {bound}")

    def warmup(
        self, fn: Callable[..., Any], /, *args: Any, batches: int = 20, calls: int = 100
    ) -> list[float]:
        """The seconds of each batch of calls from Python, the first one's compiling included."""
        batches, calls = int(number("batches", batches, 2, 10_000)), int(number("calls", calls, 1))
        probe = Probe(fn, Arguments(args, {}))
        with self._recording.timing("warm-up", probe), probe.borrowed() as arguments:
            seconds = [stopwatch.batch_seconds(fn, arguments, calls) for _ in range(batches)]
        ratio = float(f"{seconds[0] / seconds[-1]:.3g}")
        check = Check(
            "first batch over last", probe.label, "none", "measured", ratio, "x", timed=True, exact=False
        )
        check.series, check.allowance = {"batches": [float(f"{s:.3g}") for s in seconds]}, "observed"
        self._recording.checks.append(check)
        return seconds

    @contextmanager
    def refuted(self, reason: str, when: bool = True) -> Iterator[None]:
        """Wraps one assertion that is known not to hold. The test fails if it holds after all."""
        if not when:
            yield
            return
        recording = self._recording
        with self._expecting("refuted", reason) as made:
            try:
                yield
            except ClaimFailed:
                return
        if not made:
            raise ValueError("jitfold.refuted() wraps no jitfold assertion, so nothing was refuted.")
        last = made[-1]
        if not (last.verdict == "skipped" or (last.timed and not recording.enforces_timing)):
            what = " of ".join(filter(None, (last.what, last.subject)))
            raise ClaimFailed(f"Marked as refuted ({reason}), but it holds: {what}, expected {last.bound}")

    @contextmanager
    def observed(self, reason: str) -> Iterator[None]:
        """Reports timing verdicts that depend on the CPU, without failing. Exact assertions still fail."""
        with self._expecting("observed", reason):
            yield

    @contextmanager
    def _expecting(self, allowance: Allowance, reason: str) -> Iterator[list[Check]]:
        if not isinstance(reason, str) or not reason.strip():
            raise TypeError(f"jitfold.{allowance}() needs a reason, which the report shows.")
        recording = self._recording
        made: list[Check] = []
        before, first = (recording.expects, recording.reason), len(recording.checks)
        recording.expects, recording.reason = allowance, reason
        try:
            yield made
        finally:
            recording.expects, recording.reason = before
            made += recording.checks[first:]
