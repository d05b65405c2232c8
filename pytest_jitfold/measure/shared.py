"""State that every call would share, since we can neither copy nor restore it. A call must not change it."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pytest_jitfold.engine.containers import is_container
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.agreement import difference, snapshot
from pytest_jitfold.measure.arguments import Arguments, is_copied_whole, is_plain_array, leaves


def captured_by(fn: Callable[..., Any]) -> dict[str, Any]:
    """The arrays and Numba containers that a Python function names without being passed them."""
    found: dict[str, Any] = {}
    while isinstance(fn, partial):
        found |= {f"bound argument {at}": value for at, value in enumerate(fn.args, 1)} | fn.keywords
        fn = fn.func
    owner = getattr(fn, "__self__", None)
    if not inspect.ismodule(owner):
        found["self"] = owner
        found |= {f"self.{name}": value for name, value in getattr(owner, "__dict__", {}).items()}
    with suppress(TypeError, ValueError):  # it is not written in Python, or a variable is not yet assigned
        variables = inspect.getclosurevars(fn)
        found |= {name: parameter.default for name, parameter in inspect.signature(fn).parameters.items()}
        found |= {**variables.globals, **variables.nonlocals}
    return {name: value for name, value in found.items() if is_plain_array(value) or is_container(value)}


def handed_out_twice(first: Arguments, second: Arguments) -> dict[str, Any]:
    """What two sets of arguments that should both be new have in common, apart from what we can copy."""
    known = {id(leaf) for leaf in leaves(first.values)}
    return {
        f"argument {position}" + f", item {at}" * (leaf is not value): leaf
        for position, value in enumerate(second.values, 1)
        for at, leaf in enumerate(leaves(value))
        if id(leaf) in known and not (is_copied_whole(leaf) or is_plain_array(leaf))
    }


def _state(value: Any) -> Any:
    if is_plain_array(value):  # it may be larger than memory
        return [zlib.crc32(buffer.data.data) for buffer in Arguments((value,), {}).buffers]
    return snapshot(value)


@contextmanager
def unchanged(values: Mapping[str, Any], label: str, remedy: str) -> Iterator[None]:
    before = {name: _state(value) for name, value in values.items()}
    yield
    for name, value in values.items():
        if difference(before[name], _state(value), "", exact=True):
            raise CannotMeasure(f"{label} changes {name}, so no two calls would do the same work. {remedy}")
