"""What happens to a verdict. In a script it is simply raised; under pytest it is also recorded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from pytest_jitfold.errors import CannotMeasure, ClaimFailed, Inconclusive, ResultsDiffer
from pytest_jitfold.results.records import Check

if TYPE_CHECKING:
    from pytest_jitfold.measure.code import Code
    from pytest_jitfold.measure.diagnosis import Diagnosis
    from pytest_jitfold.measure.probe import Probe
    from pytest_jitfold.measure.timing import Speedup

__tracebackhide__ = True

ERRORS = {"refuted": ClaimFailed, "inconclusive": Inconclusive, "differs": ResultsDiffer}


class Judge:
    most_evidence: int | None = 10
    skips_timing = ""  # the reason, if it does
    cross_checks = False
    records_agreement = False  # also where a timing implies it

    @property
    def patience(self) -> float:
        """The seconds that a timing without a budget of its own may take."""
        return 3.0

    def rule(self, check: Check, headline: str, diagnose: Callable[[], Diagnosis] | None = None) -> None:
        if check.verdict in ERRORS:
            raise ERRORS[check.verdict]("\n  ".join([headline, *self._explain(diagnose)]))

    def _explain(self, diagnose: Callable[[], Diagnosis] | None) -> list[str]:
        try:
            found = diagnose() if diagnose else None
        except CannotMeasure as error:  # the verdict stands without its evidence
            return [f"(no lines: {error})"]
        if not found:
            return []
        shown = found.evidence[: self.most_evidence]
        hidden = len(found.evidence) - len(shown)
        return [*shown, *[f"... and {hidden} more; -vv shows all"] * bool(hidden), *found.advice]

    def measuring(self, what: str, probe: Probe) -> AbstractContextManager[object]:
        """Surrounds an exact measurement."""
        return nullcontext()

    def timing(self, what: str, probe: Probe) -> AbstractContextManager[object]:
        return nullcontext()

    def skip_exact(self, what: str, subject: str) -> bool:
        return False

    def saw(self, probe: Probe, figures: Mapping[str, float], ran: Code | None = None) -> None:
        """Exact figures that the test asked for."""

    def timed(self, ours: Probe, theirs: Probe, speedup: Speedup) -> None:
        """The samples of a timing."""

    def keep(self, code: Code) -> list[str]:
        """The id under which the report links to this listing."""
        return []
