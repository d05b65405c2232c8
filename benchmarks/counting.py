"""Exact instruction counts of a sort. Goals: 25x sooner than callgrind, 5x the plain run, flat memory."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from benchmarks import harness, pairs
from pytest_jitfold import Call

SCRIPT = """import numpy as np, numba
sort = numba.njit(lambda data: np.sort(data))
data = np.random.default_rng(0).random(1_000_000)
"""


@njit
def ordered(data: Any) -> Any:
    return np.sort(data)


def peak_after(rounds: int) -> tuple[int, int]:
    instructions = Call(pairs.mixed, 1, rounds).executed.instructions
    # Unlike getrusage, this leaves out the peak of the parent.
    return instructions, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def rows() -> harness.Rows:
    ours = SCRIPT + "from pytest_jitfold import Call; Call(sort, data).executed.instructions"
    whole = min(harness.seconds(harness.python, "-c", ours) for _ in range(3))
    with harness.scratch() as folder:
        command = ("valgrind", "--tool=callgrind", sys.executable, "-c", SCRIPT + "sort(data)")
        peer = harness.seconds(harness.run, *command, cwd=folder)
    yield {
        "What": "whole process",
        "Ours": f"{whole:.2f} s",
        "Beside": f"callgrind {peer:.0f} s, {peer / whole:.0f}x",
    }

    subjects: dict[str, tuple[Any, ...]] = {
        "a sort": (ordered, np.random.default_rng(0).random(1_000_000)),
        "a tight loop": (pairs.mixed, 1, 100_000_000),
        "a sum": (pairs.along_columns, np.ones((10_000, 10_000), np.int8)),
    }
    for name, (fn, *args) in subjects.items():
        plain, call = min(harness.seconds(fn, *args) for _ in range(3)), Call(fn, *args)
        counted = harness.seconds(getattr, call, "executed")
        yield {
            "What": f"`executed` of {name}, {call.executed.instructions:,} instructions",
            "Ours": f"{counted:.2f} s",
            "Beside": f"plain run {plain:.2f} s, {counted / plain:.1f}x",
        }
    for instructions, megabytes in (harness.in_new_process(peak_after, n) for n in (10**3, 10**9)):
        yield {"What": f"peak memory, {instructions:,} instructions", "Ours": f"{megabytes} MB"}
