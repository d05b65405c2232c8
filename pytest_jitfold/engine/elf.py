"""The tables of a 64-bit little-endian ELF file, as NumPy arrays.

The same reader serves JIT objects by the thousand and shared libraries with 300,000 symbols.
General ELF libraries build an object per entry, which takes seconds for either.
"""

from __future__ import annotations

import mmap
import struct
from typing import Any

import numpy as np

MAGIC = b"\x7fELF"
SYMTAB, RELA, NOBITS, DYNSYM = 2, 4, 8, 11

_SECTION = np.dtype(
    {
        "names": ["name", "type", "flags", "address", "offset", "size", "link", "info", "align", "entry"],
        "formats": ["<u4", "<u4", "<u8", "<u8", "<u8", "<u8", "<u4", "<u4", "<u8", "<u8"],
    }
)
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])


class Elf:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data
        self.machine, table, count, self._names = struct.unpack_from("<18xH20xQ12xHH", data)
        self.sections = np.frombuffer(data, _SECTION, count, table)

    @classmethod
    def open(cls, path: str) -> Elf | None:
        """Map a file without reading it. None if it is not ELF."""
        with open(path, "rb") as file:
            if file.read(4) != MAGIC:
                return None
            return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def find(self, kind: int) -> list[int]:
        return np.flatnonzero(self.sections["type"] == kind).tolist()

    def content(self, index: int) -> bytes:
        section = self.sections[index]
        start, size = int(section["offset"]), int(section["size"])
        return b"" if section["type"] == NOBITS else self.data[start : start + size]

    def section_name(self, index: int) -> str:
        return self.string(self._names, int(self.sections[index]["name"]))

    def string(self, table: int, offset: int) -> str:
        start = int(self.sections["offset"][table]) + offset
        return self.data[start : self.data.find(b"\0", start)].decode(errors="replace")

    def symbols(self, index: int) -> Any:
        return self._table(index, _SYMBOL)

    def relocations(self, index: int) -> Any:
        return self._table(index, _RELOCATION)

    def symbols_named(self, index: int, name: str) -> list[int]:
        """Positions in a symbol table, without decoding the other names."""
        strings = self.sections[int(self.sections[index]["link"])]
        start = int(strings["offset"])
        end, wanted = start + int(strings["size"]), name.encode() + b"\0"
        offsets = []
        at = self.data.find(wanted, start, end)
        while at >= 0:  # linkers store a name as the tail of a longer one, so try every occurrence
            offsets.append(at - start)
            at = self.data.find(wanted, at + 1, end)
        names = self.symbols(index)["name"]
        return [int(position) for offset in offsets for position in np.flatnonzero(names == offset)]

    def _table(self, index: int, entry: np.dtype[Any]) -> Any:
        section = self.sections[index]
        return np.frombuffer(self.data, entry, int(section["size"]) // entry.itemsize, int(section["offset"]))
