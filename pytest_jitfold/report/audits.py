"""An audit's part of a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from pytest_jitfold.report import wording
from pytest_jitfold.report.markdown import table, text
from pytest_jitfold.results.records import Audit, Run

_MOST_WINS = 30


def wins(run: Run) -> Iterator[str]:
    for package, audit in run.audits.items():
        yield f"## Likeliest wins in {text(package)}"
        yield (
            "This is what the code holds, not what ran: a loop here may be cold in your program. "
            "Each row happens on every iteration of a loop, and is ranked by a guess at its share of that "
            "loop's time. Time a fix before you keep it."
        )
        ranked = wording.likeliest_wins(audit)[:_MOST_WINS]
        rows = [
            [
                rank,
                text(spot.place),
                text(spot.text),
                f"{spot.kind} in a loop",
                text(name.partition("(")[0]),
                text(spot.remedy),
            ]
            for rank, (spot, name) in enumerate(ranked, 1)
        ]
        yield table(["", "Line", "Source", "Finding", "Function", "Remedy"], rows) if rows else "None found."


def details(run: Run) -> Iterator[str]:
    for package, audit in run.audits.items():
        yield f"## Every specialisation of {text(package)}"
        yield (
            "With its callees, and without error paths. Loops are the innermost ones, counted by Python "
            "line. The last columns give the lines that are vectorised, or allocate, count references or "
            "call inside a loop."
        )
        yield table(
            ["Function", "Bytes", "Loops", "Vectorised", "Allocations", "Refcounts", "Calls"], _rows(audit)
        )
        unread = [
            f"- {text(name)}: {text(kernel.error)}" for name, kernel in audit.kernels.items() if kernel.error
        ]
        if unread:
            yield from ("### Could not be read", "\n".join(unread))


def _rows(audit: Audit) -> Iterator[list[object]]:
    for name, kernel in audit.kernels.items():
        if not kernel.error:
            kinds = Counter(spot.kind for spot in kernel.spots)
            places = [
                text(
                    ", ".join(
                        f"{spot.callee} {spot.place}".strip() for spot in kernel.spots if spot.kind == kind
                    )
                )
                or "-"
                for kind in ("vector loop", "allocation", "refcount", "call")
            ]
            yield [
                text(name),
                f"{kernel.size:,}",
                sum(n for kind, n in kinds.items() if "loop" in kind),
                *places,
            ]
