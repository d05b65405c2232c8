"""Processes and clocks that the benchmarks share."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
Rows = Iterator[Mapping[str, object]]

_BURSTS = """import random, time
while True:
    until = time.perf_counter() + random.uniform(0.001, 0.05)
    while time.perf_counter() < until: pass
    time.sleep(random.uniform(0.001, 0.05))"""


def seconds(action: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    started = time.perf_counter()
    action(*args, **kwargs)
    return time.perf_counter() - started


def run(*command: object, cwd: Path = ROOT, may_fail: bool = False, **variables: str) -> str:
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, int(may_fail)):
        raise RuntimeError(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def python(*arguments: object, **options: Any) -> str:
    return run(sys.executable, *arguments, **options)


def pytest(*arguments: object, **options: Any) -> str:
    return python("-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments, **options)


def in_new_process(function: Callable[..., Any], *args: object) -> Any:
    call = f"from {function.__module__} import {function.__name__} as f; result = f(*{args!r})"
    return json.loads(python("-c", f"{call}; import json; print(json.dumps(result))"))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def bursty_neighbour() -> Iterator[None]:
    """Pins this process, and what it starts, to one core, which it shares with bursts of 1 to 50 ms."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with subprocess.Popen([sys.executable, "-c", _BURSTS]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()
            os.sched_setaffinity(0, cores)
