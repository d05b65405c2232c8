"""An object file as sections, symbols and references, whatever its format."""

from __future__ import annotations

import itertools
import struct
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_jitfold.engine import elf


class Symbol(NamedTuple):
    offset: int
    size: int
    name: str
    is_function: bool
    is_shared: bool  # weak: the definition that runs may be in an object loaded earlier


class Reference(NamedTuple):
    """A relocation: the bytes at `offset` hold the address of `target` in `section`, or else of `name`."""

    offset: int
    name: str
    section: int | None
    target: int


@dataclass(eq=False)
class Section:
    name: str
    data: bytes
    address: int
    symbols: list[Symbol] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)

    def symbol_at(self, offset: int) -> Symbol | None:
        index = bisect_right(self.symbols, offset, key=lambda symbol: symbol.offset) - 1
        if index >= 0 and offset < self.symbols[index].offset + self.symbols[index].size:
            return self.symbols[index]
        return None

    def references_in(self, start: int, end: int) -> list[Reference]:
        low, high = (bisect_left(self.references, at, key=lambda ref: ref.offset) for at in (start, end))
        return self.references[low:high]


@dataclass(eq=False)
class ObjectFile:
    architecture: str
    sections: list[Section]

    def __post_init__(self) -> None:
        for section in self.sections:
            section.symbols.sort()
            section.references.sort(key=lambda ref: ref.offset)


def read_object(data: bytes) -> ObjectFile:
    """Numba emits ELF on Linux and Windows, and Mach-O on macOS."""
    return _read_elf(elf.Elf(data)) if data.startswith(elf.MAGIC) else _read_macho(data)


def _read_elf(file: elf.Elf) -> ObjectFile:
    headers = file.sections.tolist()
    sections = [Section(file.section_name(i), file.content(i), header[3]) for i, header in enumerate(headers)]
    (table,) = file.find(elf.SYMTAB)
    targets: list[tuple[str, int | None, int]] = []
    for name_at, info, _, index, value, size in file.symbols(table).tolist():
        name = file.string(headers[table][6], name_at)
        defined = 0 < index < len(sections)
        targets.append((name, index if defined else None, value if defined else 0))
        if defined and size:
            sections[index].symbols.append(Symbol(value, size, name, info & 15 == 2, info >> 4 == 2))
    is_x86 = file.machine == 62
    for index in file.find(elf.RELA):
        for offset, kind, symbol, addend in file.relocations(index).tolist():
            name, home, value = targets[symbol]
            bias = 4 if is_x86 and kind in (2, 4) else 0  # PC-relative, counted from the end of the field
            sections[headers[index][7]].references.append(
                Reference(offset, name, home, value + addend + bias)
            )
    return ObjectFile(
        {62: "x86_64", 183: "aarch64"}.get(file.machine, f"ELF machine {file.machine}"), sections
    )


def _read_macho(data: bytes) -> ObjectFile:
    cpu, commands = struct.unpack_from("<4xI8xI", data)
    headers: list[tuple[Any, ...]] = []
    entries: list[tuple[Any, ...]] = []
    strings, at = 0, 32
    for _ in range(commands):
        command, size = struct.unpack_from("<II", data, at)
        if command == 0x19:  # a segment, followed by its sections
            headers += struct.iter_unpack("<16s16xQQI4xII16x", data[at + 72 : at + size])
        elif command == 0x2:  # the symbol table
            table, count, strings = struct.unpack_from("<III", data, at + 8)
            entries += struct.iter_unpack("<IxBHQ", data[table : table + 16 * count])
        at += size
    sections = [
        Section("." + name.strip(b"_\0").decode(), data[offset : offset + size], 0)
        for name, _, size, offset, _, _ in headers
    ]
    targets: list[tuple[str, int | None, int]] = []
    starts: list[dict[int, tuple[str, bool]]] = [{} for _ in sections]
    for name_at, ordinal, flags, value in entries:
        name = data[strings + name_at : data.index(b"\0", strings + name_at)].decode(errors="replace")
        offset = value - headers[ordinal - 1][1] if ordinal else 0
        targets.append((name.removeprefix("_"), ordinal - 1 if ordinal else None, offset))
        if ordinal and not name.startswith("ltmp"):
            starts[ordinal - 1][offset] = (targets[-1][0], bool(flags & 0x80))
    for section, (*_, table, count), named in zip(sections, headers, starts, strict=True):
        # Mach-O stores no sizes: a symbol ends where the next begins.
        for start, end in itertools.pairwise([*sorted(named), len(section.data)]):
            name, weak = named[start]
            section.symbols.append(Symbol(start, end - start, name, section.name == ".text", weak))
        for offset, info in struct.iter_unpack("<iI", data[table : table + 8 * count]):
            index, is_named, is_address = info & 0xFFFFFF, info >> 27 & 1, info >> 28 == 0
            stored = int.from_bytes(section.data[offset : offset + 8], "little") if is_address else 0
            if is_named:
                name, home, value = targets[index]
                section.references.append(Reference(offset, name, home, value + stored))
            elif is_address:
                section.references.append(Reference(offset, "", index - 1, stored - headers[index - 1][1]))
    return ObjectFile("x86_64" if cpu & 0xFF == 7 else "aarch64", sections)
