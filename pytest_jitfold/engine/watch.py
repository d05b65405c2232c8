"""See every specialisation that Numba compiles or loads, for the audit."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from numba.core import types
from numba.core.ccallback import _CFuncCompiler
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from pytest_jitfold.engine import lines, loaded, subjects


@dataclass
class Specialisation:
    module: str
    name: str  # the same in every run: no line numbers, addresses or serial numbers
    result: Any
    fastmath: bool

    @property
    def is_object_mode(self) -> bool:
        return bool(self.result.objectmode)

    def entries(self) -> list[int]:
        symbol = self.result.fndesc.mangled_name
        loop = loaded.address_of(f"__ufunc__.{symbol}") or loaded.address_of(f"__gufunc__.{symbol}")
        return [loop] if loop else subjects.entries_of(self.result)[:2]


class Watcher:
    def __init__(self) -> None:
        self.seen: list[Specialisation] = []
        self._inheritors: dict[Any, str] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        add, compile_kernel, compile_callback = (
            Dispatcher.add_overload,
            UFuncDispatcher._compile_core,
            _CFuncCompiler.compile,
        )

        def on_overload(owner: Any, result: Any) -> None:
            add(owner, result)
            self._note(owner, result)

        def noting(original: Any) -> Any:
            return lambda owner, *args, **kwargs: self._note(owner, original(owner, *args, **kwargs))

        with ExitStack() as stack:
            stack.enter_context(lines.marking())
            stack.enter_context(patch.object(Dispatcher, "add_overload", on_overload))
            stack.enter_context(patch.object(UFuncDispatcher, "_compile_core", noting(compile_kernel)))
            stack.enter_context(patch.object(_CFuncCompiler, "compile", noting(compile_callback)))
            yield

    def _note(self, owner: Any, result: Any) -> Any:
        function = getattr(owner, "py_func", None)
        if inspect.isfunction(function):
            kinds = (kind for kind in result.signature.args if not isinstance(kind, types.Omitted))
            name = (
                f"{function.__module__}.{function.__qualname__.replace('.<locals>', '')}{_captured(function)}"
            )
            declared = owner.targetoptions.get("fastmath")
            if (
                declared is None
                and lines.is_users(function)
                and getattr(result.target_context, "fastmath", False)
            ):
                self._inheritors[result.library] = name
            signature = ", ".join(map(subjects.describe, kinds))
            self.seen.append(
                Specialisation(function.__module__ or "", f"{name}({signature})", result, bool(declared))
            )
        return result

    def inherited_fastmath(self, specialisation: Specialisation) -> list[str]:
        """A function that does not set `fastmath` takes it from the first caller that compiles it."""
        seen, pending = set(), [specialisation.result.library] if self._inheritors else []
        while pending:
            if (library := pending.pop()) not in seen:
                seen.add(library)
                pending += library._linking_libraries
        return sorted({self._inheritors[library] for library in seen if library in self._inheritors})


def _captured(function: Any) -> str:
    """What tells the closures of one factory apart."""
    shown = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
        if isinstance(value, (bool, int, float, type(None))) or (
            isinstance(value, str) and value.isidentifier()
        ):
            shown.append(f"{name}={value!r}")
        elif callable(value) and isinstance(getattr(value, "__name__", None), str):
            shown.append(f"{name}={value.__name__}")
    return f"[{', '.join(shown)}]" if shown else ""
