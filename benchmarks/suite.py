"""20 runs of `pytest claims/`. Goals: all agree on every verdict; measuring is at most a third of a run."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from statistics import median

from benchmarks import harness
from pytest_jitfold.results.records import Claim
from pytest_jitfold.results.store import Store

RUNS = 20


def _run() -> tuple[dict[str, float], dict[str, Claim]]:
    with harness.scratch() as folder:
        options = ("--jitfold-machine=m", f"--jitfold-reports={folder}", "--benchmark-quiet")
        output = harness.pytest(
            "claims",
            "-p",
            "benchmarks.shares",
            *options,
            may_fail=True,
            NUMBA_CACHE_DIR=str(folder / "cache"),
        )
        (run,) = Store(folder).runs("m").values()
    return json.loads(output.splitlines()[-1]), run.claims


def rows() -> harness.Rows:
    times, runs = zip(*(_run() for _ in range(RUNS)), strict=True)
    yield {"What": "a run", "Found": f"{median(sum(each.values()) for each in times):.0f} s"}
    for activity in times[0]:
        yield {"What": activity, "Found": f"{median(t[activity] / sum(t.values()) for t in times):.0%}"}
    cases: dict[str, Counter[str]] = defaultdict(Counter)
    observed: dict[str, Counter[str]] = defaultdict(Counter)
    for claims in runs:
        for test, claim in claims.items():
            cases[test][claim.verdict] += 1
            for number, check in enumerate(claim.checks, 1):
                if check.allowance == "observed":
                    observed[f"{test} #{number}"][check.verdict] += 1
    for what, seen in (("cases", cases), ("observed timings, which cannot fail,", observed)):
        varying = {test: dict(counts) for test, counts in seen.items() if max(counts.values()) < RUNS}
        yield {"What": f"{what} with one verdict", "Found": f"{len(seen) - len(varying)} of {len(seen)}"}
        yield from ({"What": test, "Found": counts} for test, counts in varying.items())
    yield {
        "What": "runs with a failure",
        "Found": sum(any(c.outcome == "failed" for c in r.values()) for r in runs),
    }
