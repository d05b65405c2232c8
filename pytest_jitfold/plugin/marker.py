"""The `claim` marker."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import pytest

from pytest_jitfold.bounds import number
from pytest_jitfold.modes import MODES

__tracebackhide__ = True


@dataclass
class Marker:
    text: str = ""
    id: str = ""
    article: str = ""
    breaks_in: tuple[str, ...] = ()
    skip_in: tuple[str, ...] = ()
    tolerance: float | None = None


def read(item: pytest.Item) -> Marker:
    """A marker adds to, and overrides, those further out: parameter, test, class, module."""
    given: dict[str, Any] = {}
    for mark in (mark for node in item.listchain() for mark in node.own_markers if mark.name == "claim"):
        if len(mark.args) > 1:
            raise TypeError("claim() takes one text; give the rest by keyword.")
        given |= dict(zip(["text"], mark.args, strict=False)) | dict(mark.kwargs)
    known = [field.name for field in fields(Marker)]
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"claim() has no {name}=. It takes {', '.join(known)}.")
        if name == "tolerance":
            given[name] = value if value is None else number("tolerance", value, 0, 1)
        elif name.endswith("_in"):
            given[name] = (value,) if isinstance(value, str) else tuple(value or ())
            if unknown := [mode for mode in given[name] if mode not in MODES]:
                raise ValueError(
                    f"claim({name}={unknown[0]!r}) names no mode. The modes are {', '.join(MODES)}."
                )
        else:
            given[name] = "" if value is None else str(value)
    return Marker(**given)
