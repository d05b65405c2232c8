"""20 runs of `pytest claims/`. Goals: all agree on every verdict; measuring is at most a third of a run."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Generator
from statistics import median

import pytest
from numba.core import event

from benchmarks import harness
from pytest_jitfold.results.store import Store

RUNS = 20


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main() -> Generator[None, object, object]:
    """As a plugin of those runs, this times Numba's compiler."""
    compiling, started = event.TimingListener(), time.perf_counter()
    with event.install_listener("numba:compile", compiling):
        status = yield
    print(json.dumps([time.perf_counter() - started, compiling.duration]))
    return status


def rows() -> harness.Rows:
    times, verdicts = [], []
    for _ in range(RUNS):
        with harness.scratch() as folder:
            options = ("--jitfold-machine=m", f"--jitfold-reports={folder}", "--benchmark-quiet")
            output = harness.pytest("claims", "-p", __name__, *options, NUMBA_CACHE_DIR=str(folder / "cache"))
            times.append(json.loads(output.splitlines()[-1]))
            (run,) = Store(folder).runs("m").values()
        verdicts.append(run.claims)
    whole, compiling = map(median, zip(*times, strict=True))
    yield {"What": "a run", "Found": f"{whole:.0f} s, of which Numba compiles for {compiling:.0f} s"}
    yield {
        "What": "all else: measuring, fixtures, pytest, the report",
        "Found": f"{1 - compiling / whole:.0%}",
    }
    seen = {test: Counter(claims[test].verdict for claims in verdicts) for test in verdicts[0]}
    flapping = {test: dict(counts) for test, counts in seen.items() if len(counts) > 1}
    yield {
        "What": "cases with one verdict in all runs",
        "Found": f"{len(seen) - len(flapping)} of {len(seen)}",
    }
    yield from ({"What": test, "Found": counts} for test, counts in flapping.items())
    observed = [
        {claims[test].observations[index].verdict for claims in verdicts if claims[test].observations}
        for test, claim in verdicts[0].items()
        for index in range(len(claim.observations))
    ]
    steady = sum(len(each) == 1 for each in observed)
    yield {
        "What": "observed timings, which cannot fail, with one verdict",
        "Found": f"{steady} of {len(observed)}",
    }
