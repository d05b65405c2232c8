"""What got worse between two runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pytest_jitfold.results.records import Check, Claim, Environment, Figures, Kernel, Run, Spot

_T = TypeVar("_T")

ACROSS_VERSIONS = 0.25
_NEVER_MORE = ("allocations", "leaked")
_IN_LOOPS = ("calls in loops", "refcounts in loops")
_NOT_EXECUTED = ("code bytes", "allocated bytes")


class Change(NamedTuple):
    where: str
    what: str
    old: float | str = ""
    new: float | str = ""
    listings: tuple[str, str] | None = None
    lines: tuple[str, ...] = ()


@dataclass
class Comparison:
    old: Environment
    new: Environment
    regressions: list[Change] = field(default_factory=list)
    improvements: list[Change] = field(default_factory=list)
    drift: list[Change] = field(default_factory=list)  # worse or different, but not enough to fail
    added: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    compared: int = 0

    @property
    def across_versions(self) -> bool:
        return (self.old.versions, self.old.llvm) != (self.new.versions, self.new.llvm)


def baseline_for(environment: Environment, stored: Iterable[Run]) -> Run | str:
    """The run to compare with, or why there is none."""
    same_kind = [
        run
        for run in stored
        if (run.environment.target, run.environment.mode) == (environment.target, environment.mode)
    ]
    if not same_kind:
        return f"there is no stored run for target {environment.target} and mode {environment.mode}"
    usable = [run for run in same_kind if run.environment.same_compiler_target(environment)]
    if not usable:
        was, now = (
            f"{e.architecture} {e.compiles_for} (features {e.features}{', ' * bool(e.settings)}{e.settings})"
            for e in (same_kind[0].environment, environment)
        )
        remedy = "--jitfold-target makes runners agree"
        return f"the stored run was compiled for {was}, and this one for {now}; {remedy}"
    return max(
        usable, key=lambda run: (run.environment.versions == environment.versions, run.environment.order)
    )


def compare(
    old: Run,
    new: Run,
    tolerance: float = 0.02,
    ratio_tolerance: float | None = None,
    is_gone: Callable[[str, Claim], bool] = lambda test, claim: True,
) -> Comparison:
    found = Comparison(old.environment, new.environment)
    found.vanished = [
        test for test, claim in old.claims.items() if test not in new.claims and is_gone(test, claim)
    ]
    for test, claim in new.claims.items():
        before = old.claims.get(test)
        if claim.verdict in ("skipped", "timing skipped", "partly judged"):
            found.skipped.append(f"{test} ({claim.message or claim.verdict})")
        if before is None:
            found.added.append(test)
        elif claim.outcome != "skipped":
            found.compared += 1
            share = tolerance if claim.tolerance is None else claim.tolerance
            _compare_claims(found, test, before, claim, share, ratio_tolerance)
    for package, audit in new.audits.items():
        stored = old.audits[package].kernels if package in old.audits else {}
        found.vanished += [name for name in stored if name not in audit.kernels]
        for name, kernel in audit.kernels.items():
            if name in stored:
                found.compared += 1
                _compare_kernels(found, name, stored[name], kernel)
            else:
                found.added.append(name)
    return found


def _pairs(old: Iterable[_T], new: Iterable[_T], *keys: Callable[[_T], object]) -> list[tuple[_T, _T]]:
    """Match by the first key, in order, and what is left by the next."""
    pairs, before, after = [], list(old), list(new)
    for key in keys:
        waiting: dict[object, list[_T]] = {}
        for item in reversed(before):
            waiting.setdefault(key(item), []).append(item)
        unmatched = []
        for item in after:
            if waiting.get(key(item)):
                pairs.append((waiting[key(item)].pop(), item))
            else:
                unmatched.append(item)
        before, after = [item for items in waiting.values() for item in reversed(items)], unmatched
    return pairs


def _name(subject: str) -> str:
    """Without its signature, since a changed signature is a common cause of a regression."""
    return subject.partition("(")[0]


def _compare_claims(
    found: Comparison, test: str, old: Claim, new: Claim, tolerance: float, ratio_tolerance: float | None
) -> None:
    if old.outcome == "passed" and new.outcome != "passed":
        found.regressions.append(
            Change(test, "verdict", old.verdict, new.verdict, lines=tuple(new.message.splitlines()))
        )
    elif old.outcome in ("failed", "crashed") and new.outcome == "passed":
        found.improvements.append(Change(test, "verdict", old.verdict, new.verdict))
    for before, after in _pairs(
        old.checks, new.checks, lambda c: (c.what, c.subject), lambda c: (c.what, _name(c.subject))
    ):
        if new.outcome == "passed":
            _compare_checks(found, test, before, after, tolerance, ratio_tolerance)
    for (_, was), (subject, now) in _pairs(
        old.figures.items(), new.figures.items(), lambda f: f[0], lambda f: _name(f[0])
    ):
        _compare_figures(found, f"{test}: {subject}", was, now, tolerance)


def _compare_checks(
    found: Comparison, test: str, old: Check, new: Check, tolerance: float, ratio_tolerance: float | None
) -> None:
    allowances = {old.allowance, new.allowance}
    if "observed" in allowances or "skipped" in (old.verdict, new.verdict):
        return
    what = f"{new.what} of {new.subject}" if new.subject else new.what
    if old.verdict != new.verdict and "holds" in (old.verdict, new.verdict) and "report" not in allowances:
        changes = found.regressions if old.verdict == "holds" else found.improvements
        changes.append(Change(test, what, old.verdict, new.verdict))
    elif old.value is None or new.value is None or old.value == new.value:
        return
    elif new.timed and ratio_tolerance is not None and len(new.limits) == 1 and old.low and new.high:
        if new.high < old.low * (1 - ratio_tolerance):
            found.regressions.append(Change(test, what, old.value, new.value))
    elif new.worse and new.exact and abs(new.value - old.value) > tolerance * abs(old.value):
        better = new.worse == ("higher" if new.value < old.value else "lower")
        changes = (
            found.improvements if better else found.drift if found.across_versions else found.regressions
        )
        changes.append(Change(test, what, old.value, new.value))


def _compare_figures(found: Comparison, where: str, old: Figures, new: Figures, tolerance: float) -> None:
    seeds = (found.old.hash_seed, found.new.hash_seed)
    reseeded = new.hashes_strings and (seeds[0] != seeds[1] or not seeds[0])
    for name, after in new.values.items():
        before = old.values.get(name, after)
        if before == after:
            continue
        relinked = old.cached_callees != new.cached_callees and name not in _NOT_EXECUTED
        loosely = found.across_versions or relinked
        if name in _NEVER_MORE:
            worse = fails = after > before
        elif name == "vector share":
            lost = before >= 0.05 and after < before / 2
            shrank = after < before * (1 - tolerance) - 0.005
            slower = new.values["instructions"] > old.values["instructions"]
            worse, fails = after < before, lost or (shrank and slower and not loosely and not reseeded)
        else:
            worse = after > before
            if reseeded and name not in _NOT_EXECUTED:
                fails = name in _IN_LOOPS and not before
            elif loosely:
                fails = name in ("instructions", *_IN_LOOPS) and after >= before * (
                    1 + max(ACROSS_VERSIONS, tolerance)
                )
            else:
                fails = after > before * (1 + tolerance)
        notable = name in _NEVER_MORE or abs(after - before) > tolerance * before
        if worse and fails:
            found.regressions.append(Change(where, name, before, after, (old.listing, new.listing)))
        elif notable:
            (found.drift if worse else found.improvements).append(Change(where, name, before, after))


def _compare_kernels(found: Comparison, name: str, old: Kernel, new: Kernel) -> None:
    if old.error or new.error:
        if old.error != new.error:
            changes = found.improvements if not new.error else found.drift if old.error else found.regressions
            changes.append(Change(name, "code", old.error or "readable", new.error or "readable"))
        return
    if old.size != new.size:
        found.drift.append(Change(name, "code bytes", old.size, new.size))
    # Then the order of the tests changed the code, not the commit.
    by_order = old.inherits_fastmath != new.inherits_fastmath and old.fastmath == new.fastmath

    def worse(change: Change, spots: list[Spot]) -> None:
        drifted = found.across_versions and spots and all(spot.minor for spot in spots)
        changes = found.drift if by_order or drifted else found.regressions
        changes.append(change._replace(lines=tuple(map(str, spots))))

    def of(kernel: Kernel, *kinds: str) -> list[Spot]:
        return [spot for spot in kernel.spots if spot.kind in kinds]

    def beyond(spots: list[Spot], others: list[Spot]) -> list[Spot]:
        """Matched by text, so that moved lines stay the same spot."""
        matched = {id(spot) for _, spot in _pairs(others, spots, lambda spot: (spot.text, spot.callee))}
        return [spot for spot in spots if id(spot) not in matched]

    before, after = of(old, "vector loop"), of(new, "vector loop")
    plain_before, plain_after = (of(kernel, "scalar loop", "gather loop") for kernel in (old, new))
    if len(after) < len(before) and len(plain_after) > len(plain_before):  # else the loop itself is gone
        worse(Change(name, "vector loops", len(before), len(after)), beyond(plain_after, plain_before))
    elif len(after) > len(before):
        found.improvements.append(Change(name, "vector loops", len(before), len(after)))
    for kind in ("allocation", "refcount", "call"):
        before, after = of(old, kind), of(new, kind)
        counts = [Counter(spot.callee for spot in spots) for spots in (before, after)]
        grew = (
            counts[1].keys() - counts[0].keys()
            if found.across_versions and kind == "call"
            else counts[1] - counts[0]
        )
        if grew:
            spots = beyond([spot for spot in after if spot.callee in grew], before)
            worse(Change(name, f"{kind}s in loops", len(before), len(after)), spots)
        elif len(after) < len(before):
            found.improvements.append(Change(name, f"{kind}s in loops", len(before), len(after)))
