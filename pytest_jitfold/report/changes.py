"""A comparison of two runs, as text."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable, Iterator

from pytest_jitfold.bounds import show
from pytest_jitfold.report import wording
from pytest_jitfold.results.gate import Change, Comparison

_MOST_LISTED, _MOST_DIFFS, _DIFF_LINES = 20, 10, 60
Listings = Callable[[str], str]


def describe(found: Comparison, old: Listings, new: Listings, everything: bool = False) -> Iterator[str]:
    most = None if everything else _MOST_LISTED
    yield f"Compared {found.compared:,} with the stored run of {wording.title(found.old)}: " + (
        f"{len(found.regressions):,} REGRESSED" if found.regressions else "no regression"
    )
    if found.across_versions:
        yield f"This run has other versions ({wording.title(found.new)}), so small drift is allowed."
    shown: set[tuple[str, str]] = set()
    for where, group in itertools.groupby(found.regressions, key=lambda change: change.where):
        changes = list(group)
        yield f"regression: {where}"
        for change in changes:
            yield f"  {_values(change)}"
            yield from (f"    {line}" for line in change.lines)
        pair = changes[0].listings
        if pair and pair not in shown and (everything or len(shown) < _MOST_DIFFS):
            shown.add(pair)
            yield from (f"    {line}" for line in _diff(old(pair[0]), new(pair[1]), everything))
    lists = {
        "improved": [f"{change.where}: {_values(change)}" for change in found.improvements],
        "changed": [f"{change.where}: {_values(change)}" for change in found.drift],
        "new": found.added,
        "skipped": found.skipped,
        "vanished": found.vanished,
    }
    for label, items in lists.items():
        yield from (f"{label}: {item}" for item in items[:most])
        if most and len(items) > most:
            yield f"{label}: ... and {len(items) - most:,} more; -v shows all"


def _values(change: Change) -> str:
    old, new = change.old, change.new
    if isinstance(old, str) or isinstance(new, str):
        return f"{change.what}: {old} -> {new}"
    return f"{change.what}: {show(old)} -> {show(new)}" + (f" ({new / old - 1:+.1%})" if old > 0 else "")


def _diff(old: str, new: str, everything: bool) -> list[str]:
    if not old or not new:
        return ["(a listing is missing from the store)"]
    if old == new:
        return ["(the machine code is unchanged, so the arguments or a C library are the cause)"]
    rows = list(difflib.unified_diff(old.splitlines(), new.splitlines(), "stored", "now", n=2, lineterm=""))
    if everything or len(rows) <= _DIFF_LINES:
        return rows
    return [*rows[:_DIFF_LINES], f"... and {len(rows) - _DIFF_LINES:,} more lines; -v shows all"]
