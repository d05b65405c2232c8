"""A pytest plugin that prints the seconds of a run, split by what was being done."""

from __future__ import annotations

import functools
import inspect
import json
import time
from collections import defaultdict
from collections.abc import Callable, Generator
from typing import Any

import pytest
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from pytest_jitfold import Call, Jitfold

_seconds: dict[str, float] = defaultdict(float)
_doing = ["the claims' own Python, and pytest"]
_since = time.perf_counter()


def _book() -> None:
    global _since
    before, _since = _since, time.perf_counter()
    _seconds[_doing[-1]] += _since - before


def _booked(function: Callable[..., Any], activity: str) -> Callable[..., Any]:
    @functools.wraps(function)
    def timed(*args: Any, **kwargs: Any) -> Any:
        _book()
        _doing.append(activity)
        try:
            return function(*args, **kwargs)
        finally:
            _book()
            _doing.pop()

    return timed


def pytest_configure() -> None:
    for compiler in (Dispatcher, CFunc, UFuncDispatcher):
        compiler.compile = _booked(compiler.compile, "Numba compiling")
    for owner in (Jitfold, *Call.__mro__[:-1]):
        for name, member in list(vars(owner).items()):
            if inspect.isfunction(member):
                setattr(owner, name, _booked(member, "measuring"))
            elif isinstance(member, property) and member.fget:
                setattr(owner, name, property(_booked(member.fget, "measuring")))


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish() -> Generator[None]:
    _book()
    _doing.append("storing and rendering")
    yield


def pytest_unconfigure() -> None:
    _book()
    print(json.dumps(_seconds))
