"""The machine code that Numba has loaded, found by address.

On Linux, LLVM lists every object it loads for debuggers. That list has what Numba itself throws
away: cache hits, and the loops of ufuncs. Elsewhere we have only the objects that Numba keeps.
"""

from __future__ import annotations

import ctypes
import sys
from bisect import bisect_right, insort
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from pytest_jitfold.engine import elf, libraries
from pytest_jitfold.engine.objects import ObjectFile, Section, Symbol, read_object

_PRIVATE = b"jitfold_"  # marks our own objects, which are never subjects
_RECURSION_SLOT = ".numba.unresolved$"


@dataclass(frozen=True)
class Routine:
    """One function of an object file."""

    file: ObjectFile
    section: Section
    symbol: Symbol

    @property
    def address(self) -> int:
        return self.section.address + self.symbol.offset


class _Index:
    def __init__(self) -> None:
        self.spans: list[tuple[int, int, int]] = []  # start, end and key of each code section
        self.files: dict[int, bytes | ObjectFile] = {}  # read on first use

    def find(self, address: int) -> Routine | None:
        at = bisect_right(self.spans, address, key=lambda span: span[0]) - 1
        if at < 0 or address >= self.spans[at][1]:
            return None
        start, _, key = self.spans[at]
        file = self.files[key]
        if isinstance(file, bytes):
            file = self.files[key] = read_object(file)
        for section in file.sections:
            if section.address == start and (symbol := section.symbol_at(address - start)):
                return Routine(file, section, symbol)
        return None

    def add_listed(self, descriptor: int) -> None:
        entry = ctypes.c_uint64.from_address(descriptor + 16).value
        while entry:
            following, _, start, size = (ctypes.c_uint64 * 4).from_address(entry)
            if entry not in self.files:
                data = ctypes.string_at(start, size)
                self.files[entry] = b"" if _PRIVATE in data and b"_ZN" not in data else data
                for _, _, flags, address, _, length, *_ in elf.Elf(data).sections.tolist():
                    if flags & 4 and length and self.files[entry]:
                        insort(self.spans, (address, address + length, entry))
            entry = following

    def add_kept(self) -> None:
        for module in list(_engine()._ee._modules):
            data = _kept_object(module)
            if data and id(module) not in self.files:
                file = self.files[id(module)] = read_object(data)
                for section in file.sections:
                    for symbol in section.symbols:
                        found = symbol.is_function and not symbol.is_shared and _jit_address(symbol.name)
                        if found:
                            start = section.address = found - symbol.offset
                            insort(self.spans, (start, start + len(section.data), id(module)))
                            break


_index = _Index()


def routine_at(address: int) -> Routine | None:
    """The compiled function that holds this address. None for C libraries."""
    found = _index.find(address)
    if found or libraries.owner(address):
        return found
    with global_compiler_lock:
        if descriptor := _debugger_list():
            _index.add_listed(descriptor)
        else:
            _index.add_kept()
    return _index.find(address)


def address_of(name: str) -> int:
    """Where the linker sends a reference to this symbol. Zero if nowhere."""
    return _jit_address(name.removeprefix(_RECURSION_SLOT)) or llvm.address_of_symbol(name) or 0


def data_address_of(name: str) -> int:
    with global_compiler_lock:
        return int(_engine().get_global_value_address(name))


def _jit_address(name: str) -> int:
    with global_compiler_lock:
        return int(_engine().get_function_address(name))


def _engine() -> Any:
    return cpu_target.target_context.codegen()._engine


def _kept_object(module: Any) -> bytes | None:
    try:
        return module._CPUCodeLibrary__library._compiled_object
    except (AttributeError, ReferenceError):  # not a library's module, or the library is gone
        return None


@cache
def _debugger_list() -> int | None:
    if sys.platform != "linux":
        return None
    library, name = llvm.ffi.lib._lib, "__jit_debug_descriptor"
    if hasattr(library, name):  # exported where LLVM is a shared library of its own
        return libraries.address(getattr(library, name))
    return libraries.private_symbol(libraries.address(library.LLVMPY_CreateMCJITCompiler), name)
