"""Everything that one test measures and rules."""

from __future__ import annotations

import getpass
import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.judge import ERRORS, Judge
from pytest_jitfold.plugin import benchmark, options
from pytest_jitfold.results.records import Allowance, Check, Figures, Side, listing_id

if TYPE_CHECKING:
    from pytest_jitfold.measure.code import Code
    from pytest_jitfold.measure.diagnosis import Diagnosis
    from pytest_jitfold.measure.probe import Probe
    from pytest_jitfold.measure.timing import Speedup

__tracebackhide__ = True

_MOST_SAMPLES = 500  # of a side, for pytest-benchmark


class Recording(Judge):
    def __init__(self, config: pytest.Config) -> None:
        self._options = config.stash[options.KEY]
        self._takes_turns = bool(self._options.machine) or hasattr(config, "workerinput")
        self._subjects: dict[object, str] = {}
        self.most_evidence = None if config.get_verbosity() >= 2 else 10
        self.cross_checks = self._options.stopwatch
        self.skips_timing = (
            "--jitfold-timing skip" if self._options.timing == "skip" else benchmark.disabled(config)
        )
        if self._options.probe == "agreement":
            self.skips_timing = "--jitfold-probe agreement"
            self.records_agreement = True
        self.skips_test = benchmark.skipped(config)
        self.enforces_timing = self._options.timing == "enforce"
        self.expects: Allowance = ""  # inside `refuted` or `observed`, or in a mode that must break the claim
        self.reason = ""
        self.checks: list[Check] = []
        self.figures: dict[str, Figures] = {}
        self.listings: dict[str, str] = {}
        self.sides: list[Side] = []

    @property
    def patience(self) -> float:
        """A verdict that cannot fail is not worth a long wait."""
        return 0.25 if self.expects == "observed" else super().patience

    def rule(self, check: Check, headline: str, diagnose: Callable[[], Diagnosis] | None = None) -> None:
        self.checks.append(check)
        if check.verdict == "skipped":
            if self.skips_test:
                pytest.skip(self.skips_timing)
        elif check.timed and self.expects == "observed":
            self._allow(check, "observed")
        elif check.verdict == "refuted" and self.expects in ("refuted", "mode"):
            self._allow(check, self.expects)
            super().rule(check, headline)  # nobody will read the lines, so do not compile for them
        elif check.verdict in ERRORS and check.timed and not self.enforces_timing:
            check.allowance = "report"
        else:
            super().rule(check, headline, diagnose)

    def _allow(self, check: Check, allowance: Allowance) -> None:
        check.allowance = allowance
        check.note = "; ".join(filter(None, (self.reason, check.note)))

    @contextmanager
    def measuring(self, what: str, probe: Probe) -> Iterator[None]:
        try:
            yield
        except CannotMeasure as error:
            self.checks.append(
                Check(what, probe.label, "", "unmeasurable", note=str(error).partition("\n")[0])
            )
            raise

    @contextmanager
    def timing(self, what: str, probe: Probe) -> Iterator[None]:
        if self.skips_timing:
            pytest.skip(f"this test needs a time, and {self.skips_timing} is set")
        with _turn() if self._takes_turns else nullcontext(), self.measuring(what, probe):
            yield

    def skip_exact(self, what: str, subject: str) -> bool:
        if self._options.probe:
            self.checks.append(
                Check(what, subject, "", "skipped", note=f"--jitfold-probe {self._options.probe}")
            )
        return bool(self._options.probe)

    def saw(self, probe: Probe, figures: Mapping[str, float], ran: Code | None = None) -> None:
        if probe not in self._subjects:
            names = (probe.label + f" #{n}" * (n > 1) for n in itertools.count(1))
            self._subjects[probe] = next(name for name in names if name not in self.figures)
        found = self.figures.setdefault(self._subjects[probe], Figures())
        found.values.update(figures)
        found.listing = "".join(self.keep(probe.code))
        found.hashes_strings = probe.code.mentions("_numba_hashsecret")
        found.cached_callees |= bool(ran and ran.runs_own_copies)

    def timed(self, ours: Probe, theirs: Probe, speedup: Speedup) -> None:
        for probe, seconds in zip((ours, theirs), speedup.seconds, strict=True):
            name = probe.label.partition("(")[0].strip()
            self.sides.append(Side(name, seconds[:: len(seconds) // _MOST_SAMPLES + 1], speedup.from_python))

    def keep(self, code: Code) -> list[str]:
        if not self._options.machine:
            return []
        name = listing_id(code.bare_listing)
        self.listings[name] = code.bare_listing
        return [name]


@contextmanager
def _turn() -> Iterator[None]:
    """One timing at a time on this host, across xdist workers and parallel tox environments."""
    import filelock

    with filelock.FileLock(
        Path(tempfile.gettempdir(), f"jitfold-timing-{getpass.getuser()}.lock"), poll_interval=0.005
    ):
        yield
