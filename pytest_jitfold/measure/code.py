"""The machine code of a specialisation, and of the compiled functions that it can reach."""

from __future__ import annotations

import ctypes
import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache, cached_property

import capstone

from pytest_jitfold.engine import libraries, loaded, names
from pytest_jitfold.engine.loaded import Routine
from pytest_jitfold.engine.objects import ObjectFile, Reference
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure import isa
from pytest_jitfold.measure.isa.model import UNDECODED, Flow, Instruction

_LAST_NUMBER = re.compile(r"#?-?\b(0x[0-9a-f]+|\d+)(?=(, lsl #\d+)?\]?$)")
_CALLEE = re.compile(r"\0(\d+)\0")  # stands for a compiled function until its name in this listing is known


class Function:
    """One disassembled function."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.address = routine.address
        self.name = names.readable(routine.symbol.name)
        self.isa = isa.for_architecture(routine.file.architecture)
        # The compiled functions that it mentions, in order: each that runs, to the copy in this object.
        self.callees: dict[int, int] = {}
        self.is_wrapper = routine.symbol.name.startswith(("cfunc.", "__gufunc__"))
        self.imports: dict[int, str] = {}  # C functions and runtime helpers that it mentions
        self.symbols: set[str] = set()
        self.instructions = self._decode()
        self.index_of = {instruction.address: index for index, instruction in enumerate(self.instructions)}
        self.size = sum(instruction.size for instruction in self.instructions)
        self._name_operands()

    def is_schedule_loop(self, depth: int) -> bool:
        """A parallel body's outermost loop goes over the thread's schedule, not over the user's range."""
        return depth == 1 and self.is_wrapper and self.name == names.PARALLEL_BODY

    def _decode(self) -> list[Instruction]:
        symbol = self.routine.symbol
        data = self.routine.section.data[symbol.offset : symbol.offset + symbol.size]
        flow, disassemble = self.isa.flow, _disassembler(self.isa.CAPSTONE).disasm_lite
        decoded: list[Instruction] = []
        at = 0
        while at < len(data):
            for address, size, mnemonic, operands in disassemble(data[at:], self.address + at):
                decoded.append(Instruction(address, size, mnemonic, operands, flow(mnemonic, operands)))
                at += size
            if at < len(data):  # capstone stops without a word
                size, text = self.isa.undecoded(data[at : at + 15])
                if not size:
                    raise CannotMeasure(
                        f"capstone does not know the bytes {data[at : at + 8].hex(' ')} in {self.name}. "
                        "Compile for an older CPU, as with --jitfold-target x86-64-v3."
                    )
                decoded.append(Instruction(self.address + at, size, UNDECODED, text, Flow.NEXT))
                at += size
        while decoded and decoded[-1].mnemonic == "nop":  # Mach-O symbols include the padding after them
            decoded.pop()
        return decoded

    def _name_operands(self) -> None:
        start = self.routine.symbol.offset
        addresses = list(self.index_of)
        mentioned = {}
        for reference in self.routine.section.references_in(start, start + self.size):
            index = bisect_right(addresses, self.address + reference.offset - start) - 1
            mentioned[index] = self._resolve(reference)
        for index, instruction in enumerate(self.instructions):
            operands = instruction.operands
            last = operands.rpartition(" ")[2].lstrip("#")
            is_direct = (
                instruction.flow not in (Flow.NEXT, Flow.STOP) and last[0].isdigit() and last[-1] != "]"
            )
            if index in mentioned or is_direct or instruction.mnemonic == "adr":  # a jump table's base
                label, address = mentioned.get(index) or self._code_label(int(last, 0))
                instruction.symbol = label if address and not label.startswith(".L") else ""
                if is_direct:
                    instruction.target = address
                    if instruction.flow is Flow.JUMP and instruction.symbol:
                        instruction.flow = Flow.TAIL_CALL
                operands, replaced = _LAST_NUMBER.subn(label.replace("\\", "\\\\"), operands, count=1)
                operands += "" if replaced else f" ; {label}"
                if instruction.flow is Flow.CALL and not instruction.symbol:  # recursion
                    instruction.symbol = f"\0{self.address}\0"
            instruction.text = f"{instruction.mnemonic} {operands}".rstrip()

    def _code_label(self, address: int, name: str = "", own: int = 0) -> tuple[str, int]:
        if address in self.index_of and not name:
            return f".L{address - self.address:x}", address
        routine = loaded.routine_at(address)
        if routine and not names.is_runtime(routine.symbol.name):
            self.callees[routine.address] = own or routine.address
            return f"\0{routine.address}\0", address
        self.imports[address] = names.readable(
            name or (routine.symbol.name if routine else "")
        ) or foreign_name(address)
        return self.imports[address], address

    def _resolve(self, reference: Reference) -> tuple[str, int]:
        """A label for what a relocation points to, and its address if that is code."""
        name = reference.name
        self.symbols.add(name)
        if name.startswith("numba.dynamic.globals"):  # a cell that holds a raw address
            return self._pointer_label(ctypes.c_uint64.from_address(loaded.data_address_of(name)).value)
        if name.startswith("_ZN08NumbaEnv"):
            return "<environment>", 0
        if reference.section is None:
            return self._code_label(loaded.address_of(name), name)
        section = self.routine.file.sections[reference.section]
        symbol = section.symbol_at(reference.target)
        if symbol and symbol.is_function:
            if reference.target > symbol.offset:
                return f".L{reference.target - symbol.offset:x}", 0
            own = section.address + symbol.offset
            return self._code_label(
                (symbol.is_shared and loaded.address_of(symbol.name)) or own, symbol.name, own
            )
        if symbol and symbol.name.startswith(".const.pickle"):  # holds a file name and a line number
            return "<exception or object>", 0
        return self._data_label(reference.section, reference.target), 0

    def _pointer_label(self, address: int) -> tuple[str, int]:
        if libraries.owner(address) or loaded.routine_at(address):
            return self._code_label(address)
        return "<address>", 0

    def _data_label(self, index: int, start: int) -> str:
        """Constants are named by their content: `x * 2.5` and `x * 3.5` differ only there."""
        section = self.routine.file.sections[index]
        symbol = section.symbol_at(start)
        starts = _data_starts(self.routine.file)[index]
        end = (
            symbol.offset + symbol.size
            if symbol
            else starts[min(bisect_right(starts, start), len(starts) - 1)]
        )
        data = section.data[start:end]
        if symbol and symbol.name.startswith(".const.") and re.search(rb"_ZN| at 0x|\.py", data):
            return "<message>"
        inner = section.references_in(start, end)
        if not inner and len(data) <= 8:
            return f"<constant 0x{data[::-1].hex()}>"
        labels = [self._resolve(ref)[0] for ref in inner if (ref.section, ref.target) != (index, start)]
        content = data.rstrip(b"\0") + _CALLEE.sub("", repr(labels).replace("\\x00", "\0")).encode()
        return f"<{'table' if inner else 'constant'} #{hashlib.sha256(content).hexdigest()[:10]}>"


@cache
def _disassembler(mode: tuple[int, int]) -> capstone.Cs:
    return capstone.Cs(*mode)


@cache
def _data_starts(file: ObjectFile) -> list[list[int]]:
    """Unnamed data, such as a jump table, ends where the next thing in its section begins."""
    starts = [
        {len(section.data), *(symbol.offset for symbol in section.symbols)} for section in file.sections
    ]
    for section in file.sections:
        for reference in section.references:
            if reference.section is not None and not section.name.startswith((".debug", ".eh_")):
                starts[reference.section].add(reference.target)
    return [sorted(offsets) for offsets in starts]


def foreign_name(address: int) -> str:
    library = libraries.owner(address)
    if not library:
        return "<function pointer>"
    return library.symbol or f"<{os.path.basename(library.path)}+{address - library.base:#x}>"


@cache
def function_at(address: int) -> Function:
    routine = loaded.routine_at(address)
    if routine is None:
        raise CannotMeasure(
            "Numba kept no machine code for this function. Cache hits and ufunc loops can be read only on "
            "Linux: elsewhere, point NUMBA_CACHE_DIR at an empty folder, or call it from an @njit function."
        )
    return Function(routine)


def _symbol_at(match: re.Match[str]) -> str:
    routine = loaded.routine_at(int(match[1]))
    assert routine
    return routine.symbol.name


class Code:
    """Machine code without Numba's wrappers and runtime helpers.

    A callee that was not inlined exists twice: in its own object, and optimised once more in its
    caller's. The first to be loaded runs, which depends on the disk cache. Sizes and listings take the
    caller's copy, so that they are the same on a cold and a warm cache. Counts need `as_linked`.
    """

    def __init__(self, entries: Iterable[int], as_linked: bool = False) -> None:
        found: dict[object, Function] = {}
        self.entries = list(entries)
        pending = self.entries[::-1]
        while pending:
            function = function_at(pending.pop())
            key = function.address if as_linked else function.routine.symbol.name
            if key not in found:
                found[key] = function
                pending += reversed(function.callees if as_linked else function.callees.values())
        self.functions = list(found.values())
        self.size = sum(function.size for function in self.functions)
        self.instructions = sum(len(function.instructions) for function in self.functions)
        self.annotate: Callable[[], str] = lambda: self.bare_listing

    def __repr__(self) -> str:
        return f"Code(size={self.size}, instructions={self.instructions})"

    @property
    def runs_own_copies(self) -> bool:
        first = self.functions[0].routine
        return any(f.routine.file is first.file and f.routine.symbol.is_shared for f in self.functions)

    @property
    def indirect_jumps(self) -> int:
        """How many there are in the code, whether or not they run."""
        return sum(i.flow is Flow.INDIRECT_JUMP for function in self.functions for i in function.instructions)

    def mentions(self, prefix: str) -> bool:
        return any(symbol.startswith(prefix) for function in self.functions for symbol in function.symbols)

    def symbol_of(self, label: str) -> str:
        """The symbol behind an instruction's label, if that is a compiled function."""
        match = _CALLEE.fullmatch(label)
        return _symbol_at(match) if match else ""

    def spell(self, text: str) -> str:
        return _CALLEE.sub(lambda match: names.readable(_symbol_at(match)), text) if "\0" in text else text

    @cached_property
    def fingerprint(self) -> list[str]:
        """The instructions, with callees numbered in order of appearance instead of named."""
        order = {function.routine.symbol.name: f"<function {i}>" for i, function in enumerate(self.functions)}
        return [
            _CALLEE.sub(lambda match: order[_symbol_at(match)], instruction.text)
            for function in self.functions
            for instruction in function.instructions
        ]

    def listing(self) -> str:
        """The instructions as text, beside their counts and source lines."""
        return self.annotate()

    @cached_property
    def bare_listing(self) -> str:
        """The instructions alone. Labels are numbered, so that a small change gives a small diff."""
        rows = []
        for function in self.functions:
            rows.append(f"{function.name}:  ; {function.size} bytes")
            for label, text in self.rows(function):
                rows += [f"{label}:"] * bool(label) + [f"    {text}"]
        return "\n".join(rows) + "\n"

    def rows(self, function: Function) -> list[tuple[str, str]]:
        """For each instruction, its label if it has one, and its text."""
        local = re.compile(r"\.L([0-9a-f]+)")
        texts = [self.spell(instruction.text) for instruction in function.instructions]
        offsets = sorted({int(offset, 16) for offset in local.findall("\n".join(texts))})
        labels = {offset: f".L{number}" for number, offset in enumerate(offsets)}
        return [
            (labels.get(i.address - function.address, ""), local.sub(lambda m: labels[int(m[1], 16)], text))
            for i, text in zip(function.instructions, texts, strict=True)
        ]
