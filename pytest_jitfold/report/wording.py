"""How records are put into words, for every kind of output."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from pytest_jitfold.bounds import show
from pytest_jitfold.results.records import Audit, Check, Claim, Environment, Spot

MEANINGS = {
    "holds": "every assertion held",
    "refuted": "an assertion is false here, and the test says so and why",
    "observed": "its exact assertions held; its timing depends on the CPU, and is reported but cannot fail",
    "broken by mode": "it stopped holding in the mode that must break it",
    "timing skipped": "its exact assertions held, and its timings were not taken",
    "partly judged": "a probe left out some of its assertions, and the others held",
    "skipped": "it was not judged",
    "unchecked": "the test passed without an assertion of ours or an exact figure",
    "inconclusive": "a timing did not settle within its budget",
    "unmeasurable": "there is no honest figure for it",
    "failed": "the test failed",
    "crashed": "the process died during the test",
}
LIKELY_GAIN = 0.15


def tally(claims: Iterable[Claim]) -> str:
    return _counted(claim.verdict for claim in claims)


def outcome(cases: Collection[Claim]) -> str:
    """Of the cases of one claim, with what any observed timings came to."""
    seen = [check.verdict for claim in cases if claim.verdict == "observed" for check in claim.observations]
    return _briefly([claim.verdict for claim in cases]) + f" (timing: {_briefly(seen)})" * bool(seen)


def _briefly(verdicts: Sequence[str]) -> str:
    return verdicts[0] if len(set(verdicts)) == 1 else _counted(verdicts) or "not run"


def _counted(verdicts: Iterable[str]) -> str:
    counts = Counter(verdicts)
    return ", ".join(
        f"{counts[v]:,} {'hold' if v == 'holds' and counts[v] > 1 else v}" for v in MEANINGS if counts[v]
    )


def shortened(label: str) -> str:
    """Without a long signature, which would crowd out the rest of a table."""
    return re.sub(r"(?<=\w)\(.{28,}\)", "(…)", label)


def title(environment: Environment) -> str:
    extras = [part for part in (environment.target, environment.mode) if part not in ("host", "default")]
    return ", ".join(
        [f"Numba {environment.numba}", f"Python {environment.python.rpartition('.')[0]}", *extras]
    )


def ratio(value: float | None) -> str:
    if value is None:
        return "∞"
    return format(value, ",.0f" if value >= 100 else ".2f" if value >= 0.1 else ".2g")


def value(check: Check) -> str:
    if check.value is None:
        return ""
    if check.unit == "x":
        return f"{ratio(check.value)}x" + f" ({ratio(check.low)} to {ratio(check.high)})" * (
            check.low is not None
        )
    return show(check.value) + (check.unit if check.unit == "%" else f" {check.unit}".rstrip())


def natural(name: str) -> list[tuple[int, str]]:
    """Sorts G2 before G10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", name)]


def likeliest_wins(audit: Audit) -> list[tuple[Spot, str]]:
    """Each line once, with the shortest name among the functions that hold it."""
    best: dict[tuple[str, str], tuple[Spot, str]] = {}
    for name, kernel in sorted(audit.kernels.items(), key=lambda item: (item[1].size, item[0])):
        for spot in kernel.spots:
            key = (spot.place, spot.kind)
            if spot.gain >= LIKELY_GAIN and spot.text and (key not in best or spot.gain > best[key][0].gain):
                best[key] = (spot, name)
    return sorted(best.values(), key=lambda win: (-win[0].gain, natural(win[0].place)))
