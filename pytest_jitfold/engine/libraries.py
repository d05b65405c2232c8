"""The shared libraries of this process: who owns an address, and where they keep `malloc`."""

from __future__ import annotations

import ctypes
import mmap
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from pytest_jitfold.engine import elf


class _DlInfo(ctypes.Structure):
    _fields_ = [
        ("path", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("start", ctypes.c_void_p),
    ]


class Owner(NamedTuple):
    path: str
    base: int
    symbol: str


def address(function: object) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0  # type: ignore[arg-type]


@cache
def c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None, use_errno=True)


@cache
def owner(target: int) -> Owner | None:
    """The library that holds an address. None for JIT code and the heap."""
    info = _DlInfo()
    if sys.platform == "win32" or not c_library().dladdr(ctypes.c_void_p(target), ctypes.byref(info)):
        return None
    return Owner(info.path.decode(), info.base, info.symbol.decode() if info.start == target else "")


def private_symbol(inside: int, name: str) -> int | None:
    """The address of a symbol that the library around `inside` has, but does not export."""
    library = owner(inside)
    file = library and elf.Elf.open(library.path)
    if not library or not file:
        return None
    for table in file.find(elf.SYMTAB):
        for index in file.symbols_named(table, name):
            return library.base + int(file.symbols(table)[index]["value"])
    return None


@contextmanager
def redirected(replacements: Mapping[str, int]) -> Iterator[None]:
    """Make every library but Python's own call other functions for these imports. Linux only."""
    with open("/proc/self/maps") as maps:
        rows = [line.rstrip("\n").split(maxsplit=5) for line in maps]
    python = owner(address(ctypes.pythonapi.PyMem_RawMalloc))
    slots, read_only = {}, []
    for span, access, *_, path in rows:
        start, end = (int(edge, 16) for edge in span.split("-"))
        read_only += [(start, end)] * ("w" not in access)
        library = owner(start) if ".so" in path else None
        if library and library.base == start and (not python or start != python.base):
            slots.update({start + at: name for at, name in _import_slots(path, tuple(replacements))})
    locked = {slot for slot in slots if any(low <= slot < high for low, high in read_only)}
    saved = {}
    try:
        for slot, name in slots.items():
            saved[slot] = _swap(slot, replacements[name], slot in locked)
        yield
    finally:
        for slot, original in saved.items():
            _swap(slot, original, slot in locked)


@cache
def _import_slots(path: str, names: tuple[str, ...]) -> list[tuple[int, str]]:
    file = None if path.endswith(" (deleted)") else elf.Elf.open(path)
    if not file:
        return []
    wanted = {
        index: name
        for table in file.find(elf.DYNSYM)
        for name in names
        for index in file.symbols_named(table, name)
    }
    slots = []
    for table in file.find(elf.RELA):
        rows = file.relocations(table)
        # GLOB_DAT and JUMP_SLOT, on x86-64 and on AArch64
        rows = rows[np.isin(rows["symbol"], list(wanted)) & np.isin(rows["type"], (6, 7, 1025, 1026))]
        slots += [(offset, wanted[symbol]) for offset, _, symbol, _ in rows.tolist()]
    return slots


def _swap(slot: int, value: int, locked: bool) -> int:
    def protect(access: int) -> None:
        page = ctypes.c_void_p(slot - slot % mmap.PAGESIZE)
        if locked and c_library().mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), access):
            raise OSError(ctypes.get_errno(), "mprotect failed on an import table")

    protect(mmap.PROT_READ | mmap.PROT_WRITE)
    cell = ctypes.c_uint64.from_address(slot)
    original, cell.value = cell.value, value
    protect(mmap.PROT_READ)
    return original
