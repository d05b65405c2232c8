"""A user's project in a temporary folder, for the tests that go through pytest."""

import importlib
import json
import pkgutil
import sys
import textwrap

import pytest

import pytest_jitfold

HEADER = """
import os, numpy as np, pytest
from numba import njit
from tests.kernels import *
"""


class Project:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        self.reports = self.path / "reports"
        pytester.makeini("[pytest]")

    def write(self, source, name="test_claims"):
        self.pytester.makepyfile(**{name: HEADER + textwrap.dedent(source)})

    def run(self, *args):
        return self.pytester.runpytest_inprocess(*args)

    def spawn(self, *args):
        return self.pytester.runpytest_subprocess(*args, timeout=300)

    def record(self, *args):
        return self.run("--jitfold-machine=m", *args)

    def check(self, *args):
        return self.record("--jitfold-check", *args)

    @property
    def run_file(self):
        (path,) = self.reports.glob("m/runs/*.json")
        return path

    @property
    def claims(self):
        stored = json.loads(self.run_file.read_text("utf-8"))["claims"]
        return {test.partition("::")[2]: claim for test, claim in stored.items()}

    @property
    def page(self):
        return (self.reports / "m" / "README.md").read_text("utf-8")

    def stored_bytes(self):
        files = (path for path in self.reports.rglob("[!.]*") if path.is_file())
        return {path: path.read_bytes() for path in files}


@pytest.fixture(scope="session")
def _imported():
    """pytester unloads what a run in this process imported, which compiled modules do not survive."""
    ours = [module.name for module in pkgutil.walk_packages(pytest_jitfold.__path__, "pytest_jitfold.")]
    for name in (*ours, "matplotlib.backends.backend_svg", "matplotlib.figure", "pytest_benchmark.stats"):
        importlib.import_module(name)
    importlib.import_module("tests.kernels").plus_one(1)


@pytest.fixture
def project(pytester, monkeypatch, request, _imported):
    monkeypatch.setenv(
        "PYTHONPATH", str(request.config.rootpath), prepend=";" if sys.platform == "win32" else ":"
    )
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # tests rewrite files within one tick of the clock
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in ("GITHUB_STEP_SUMMARY", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    return Project(pytester)
