"""The claims of one run, in detail."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_jitfold.report import wording
from pytest_jitfold.report.charts import Charts
from pytest_jitfold.report.markdown import block, link, table, text
from pytest_jitfold.results.records import Check, Claim, Run, topic_of

Cases = dict[str, Claim]


def case_of(test: str) -> str:
    return test.partition("::")[2].partition("[")[2].removesuffix("]")


def function_of(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0]}"


def heading(test: str, claim: Claim) -> str:
    return ": ".join(filter(None, (claim.id, claim.text or function_of(test).partition("::")[2])))


def grouped(claims: Cases) -> dict[tuple[str, str], Cases]:
    """The cases of each claim, by topic and heading, in reading order."""
    groups: dict[tuple[str, str], Cases] = {}
    for test in sorted(
        claims, key=lambda test: (topic_of(test), wording.natural(claims[test].id), wording.natural(test))
    ):
        groups.setdefault((topic_of(test), heading(test, claims[test])), {})[test] = claims[test]
    return groups


def details(run: Run, charts: Charts | None) -> Iterator[str]:
    topics: dict[str, dict[str, Cases]] = {}
    for (topic, title), cases in grouped(run.claims).items():
        topics.setdefault(topic, {})[title] = cases
    for topic, groups in topics.items():
        yield f"## {text(topic or 'Claims')}"
        yield from map(text, run.topics.get(topic, "").split("\n\n"))
        ratios = [
            (f"{claim.id} {check.subject.partition('(')[0]} {case_of(test)}".strip(), check)
            for cases in groups.values()
            for test, claim in cases.items()
            for check in claim.checks
            if check.limits and check.value
        ]
        if charts and ratios:
            yield charts.ratios(ratios)
        for title, cases in groups.items():
            yield from _claim(title, cases, charts)


def _claim(title: str, cases: Cases, charts: Charts | None) -> Iterator[str]:
    yield f"### {text(title)}"
    articles = "; ".join(dict.fromkeys(claim.article for claim in cases.values() if claim.article))
    tests = ", ".join(dict.fromkeys(map(function_of, cases)))
    yield (
        f"Verdict: **{wording.outcome(cases.values())}**. "
        + f"The article: {text(articles)}. " * bool(articles)
        + f"Test: {text(tests)}"
    )
    rows: list[list[str]] = []
    notes: dict[str, int] = {}
    for test, claim in cases.items():
        case = text(case_of(test))
        rows += [[case, *_cells(check, notes)] for check in claim.checks]
        if claim.outcome != "passed" or not claim.checks:
            reason = _note(claim.message, notes) if claim.outcome == "skipped" else ""
            rows.append([case, "", "the test", "", "", "", _verdict(claim.verdict) + reason, ""])
        if not any(check.listings for check in claim.checks):  # figures that only the test's own checks used
            links = [
                link(name.partition("(")[0], f"listings/{f.listing}.txt")
                for name, f in claim.figures.items()
                if f.listing
            ]
            rows[-1][-1] = ", ".join(dict.fromkeys(links))
    yield table(["Case", "Subject", "Measure", "Bound", "Ours", "Stopwatch", "Verdict", "Code"], rows)
    yield "\n".join(f"{number}. {text(note)}" for note, number in notes.items())
    for test, claim in cases.items():
        if claim.outcome in ("failed", "crashed"):
            yield block(f"{test}\n{claim.message}")
    if charts:
        drawn = [(test, check) for test, claim in cases.items() for check in claim.checks if check.series]
        for test, check in drawn[-1:]:  # the largest case
            chart = charts.series(check)
            yield chart and f"Case {text(case_of(test))}:\n\n" * bool(case_of(test)) + chart


def _cells(check: Check, notes: dict[str, int]) -> list[str]:
    observed = check.allowance == "observed" and check.verdict != "measured"
    verdict = f"observed: {check.verdict}" if observed else _verdict(check.verdict)
    return [
        text(wording.shortened(check.subject)),
        text(check.what),
        text(wording.shortened(check.bound)),
        wording.value(check),
        f"{wording.ratio(check.stopwatch)}x" if check.stopwatch else "",
        verdict + _note(check.note, notes),
        ", ".join(
            link(label, f"listings/{name}.txt")
            for label, name in zip(("this", "other"), check.listings, strict=False)
        ),
    ]


def _verdict(verdict: str) -> str:
    return verdict if verdict in ("holds", "measured") else f"**{verdict}**"


def _note(note: str, notes: dict[str, int]) -> str:
    return f" (note {notes.setdefault(note, len(notes) + 1)})" if note else ""
