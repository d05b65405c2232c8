"""Other tools, at their defaults, on our pairs. pytest runs this file for the two that are plugins."""

from __future__ import annotations

import json
import os
from typing import Any

import pytest

from benchmarks import harness
from benchmarks.pairs import PAIRS


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("trial", range(int(os.environ.get("TRIALS", 1))))
def test_side(benchmark: Any, trial: int, side: int) -> None:
    fn, *args = PAIRS[os.environ["PAIR"]]()[side]
    fn(*args)
    print(f"\nseconds {harness.seconds(benchmark, fn, *args)}")


def _in_fixture(output: str) -> float:
    return sum(float(line.split()[1]) for line in output.splitlines() if line.startswith("seconds "))


def pytest_benchmark(pair: str, trials: int = 1) -> tuple[float, list[dict[str, float]]]:
    """The seconds spent in its fixture, and each trial's ratio by each statistic."""
    with harness.scratch() as folder:
        options = ("-s", "-p", "no:codspeed", f"--benchmark-json={folder / 'out.json'}")
        output = harness.pytest(__file__, *options, cwd=folder, PAIR=pair, TRIALS=str(trials))
        stats = [each["stats"] for each in json.loads((folder / "out.json").read_text())["benchmarks"]]
    ratios = [
        {name: slow[name] / fast[name] for name in ("mean", "median", "min")}
        for fast, slow in zip(stats[::2], stats[1::2], strict=True)
    ]
    return _in_fixture(output), ratios


def codspeed_seconds(pair: str) -> float:
    with harness.scratch() as folder:
        options = ("-s", "--codspeed", "--codspeed-mode=walltime", f"--rootdir={folder}")
        return _in_fixture(harness.pytest(__file__, *options, cwd=folder, PAIR=pair))


def pyperf_seconds(pair: str) -> float:
    """Whole processes, since starting them is its method."""
    setup = "from benchmarks.pairs import PAIRS; fn, *args = PAIRS[{!r}]()[{}]; fn(*args)"
    return sum(
        harness.seconds(harness.python, "-m", "pyperf", "timeit", "-s", setup.format(pair, side), "fn(*args)")
        for side in (0, 1)
    )
