"""Look inside the containers that live in Numba's memory."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any

import numba
from numba.core import types

_MANY = 5_000  # from here on, compiling a loop is sooner done than a call from Python for each item


@numba.njit
def _unloaded(items: Any) -> Any:
    return [item for item in items]  # noqa: C416 - list() would give a typed List again


@numba.njit
def _items(table: Any) -> Any:
    return [key for key in table], [value for value in table.values()]  # noqa: C416


def is_container(value: Any) -> bool:
    """Whether `contents` can look inside."""
    kind = None if isinstance(value, type) else inspect.getattr_static(value, "_numba_type_", None)
    return kind is not None and not callable(value)


def contents(value: Any) -> Any:
    """A typed container, jitclass instance or struct as a list, set or dict. Anything else as it is."""
    if isinstance(value, numba.typed.List):
        return _unloaded(value) if len(value) > _MANY else list(value)
    if isinstance(value, numba.typed.Dict):
        return dict(zip(*_items(value), strict=True)) if len(value) > _MANY else dict(value)
    kind = None if isinstance(value, type) else getattr(value, "_numba_type_", None)
    if isinstance(kind, types.ClassInstanceType):
        return {name: getattr(value, name) for name in kind.struct}
    if isinstance(kind, types.StructRef):
        return {name: _getter(name)(value) for name in kind.field_dict}
    if isinstance(kind, getattr(types, "SetType", ())):
        return set(value)
    return value


@cache
def _getter(name: str) -> Any:
    return numba.njit(lambda struct: getattr(struct, name))
