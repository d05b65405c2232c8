"""A copy of the loaded machine code with a counter in every basic block.

The copy is made from the bytes in memory, so it is the code that runs and not a second compilation.
It keeps every original address. Calls and indirect jumps go through a hash table that counts each
pair of site and target, and sends control on to the copy of the target.
"""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from pytest_jitfold.engine import jit, libraries, names, threads
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.code import Function
from pytest_jitfold.measure.flow import Blocks, find_loops
from pytest_jitfold.measure.isa import model
from pytest_jitfold.measure.isa.model import Flow

Site = tuple[Function, int]

# A counter takes several cycles to reach memory and come back, which a tight loop would wait for.
# Such a loop is written out several times, each with counters of its own.
_TIGHT_LOOP, _REPLICAS = 24, 4


class CountingCopy:
    def __init__(self, functions: Sequence[Function], redirects: Mapping[int, int]) -> None:
        self._functions = functions
        self._isa = functions[0].isa
        self._counters: list[tuple[Function, range, int]] = []  # block, and position of its counter
        self._sites: list[Site] = []
        self._landings: dict[int, str] = {}
        self.launched: Counter[int] = Counter()  # parallel bodies handed to the thread pool
        redirects = dict(redirects)
        for function in functions:
            for address, name in function.imports.items():
                if name == names.PARALLEL_LAUNCH and address not in redirects:
                    self._launcher = threads.launcher(self._launch)
                    redirects[address] = libraries.address(self._launcher)
        flows = Counter(instruction.flow for function in functions for instruction in function.instructions)
        self._slot_bits = min(18, (64 + 8 * flows[Flow.CALL] + 2048 * flows[Flow.INDIRECT_JUMP]).bit_length())
        self._first_counter = model.TABLE_OFFSET // 8 + (model.SLOT_WORDS << self._slot_bits)
        self._load(redirects)

    def entry(self, address: int) -> int:
        return self._entries.get(address, address)

    def reset(self) -> None:
        self._state[:] = 0
        self._state[model.ROOM_OFFSET // 8] = 3 << self._slot_bits >> 2
        self.launched.clear()

    def transfers(self) -> dict[Site, dict[int, int]]:
        """How often each call and indirect jump went to each address."""
        if self._state[model.ROOM_OFFSET // 8] < 0:
            raise CannotMeasure("The call went through too many different function pointers to count.")
        table = self._state[model.TABLE_OFFSET // 8 : self._first_counter].view(np.uint64)
        table = table.reshape(-1, model.SLOT_WORDS)
        found: dict[Site, dict[int, int]] = {}
        for key, _, count, _ in sorted(table[table[:, 0] != 0].tolist()):
            site, target = divmod(key, 1 << model.SITE_SHIFT)
            found.setdefault(self._sites[site], Counter())[target] += count  # replicas share a site
        return found

    def counts(self, transfers: Mapping[Site, Mapping[int, int]]) -> dict[Function, list[int]]:
        """How often each instruction ran."""
        counts = {function: [0] * len(function.instructions) for function in self._functions}
        blocks: Counter[tuple[Function, range, int]] = Counter()
        for block, count in zip(self._counters, self._state[self._first_counter :].tolist(), strict=True):
            blocks[block] += count
        arrivals: Counter[int] = Counter()
        for targets in transfers.values():
            arrivals.update(targets)
        for (function, span, position), count in blocks.items():
            # A jump table can enter a block part-way, which the counter alone does not show.
            entered = [0, *(arrivals.get(function.instructions[index].address, 0) for index in span[1:])]
            count -= sum(entered[: position + 1])
            for index, extra in zip(span, entered, strict=True):
                count += extra
                counts[function][index] = count
        return counts

    def _launch(self, body: int) -> int:
        self.launched[body] += 1
        return self.entry(body)

    def _load(self, redirects: Mapping[int, int]) -> None:
        text = [".text", *self._isa.prelude(self._slot_bits)]
        for number, function in enumerate(self._functions):
            text += [".p2align 6", *self._copy(function, f"L{number}_")]
        if len(self._sites) >= 1 << 16:
            raise CannotMeasure("The code has more than 65,535 call sites. Measure a part of it.")
        # Entries come first, where we read them back. A zero ends the list.
        entries = {function.address: self._landings[function.address] for function in self._functions}
        pairs = {**entries, **redirects, **self._landings}
        words = self._first_counter + len(self._counters)
        exported = f"{jit.SYMBOL_PREFIX}jitfold_pairs"
        text += [
            ".data",
            ".p2align 6",
            f".globl {exported}",
            f"{exported}:",
            ".quad state",
            "pairs:",
            "Lpairs:",
        ]
        text += [f".quad {original}, {copy}" for original, copy in pairs.items()]
        text += [".quad 0", ".p2align 6", "state:", f".zero {8 * words}", ".text"]
        start = jit.load_assembly(text)("jitfold_pairs")
        state, *resolved = (ctypes.c_uint64 * (1 + 2 * len(entries))).from_address(start)
        self._entries = dict(zip(resolved[::2], resolved[1::2], strict=True))
        self._state = np.ctypeslib.as_array((ctypes.c_int64 * words).from_address(state))

    def _copy(self, function: Function, prefix: str) -> list[str]:
        blocks = Blocks(function)
        live = ctypes.string_at(function.address, function.size)
        # The targets of an indirect jump are not known beforehand, so any instruction may be one.
        anywhere = any(instruction.flow is Flow.INDIRECT_JUMP for instruction in function.instructions)
        tight = {
            start: loop
            for loop in ([] if anywhere else find_loops(blocks.successors, blocks.spans))
            if loop.is_innermost and sum(len(blocks.spans[start]) for start in loop.blocks) <= _TIGHT_LOOP
            for start in loop.blocks
        }

        def label(source: int, replica: int, target: int) -> str:
            if source not in tight or target not in tight[source].blocks:
                return f"{prefix}{target}_0"
            return f"{prefix}{target}_{(replica + (target == min(tight[source].blocks))) % _REPLICAS}"

        order = [(start, 0) for start in blocks.spans]
        order += [(start, replica) for replica in range(1, _REPLICAS) for start in sorted(tight)]
        text: list[str] = []
        for start, replica in order:
            span = blocks.spans[start]
            offset = 8 * (self._first_counter + len(self._counters))
            position, counter = self._isa.counter(function.instructions[start : span.stop], offset)
            self._counters.append((function, span, position))
            for index in span:
                instruction, here = function.instructions[index], f"{prefix}{index}_{replica}"
                if text[-1:] == self._isa.jump(here):
                    text.pop()
                if anywhere or index == replica == 0:
                    self._landings[instruction.address] = here
                    text += self._isa.landing(here)
                elif index == start:
                    text.append(f"{here}:")
                if index == start + position:
                    text += counter
                local = ""
                if instruction.flow in (Flow.BRANCH, Flow.JUMP) and instruction.target in function.index_of:
                    local = label(start, replica, function.index_of[instruction.target])
                elif instruction.flow not in (Flow.NEXT, Flow.STOP):
                    self._sites.append((function, index))
                at = instruction.address - function.address
                text += self._isa.relocate(
                    instruction, live[at : at + instruction.size], local, len(self._sites) - 1
                )
            if span.stop in blocks.successors[start] and instruction.flow is not Flow.JUMP:
                text += self._isa.jump(label(start, replica, span.stop))
        return text
