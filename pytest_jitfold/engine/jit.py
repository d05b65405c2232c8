"""Load our own helper code, with none of Numba's optimisation passes."""

from __future__ import annotations

import sys
from collections.abc import Callable

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock

SYMBOL_PREFIX = "_" if sys.platform == "darwin" else ""

# Never unloaded: the index of loaded code identifies objects by where LLVM keeps them.
_engines: list[object] = []


@global_compiler_lock
def load_ir(source: str, optimise: int = 1) -> Callable[[str], int]:
    """Compile a module, and return a lookup from symbol to address."""
    module = llvm.parse_assembly(source)
    module.triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(module.triple).create_target_machine(opt=optimise, jit=True)
    # llvmlite's memory manager keeps code and data close enough for relative addressing.
    engine = llvm.create_mcjit_compiler(module, machine, use_lmm=True)
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_global_value_address


def load_assembly(lines: list[str]) -> Callable[[str], int]:
    llvm.initialize_native_asmparser()
    return load_ir('module asm "' + "\\0A".join(lines) + '"', optimise=0)
