"""Whether two calls gave the same answer."""

from __future__ import annotations

import array
import copy
import numbers
import reprlib
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from pytest_jitfold.engine.containers import contents

# What a reordered sum needs, by the size of the narrower float.
_TOLERANCE = {2: 1e-1, 4: 1e-2}
_DOUBLE_TOLERANCE = 1e-6
_NUMERIC = (numbers.Number, np.generic, np.ndarray)
_CHUNK = 1 << 16  # elements compared at a time, so that temporaries stay in the cache


def snapshot(value: Any) -> Any:
    """The value as plain data that no later call can change."""
    return as_data(value, copy.deepcopy)


def as_data(value: Any, keep: Callable[[Any], Any] = lambda mutable: mutable, depth: int = 8) -> Any:
    """Containers and instances as lists and dicts."""
    if isinstance(value, (int, float, str)) or not depth:
        return value
    value = contents(value)
    if isinstance(value, np.ma.MaskedArray):
        hidden = np.ma.getmaskarray(value)
        value = {"mask": hidden, "unmasked": value.compressed()} if hidden.any() else value.data
    elif isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, (np.ndarray, np.void, set, bytearray)):
        return keep(value)
    if isinstance(value, array.array):
        return np.array(value)
    if isinstance(value, (list, tuple, deque)):
        return [as_data(item, keep, depth - 1) for item in value]
    if isinstance(value, Mapping):
        return {key: as_data(item, keep, depth - 1) for key, item in value.items()}
    with suppress(TypeError, ValueError), memoryview(value) as view:  # Numba takes anything with a buffer
        return value if view.readonly else view.tobytes()
    if is_dataclass(type(value)):
        return as_data({f.name: getattr(value, f.name) for f in fields(value) if f.compare}, keep, depth - 1)
    is_plain = type(value).__eq__ in (object.__eq__, SimpleNamespace.__eq__)
    if is_plain and hasattr(value, "__dict__") and not callable(value):
        return as_data(vars(value), keep, depth - 1)
    return value


def difference(ours: Any, theirs: Any, where: str, exact: bool = False) -> str | None:
    """The first place at which two snapshots disagree, in words. None if they agree."""
    if ours is theirs:
        return None
    if isinstance(ours, list) and isinstance(theirs, list):
        if len(ours) != len(theirs):
            return f"{where} has {len(ours):,} items against {len(theirs):,}"
        pairs = [
            (index, a, b) for index, (a, b) in enumerate(zip(ours, theirs, strict=True)) if not _equal(a, b)
        ]
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        if ours.keys() != theirs.keys():
            return f"{where} has other keys: {reprlib.repr(ours.keys() ^ theirs.keys())}"
        pairs = [(key, value, theirs[key]) for key, value in ours.items() if not _equal(value, theirs[key])]
    elif all(isinstance(value, (*_NUMERIC, list)) for value in (ours, theirs)):
        return _array_difference(np.asanyarray(ours), np.asanyarray(theirs), where, exact)
    elif not any(isinstance(value, np.ndarray) for value in (ours, theirs)) and np.all(ours == theirs):
        return None
    else:
        return f"{where} is {reprlib.repr(ours)} against {reprlib.repr(theirs)}"
    return next(filter(None, (difference(a, b, f"{where}[{key!r}]", exact) for key, a, b in pairs)), None)


def _equal(ours: Any, theirs: Any) -> bool:
    return isinstance(ours, (int, float, str)) and type(ours) is type(theirs) and ours == theirs


def _array_difference(ours: Any, theirs: Any, where: str, exact: bool) -> str | None:
    if ours.shape != theirs.shape:
        return f"{where} has shape {ours.shape} against {theirs.shape}"
    if ours.dtype.names or theirs.dtype.names:
        columns = [{name: each[name] for name in each.dtype.names or ()} for each in (ours, theirs)]
        return difference(columns[0], columns[1], where, exact)
    floats = [np.finfo(each.dtype).bits // 8 for each in (ours, theirs) if each.dtype.kind in "fc"]
    rounds = floats and not exact and {ours.dtype.kind, theirs.dtype.kind} <= set("biufc")
    flat = np.ravel(ours), np.ravel(theirs)
    typical = cache(lambda: _typical_size(*flat))
    for start in range(0, ours.size, _CHUNK):
        a, b = (each[start : start + _CHUNK] for each in flat)
        same = np.asarray(a == b)
        if not same.all():
            same = same | ((a != a) & (b != b))
            if rounds:
                same = same | _close(a, b, _TOLERANCE.get(min(floats), _DOUBLE_TOLERANCE), typical())
        if not same.all():
            index = np.unravel_index(start + np.argmin(same), ours.shape)
            place = f"{where}[{', '.join(map(str, index))}]" if index else where
            return f"{place} is {ours[index]} against {theirs[index]}"
    return None


def _typical_size(ours: Any, theirs: Any) -> float:
    sample = np.random.default_rng(0).integers(ours.size, size=_CHUNK) if ours.size > _CHUNK else slice(None)
    size = np.maximum(np.abs(ours[sample]), np.abs(theirs[sample]))
    finite = size[np.isfinite(size)]
    return float(np.median(finite)) if finite.size else 0


def _close(ours: Any, theirs: Any, tolerance: float, typical: float) -> Any:
    size = np.maximum(np.abs(ours), np.abs(theirs))
    # A sum that cancels to almost nothing keeps the rounding error of its terms, which we take to
    # be of the array's typical size.
    with np.errstate(all="ignore"):
        return np.isfinite(size) & (np.abs(ours - theirs) <= tolerance * np.maximum(size, typical * 1e-3))
