"""Assert what the compiler did to your Numba code."""

from typing import TYPE_CHECKING, Any

from pytest_jitfold.errors import CannotMeasure, ClaimFailed, Inconclusive, ResultsDiffer

if TYPE_CHECKING:
    from pytest_jitfold.call import Call
    from pytest_jitfold.plugin.fixture import Jitfold

__all__ = ["Call", "CannotMeasure", "ClaimFailed", "Inconclusive", "Jitfold", "ResultsDiffer"]


def __getattr__(name: str) -> Any:
    # pytest imports this package in every run, and most runs must not pay for Numba.
    if name == "Call":
        from pytest_jitfold.call import Call

        return Call
    if name == "Jitfold":
        from pytest_jitfold.plugin.fixture import Jitfold

        return Jitfold
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
