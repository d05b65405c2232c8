"""A pytest run of one plain test, with the plugin and without, in 100 pairs. Goal: under 2% slower."""

import random
from statistics import median

from benchmarks import harness


def rows() -> harness.Rows:
    with harness.scratch() as folder:
        (folder / "test_plain.py").write_text("def test_plain(): assert 1 + 1 == 2")
        blocked = {
            "with": ["-p", "no:absent"],
            "without": ["-p", "no:jitfold"],
            "also without pytest-benchmark": ["-p", "no:jitfold", "-p", "no:benchmark"],
        }
        others = ["-p", "no:codspeed", "-p", "no:hypothesispytest", "-p", "no:xdist"]
        times: dict[str, list[float]] = {name: [] for name in blocked}
        for _ in range(100):
            for name in random.sample(list(blocked), len(blocked)):
                times[name].append(harness.seconds(harness.pytest, *blocked[name], *others, cwd=folder))
    for name, taken in times.items():
        added = median(ours / theirs for ours, theirs in zip(times["with"], taken, strict=True)) - 1
        yield {"Run": name, "Time": f"{median(taken) * 1e3:.0f} ms", "We add": f"{added:+.1%}"}
