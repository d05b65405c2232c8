"""The entry point that pytest loads in every run. All else is imported when a run turns out to use us."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from pytest_jitfold.plugin import options

if TYPE_CHECKING:
    from pytest_jitfold.plugin.fixture import Jitfold
    from pytest_jitfold.plugin.runner import Runner
    from pytest_jitfold.plugin.session import Session


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # Numba reads its environment at import, which a conftest.py may trigger.
    options.prepare_compiler(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "claim(text, id=, article=, breaks_in=, skip_in=, tolerance=): a claim for the jitfold report.",
    )
    chosen = config.stash[options.KEY] = options.resolve(config)
    if chosen.machine or chosen.audit:
        _runner(config)
    if config.getoption("dist", "no") != "no":
        config.pluginmanager.register(_Listener(config))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    claims = list(filter(options.is_claim, items))
    if not claims:
        return (yield)
    from pytest_jitfold.plugin import benchmark

    _runner(config)
    with benchmark.counted_as_benchmarks(config, claims):
        return (yield)


@pytest.fixture
def jitfold(request: pytest.FixtureRequest) -> Jitfold:
    """`jitfold(fn, *args, **kwargs)` gives a `Call` whose checks go into the report."""
    from pytest_jitfold.plugin.fixture import Jitfold

    return Jitfold(_runner(request.config).recording(request.node))


class _Listener:
    """An xdist controller collects nothing, so it learns of claims from the first report of one."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "jitfold") and not self.config.pluginmanager.has_plugin("jitfold-session"):
            _session(self.config).pytest_runtest_logreport(report)


def _session(config: pytest.Config) -> Session:
    from pytest_jitfold.plugin.session import Session

    session = Session(config)
    config.pluginmanager.register(session, "jitfold-session")
    return session


def _runner(config: pytest.Config) -> Runner:
    from pytest_jitfold.plugin.runner import Runner

    runner = config.pluginmanager.get_plugin("jitfold-runner")
    if not isinstance(runner, Runner):
        runner = Runner(config, None if hasattr(config, "workerinput") else _session(config).receive)
        config.pluginmanager.register(runner, "jitfold-runner")
    return runner
