"""The bridge to pytest-benchmark: our timed sides in its table and JSON, and its flags on our claims."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import pytest

from pytest_jitfold.results.records import Side


def skipped(config: pytest.Config) -> bool:
    return config.getoption("benchmark_skip", False) and not config.getoption("benchmark_only")


def disabled(config: pytest.Config) -> str:
    """The flag that turns timing off, if one does. That it turns itself off under xdist does not count."""
    if skipped(config):
        return "--benchmark-skip"
    off = config.getoption("benchmark_disable", False) and not config.getoption("benchmark_enable")
    return "--benchmark-disable" if off else ""


@contextmanager
def counted_as_benchmarks(config: pytest.Config, claims: list[Any]) -> Iterator[None]:
    """--benchmark-only skips every test that does not ask for the `benchmark` fixture."""
    only = config.getoption("benchmark_only", False)
    names = {
        item: item.fixturenames for item in claims if only and "jitfold" in getattr(item, "fixturenames", ())
    }
    for item, original in names.items():
        item.fixturenames = [*original, "benchmark"]
    try:
        yield
    finally:
        for item, original in names.items():
            item.fixturenames = original


def add_sides(config: pytest.Config, test: str, sides: list[Side]) -> None:
    """pytest-benchmark has no public way to take samples, and its fixture works once a test."""
    session = getattr(config, "_benchmarksession", None)
    if session is None:
        return
    from pytest_benchmark.stats import Metadata

    name, seen = test.rpartition("::")[2], Counter[str]()
    for side in sides:
        seen[side.name] += 1
        suffix = f":{side.name}" + f"#{seen[side.name]}" * (seen[side.name] > 1)
        fixture = SimpleNamespace(
            name=name + suffix,
            fullname=test + suffix,
            group=test,
            param=name.partition("[")[2].removesuffix("]") or None,
            params=None,
            extra_info={"timed_from": "Python" if side.from_python else "compiled loop"},
            cprofile_stats=None,
            has_error=False,
        )
        metadata = Metadata(fixture, 1, {})
        for seconds in side.seconds:
            metadata.update(seconds)
        session.benchmarks.append(metadata)
