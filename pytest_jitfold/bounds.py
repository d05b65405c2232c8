"""The bounds that users give, checked before anything is measured."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any

__tracebackhide__ = True


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "[]") -> Any:
    """A finite number between `low` and `high`. `ends` says which of them are allowed, as in "[)"."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    real = float(value)
    excluded = [end for end, bracket in zip((low, high), ends, strict=True) if bracket in "()"]
    if not math.isfinite(real) or not low <= real <= high or real in excluded:
        limits = [f"{'at least' if ends[0] == '[' else 'above'} {low:g}"] * (low > -math.inf)
        limits += [f"{'at most' if ends[1] == ']' else 'below'} {high:g}"] * (high < math.inf)
        raise ValueError(f"{name}={value!r} makes no sense: it must be {' and '.join(['finite', *limits])}.")
    return int(value) if isinstance(value, numbers.Integral) else real


def plain(value: Any) -> Any:
    """A bool or a NumPy scalar as a Python number."""
    value = value.item() if getattr(value, "shape", None) == () else value
    return int(value) if isinstance(value, bool) else value


@dataclass(frozen=True)
class Bound:
    at_least: float | None
    at_most: float | None

    @classmethod
    def of(cls, exactly: Any, at_least: Any, at_most: Any, lowest: float = -math.inf) -> Bound:
        words = {"exactly": exactly, "at_least": at_least, "at_most": at_most}
        given = {
            word: number(word, plain(value), lowest) for word, value in words.items() if value is not None
        }
        if not given:
            raise TypeError("A bound is missing. Give exactly=, at_most= or at_least=.")
        if "exactly" in given:
            if len(given) > 1:
                raise TypeError("exactly= cannot be combined with at_most= or at_least=.")
            return cls(given["exactly"], given["exactly"])
        if given == {"at_least": lowest}:
            raise ValueError(f"at_least={lowest:g} holds for everything. Give a higher bound, or at_most=.")
        if given.get("at_least", -math.inf) > given.get("at_most", math.inf):
            raise ValueError(f"No value is both at least {at_least} and at most {at_most}.")
        return cls(given.get("at_least"), given.get("at_most"))

    def admits(self, value: float) -> bool:
        return (self.at_least is None or value >= self.at_least) and (
            self.at_most is None or value <= self.at_most
        )

    def __str__(self) -> str:
        if self.at_least == self.at_most:
            return f"exactly {show(self.at_most)}"
        ends = (("at least", self.at_least), ("at most", self.at_most))
        return " and ".join(f"{words} {show(value)}" for words, value in ends if value is not None)


def show(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{round(value):,}" if value == round(value) or abs(value) >= 1000 else f"{value:.4g}"
