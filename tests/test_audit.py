"""`--jitfold-audit` on a small package and its own tests."""

import json
import re

import pytest

from pytest_jitfold.results import gate
from pytest_jitfold.results.records import Audit, Environment, Kernel, Run, Spot

LIBRARY = """
import math
import numpy as np
from numba import guvectorize, jit, njit, prange, vectorize

@njit("void(f8[::1], f8[::1])", cache=True)
def eager(data, out):
    for i in range(data.size):
        out[i] = data[i] * 2

@njit(cache=True)
def norms(points, out):
    for r in range(points.shape[0]):
        out[r] = (points[r] ** 2).sum()

@njit(cache=True)
def guarded(data):
    for i in range(data.size):
        if data[i] < 0:
            raise ValueError("negative at " + str(i))

@njit
def amortised(table, n, m):
    for t in range(n):
        scratch = np.zeros(m)
        for i in range(n):
            for j in range(m):
                scratch[j] += table[i, j]
        table[t, 0] = scratch[t % m]

@njit
def tiled(table, row):
    for r in range(table.shape[0]):
        table[r, :] = row

@njit
def items(data):
    for value in data:
        yield value

@njit
def consumer(data):
    result = 0.0
    for value in items(data):
        result += math.sin(value)
    return result

def make(step):
    @njit
    def shifted(data):
        for i in range(data.size):
            data[i] += step
    return shifted

@njit(parallel=True)
def parallel(data):
    for i in prange(data.size):
        data[i] *= 3

@vectorize
def squared(x):
    return x * x

@guvectorize("void(f8[:], f8[:])", "(n)->()")
def first(row, out):
    out[0] = row[0]

@jit(forceobj=True)
def interpreted(x):
    return x
"""
TESTS = """
import numpy as np, pkg
def test_norms(): pkg.norms(np.ones((3, 3)), np.ones(3))
def test_guarded(): pkg.guarded(np.ones(3))
def test_amortised(): pkg.amortised(np.ones((3, 3)), 3, 3)
def test_tiled(): pkg.tiled(np.ones((3, 3)), np.ones(3)), pkg.consumer(np.ones(3))
def test_closures(): [pkg.make(step)(np.ones(3)) for step in (1, 2)]
def test_parallel(): pkg.parallel(np.ones(3))
def test_ufunc(): assert pkg.squared(np.ones(3)).sum() == 3
def test_object_mode(): assert pkg.interpreted(1) == 1
"""
AUDIT = ("--jitfold-audit=pkg", "--jitfold-machine=m")


@pytest.fixture
def audited(project):
    project.pytester.makepyfile(pkg=LIBRARY, test_pkg=TESTS)
    project.spawn(*AUDIT).assert_outcomes(passed=8)
    return project


def test_it_sees_every_kind_of_function_and_ranks_the_wins(audited):
    stored = json.loads(audited.run_file.read_text())["audits"]["pkg"]["kernels"]
    kernels = {name.partition("(")[0].removeprefix("pkg."): kernel for name, kernel in stored.items()}
    kinds = {name: {spot["kind"] for spot in kernel.get("spots", [])} for name, kernel in kernels.items()}
    for name in ("eager", "make.shifted[step=1]", "make.shifted[step=2]", "parallel", "squared"):
        assert kinds[name] == {"vector loop"}, name
    assert "allocation" in kinds["norms"]
    assert kinds["guarded"] == {"scalar loop"}
    assert not re.search("raise|concat|join|log10|strncpy", str(kernels["tiled"]["spots"]))
    assert "sin" in [spot.get("callee") for spot in kernels["consumer"]["spots"]]
    assert kernels["first"]["size"] > 0
    assert "object mode" in kernels["interpreted"]["error"]
    assert "what the code holds, not what ran" in audited.page
    assert "| 1 | pkg.py:13 | out[r] = " in audited.page
    assert "allocation" in kinds["amortised"]
    assert "np.zeros(m)" not in audited.page
    assert not list(audited.path.rglob("*.nbi"))


def test_only_structure_fails_the_gate(audited):
    audited.spawn().assert_outcomes(passed=8)  # warms the user's cache
    grown = LIBRARY.replace("import math", "import math\n\n\n").replace("data[i] * 2", "data[i] * 2.5 + 1")
    audited.pytester.makepyfile(pkg=grown)
    result = audited.spawn(*AUDIT, "--jitfold-check", "-n2")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["Compared 13 *no regression", "changed: pkg.eager*code bytes*"])

    audited.pytester.makepyfile(pkg=LIBRARY.replace("data[i] * 2", "math.sin(data[i])"))
    result = audited.spawn(*AUDIT, "--jitfold-check", "-k", "guarded")
    result.assert_outcomes(passed=1)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["regression: pkg.eager(*", "*vector loops: 1 -> 0*", "*pkg.py:8  out*sin*"])


def test_across_versions_a_minor_finding_is_only_listed():
    def run(numba, *spots):
        environment = Environment("", "", "", 1, 1, "3.11", numba, "", "", "", "")
        return Run(1, environment, audits={"pkg": Audit("", {"f": Kernel(1, list(spots))})})

    major, minor = Spot("refcount", "a.py:1", "x"), Spot("refcount", "a.py:2", "y", minor=True)
    assert gate.compare(run("0.65"), run("0.65", minor)).regressions
    assert gate.compare(run("0.65", minor), run("0.68", minor, major)).regressions
    drifted = gate.compare(run("0.65", major), run("0.68", minor, major))
    assert drifted.drift and not drifted.regressions


def test_a_package_that_compiled_nothing_is_an_error(project):
    project.pytester.makepyfile(pkg="", test_pkg="import pkg\ndef test_a(): pass")
    result = project.spawn(*AUDIT)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*saw no function of 'pkg' compiled*"])
