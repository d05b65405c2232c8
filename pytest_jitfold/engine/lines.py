"""Python lines for machine code, without changing the code.

Numba's `debug=True` alters what is generated. We attach only line tables, and only to the user's
functions: whatever is inlined from Numba's own library then takes the line that called it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from llvmlite import ir
from numba.core import codegen, lowering, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

_LIBRARIES = tuple(os.path.dirname(module.__file__ or "") + os.sep for module in (numba, np))
_twins: dict[tuple[Any, str], Any] = {}


def is_users(function: Any) -> bool:
    return _is_users(function.__code__.co_filename)


def _is_users(path: str | None) -> bool:
    return bool(path) and not str(path).startswith(_LIBRARIES)


def twin_of(dispatcher: Any, purpose: str = "lines") -> Any:
    """A private dispatcher for the same function and options, which never touches the disk cache."""
    if (dispatcher, purpose) not in _twins:
        options = {k: v for k, v in dispatcher.targetoptions.items() if not k.endswith("_wrapper")}
        pipeline = dispatcher._compiler.pipeline_class
        twin = CPUDispatcher(dispatcher.py_func, dispatcher.locals, options, pipeline)
        _twins[dispatcher, purpose] = twin
        _twins[twin, purpose] = twin
        if not dispatcher._can_compile:
            with marking(twins=True):
                for signature in dispatcher.nopython_signatures:
                    twin.compile(signature)
            twin.disable_compile()
    return _twins[dispatcher, purpose]


@contextmanager
def marking(twins: bool = False) -> Iterator[None]:
    """Give line tables to what is compiled meanwhile. With `twins`, callees are compiled again too."""

    def marked_dispatcher(kind: Any) -> Any:
        original = kind._get_object()
        return (
            twin_of(original) if type(original) is CPUDispatcher and is_users(original.py_func) else original
        )

    with ExitStack() as stack:
        if twins:
            stack.enter_context(global_compiler_lock)
            stack.enter_context(patch.object(types.Dispatcher, "dispatcher", property(marked_dispatcher)))
        stack.enter_context(patch.object(lowering.Lower, "lower_inst", _lower_marked))
        stack.enter_context(patch.object(codegen.CPUCodeLibrary, "add_ir_module", _add_marked))
        yield


_lower_plain = lowering.Lower.lower_inst
_add_plain = codegen.CPUCodeLibrary.add_ir_module


def _add_marked(library: Any, module: Any) -> None:
    """A kernel that is inlined into a ufunc's loop keeps its lines only if that loop has a table too."""
    for function in module.functions:
        if (
            function.name.startswith(("__ufunc__", "__gufunc__"))
            and function.blocks
            and not function.metadata
        ):
            file = module.add_debug_info("DIFile", {"filename": "<loop>", "directory": ""})
            scope = _subprogram(module, function, file)
            _mark_calls(function, module.add_debug_info("DILocation", {"line": 0, "scope": scope}))
    _add_plain(library, module)


def _mark_calls(function: Any, location: Any) -> None:
    """LLVM wants a location on every call of a function that has a line table."""
    for block in function.blocks:
        for instruction in block.instructions:
            if isinstance(instruction, ir.CallInstr) and "dbg" not in instruction.metadata:
                instruction.set_metadata("dbg", location)


def _lower_marked(lower: Any, instruction: Any) -> None:
    # An array expression becomes a function whose line numbers are not those of its file.
    if not lower.context.enable_debuginfo and not lower.fndesc.qualname.startswith("__numba_array_expr"):
        _mark(lower, instruction.loc)
    _lower_plain(lower, instruction)


def _mark(lower: Any, where: Any) -> None:
    builder = lower.builder
    module, function = builder.module, builder.function
    scopes = vars(function).setdefault("jitfold_scopes", {})
    key = (where.filename, where.line)
    if key not in scopes:
        # Generated code has "<string>" for a file, and should take its caller's line.
        if not _is_users(where.filename) or where.filename == "<string>" or (where.line or 0) < 1:
            return
        file = module.add_debug_info("DIFile", {"filename": where.filename, "directory": ""})
        if not scopes:
            scopes[None] = _subprogram(module, function, file)
        block = module.add_debug_info(
            "DILexicalBlockFile", {"scope": scopes[None], "file": file, "discriminator": 0}
        )
        scopes[key] = module.add_debug_info("DILocation", {"line": where.line, "scope": block})
    if builder.debug_metadata is None:
        _mark_calls(function, scopes[key])
    builder.debug_metadata = scopes[key]


def _subprogram(module: Any, function: Any, file: Any) -> Any:
    if "llvm.dbg.cu" not in module.namedmetadata:
        for name, value in (("Dwarf Version", 4), ("Debug Info Version", 3)):
            module.add_named_metadata("llvm.module.flags", [ir.IntType(32)(2), name, ir.IntType(32)(value)])
    fields = {"language": ir.DIToken("DW_LANG_C"), "file": file, "emissionKind": ir.DIToken("LineTablesOnly")}
    unit = module.add_debug_info("DICompileUnit", {**fields, "isOptimized": True}, is_distinct=True)
    module.add_named_metadata("llvm.dbg.cu", unit)
    kind = module.add_debug_info("DISubroutineType", {"types": module.add_metadata([])})
    fields = {
        "name": "f",
        "file": file,
        "type": kind,
        "unit": unit,
        "isDefinition": True,
        "isOptimized": True,
    }
    subprogram = module.add_debug_info("DISubprogram", fields, is_distinct=True)
    function.set_metadata("dbg", subprogram)
    return subprogram
