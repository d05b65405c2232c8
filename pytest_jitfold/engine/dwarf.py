"""The line tables of an object file (DWARF versions 2 to 4, as LLVM writes them).

An audit reads a table for every function of a library, which a general DWARF reader is too slow for.
"""

from __future__ import annotations

import io
import os
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pytest_jitfold.engine.objects import ObjectFile, Section


class Line(NamedTuple):
    path: str
    number: int


Rows = list[tuple[int, Line | None]]


@cache
def line_table(file: ObjectFile) -> dict[Section, Rows]:
    """For each code section, the offsets at which the line changes, in order."""
    table: dict[Section, Rows] = {}
    for section in file.sections:
        if section.name == ".debug_line":
            stream = io.BytesIO(section.data)
            starts = {
                reference.offset: (reference.section or 0, reference.target)
                for reference in section.references
            }
            while stream.tell() < len(section.data):
                for home, offset, line in _unit(stream, starts):
                    table.setdefault(file.sections[home], []).append((offset, line))
    return {
        section: sorted(rows, key=lambda row: (row[0], row[1] is not None)) for section, rows in table.items()
    }


def _unit(stream: io.BytesIO, starts: dict[int, tuple[int, int]]) -> Iterator[tuple[int, int, Line | None]]:
    def number(signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = stream.read(1)[0]
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value - (1 << shift) if signed and byte & 64 else value

    def string() -> str:
        return os.fsdecode(b"".join(iter(lambda: stream.read(1), b"\0")))

    length, version = struct.unpack("<IH4x", stream.read(10))
    end = stream.tell() - 6 + length
    if version > 4:
        stream.seek(end)
        return
    step, line_base, line_range, first_special = struct.unpack(
        "<BxxbBB" if version == 4 else "<BxbBB", stream.read(6 if version == 4 else 5)
    )
    operands = stream.read(first_special - 1)
    folders, paths = ["", *iter(string, "")], [""]
    for name in iter(string, ""):
        folder, _, _ = number(), number(), number()
        paths.append(os.path.join(folders[folder], name))
    home, offset, file, line = 0, 0, 1, 1
    while stream.tell() < end:
        code = stream.read(1)[0]
        if code >= first_special or code == 1:
            if code != 1:
                offset += (code - first_special) // line_range * step
                line += (code - first_special) % line_range + line_base
            yield home, offset, Line(paths[file], line) if line else None
        elif code == 0:
            size, at = number(), stream.tell()
            extended = stream.read(size)[0]
            if extended == 1:  # the end of a sequence
                yield home, offset, None
                file = line = 1
            elif extended == 2:
                home, offset = starts[at + 1]
        elif code == 3:
            line += number(signed=True)
        elif code == 8:
            offset += (255 - first_special) // line_range * step
        elif code == 9:
            offset += int.from_bytes(stream.read(2), "little")
        else:
            values = [number() for _ in range(operands[code - 1])]
            offset += values[0] * step if code == 2 else 0
            file = values[0] if code == 4 else file
