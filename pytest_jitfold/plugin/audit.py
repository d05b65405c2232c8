"""`--jitfold-audit`: record what a package compiles while its own tests run."""

from __future__ import annotations

import gc
import hashlib
import importlib.util
import os
import sys
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any

import pytest

from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.results.records import Audit, Kernel, Spot

if TYPE_CHECKING:
    from pytest_jitfold.engine.watch import Specialisation, Watcher


class Auditor:
    def __init__(self, config: pytest.Config, packages: tuple[str, ...]) -> None:
        self._config, self._packages = config, packages
        self._watcher: Watcher | None = None
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        # We wait for Numba's import instead of causing it: a conftest.py may set its environment first.
        if "numba" in sys.modules:
            raise pytest.UsageError(
                "Numba was imported before the audit could start, so functions may have been missed. "
                "Run pytest in a process of its own, and disable (-p no:NAME) any plugin that imports Numba."
            )
        sys.meta_path.insert(0, self)
        self._stack.callback(lambda: sys.meta_path.remove(self) if self in sys.meta_path else None)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "numba":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # this may be someone only asking whether Numba is there
        execute = spec.loader.exec_module

        def execute_and_watch(module: Any) -> None:
            execute(module)
            from pytest_jitfold.engine.watch import Watcher

            self._watcher = Watcher()
            self._stack.enter_context(self._watcher.watching())

        spec.loader.exec_module = execute_and_watch
        return spec

    def audits(self) -> dict[str, Audit]:
        option = self._config.option
        names = [os.path.basename(argument.rstrip("/\\")) for argument in self._config.args]
        chosen = (names, option.keyword, option.markexpr, option.deselect, getattr(option, "lf", False))
        audits = {
            package: Audit(hashlib.sha256(repr(chosen).encode()).hexdigest()[:8])
            for package in self._packages
        }
        gc.freeze()  # or each full collection would walk all that the compiler has left behind
        self._stack.callback(gc.unfreeze)
        for each in self._watcher.seen if self._watcher else ():
            parts = each.module.split(".")
            is_test = any(part in ("tests", "conftest") or part.startswith("test_") for part in parts[1:])
            for package, audit in audits.items():
                if f"{each.module}.".startswith(f"{package}.") and not is_test:
                    audit.add(each.name, self._read(each))
        return audits

    def _read(self, specialisation: Specialisation) -> Kernel:
        from pytest_jitfold.measure import structure
        from pytest_jitfold.measure.code import Code
        from pytest_jitfold.measure.sources import place_of, text_of

        if specialisation.is_object_mode:
            return Kernel(error="It runs in object mode, so its work is done by the interpreter.")
        try:
            code = Code(specialisation.entries())
            found = structure.findings(code)
        except CannotMeasure as error:
            return Kernel(error=str(error))
        spots: dict[tuple[str, str, str], Spot] = {}
        # A vector loop comes with scalar loops for its remainder. The Python loop counts as the best of them.
        order = {"scalar loop": 0, "gather loop": 1, "vector loop": 2}
        # LLVM also copies a loop for when its inner loops are empty. A cost counts where it weighs least.
        for each in sorted(found, key=lambda each: (order.get(each.kind, 0), each.gain > 0, -each.gain)):
            place, text = (
                (place_of(each.line), text_of(each.line)) if each.line else (f"in {each.function}", "")
            )
            key = ("loop" if each.kind in order else each.kind, place, each.callee)
            minor = each.minor and (key not in spots or spots[key].minor)
            spots[key] = Spot(each.kind, place, text, each.callee, each.gain, each.remedy, minor)
        assert self._watcher
        inherited = self._watcher.inherited_fastmath(specialisation)
        return Kernel(code.size, sorted(spots.values()), "", specialisation.fastmath, inherited)
