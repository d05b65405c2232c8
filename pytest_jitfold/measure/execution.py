"""The exact profile of one execution."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import NamedTuple

from pytest_jitfold.engine import loaded, names, threads
from pytest_jitfold.measure.code import Code, Function, foreign_name
from pytest_jitfold.measure.counting import CountingCopy, Site
from pytest_jitfold.measure.flow import Blocks, cycles, find_loops
from pytest_jitfold.measure.isa.model import Flow
from pytest_jitfold.measure.vectors import Style, style_of

BODY = " (body)"  # Numba's wrapper of a callback or a gufunc calls the function proper


class Nesting(IntEnum):
    OUTSIDE = 0
    OUTER_LOOP = 1
    INNERMOST_LOOP = 2


class CallSite(NamedTuple):
    site: Site
    callee: str
    times: int
    nesting: Nesting
    is_foreign: bool


@dataclass
class RanLoop:
    """An innermost loop that ran."""

    function: Function
    blocks: list[range]
    instructions: int
    style: Style

    @property
    def sites(self) -> list[Site]:
        return [(self.function, index) for block in self.blocks for index in block]


class Executed:
    """What ran. Work inside C libraries and Numba's runtime appears only as named calls."""

    def __init__(self, code: Code, counting: CountingCopy, resumed: Sequence[int]) -> None:
        self.code = code
        self._transfers = counting.transfers()
        self._launched = dict(counting.launched)
        self._resumed = resumed
        self.counts = counting.counts(self._transfers)
        self.instructions = sum(map(sum, self.counts.values()))

    def __repr__(self) -> str:
        return (
            f"Executed(instructions={self.instructions}, branches={self.branches}, "
            f"indirect_jumps={self.indirect_jumps}, calls={self.calls}, vector_share={self.vector_share:.2f})"
        )

    def listing(self) -> str:
        return self.code.listing()

    @cached_property
    def branches(self) -> int:
        return self._total(Flow.BRANCH)

    @cached_property
    def indirect_jumps(self) -> int:
        return self._total(Flow.INDIRECT_JUMP)

    @cached_property
    def calls(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for call in self.call_sites:
            totals[call.callee] += call.times
        return dict(sorted(totals.items()))

    @property
    def refcounts(self) -> int:
        return sum(self.calls.get(name, 0) for name in names.REFCOUNTS)

    @property
    def vector_share(self) -> float:
        return sum(loop.instructions for loop in self.loops if loop.style is Style.SIMD) / self.instructions

    @cached_property
    def figures(self) -> dict[str, float]:
        """What the gate compares."""
        in_loops = self.calls_at(Nesting.OUTER_LOOP)
        return {
            "instructions": self.instructions,
            "branches": self.branches,
            "indirect jumps": self.indirect_jumps,
            "calls": sum(self.calls.values()),
            "calls in loops": sum(call.times for call in in_loops if call.callee not in names.REFCOUNTS),
            "refcounts in loops": sum(call.times for call in in_loops if call.callee in names.REFCOUNTS),
            "vector share": round(self.vector_share, 3),
        }

    def calls_at(self, nesting: Nesting, only_refcounts: bool = False) -> list[CallSite]:
        return [
            call
            for call in self.call_sites
            if call.nesting >= nesting
            and (call.callee in names.REFCOUNTS if only_refcounts else not call.callee.endswith(BODY))
        ]

    @property
    def loops(self) -> list[RanLoop]:
        return self._structure[0]

    @cached_property
    def call_sites(self) -> list[CallSite]:
        compiled = {function.address: function for function in self.code.functions}
        inherited = self._inherited_nesting()
        found = []
        for site, target, times in self._calls():
            caller = site[0]
            name = compiled[target].name if target in compiled else self._import_name(caller, target)
            if caller.is_wrapper and name == caller.name:
                name += BODY
            nesting = self._structure[1].get(site) or inherited[caller.address]
            found.append(CallSite(site, name, times, nesting, target not in compiled))
        return found

    def _import_name(self, caller: Function, target: int) -> str:
        for function in (caller, *self.code.functions):
            if target in function.imports:
                return function.imports[target]
        helper = loaded.routine_at(target)
        return names.readable(helper.symbol.name) if helper else foreign_name(target)

    def _calls(self) -> Iterator[tuple[Site, int, int]]:
        for (function, index), targets in self._transfers.items():
            is_jump = function.instructions[index].flow is Flow.INDIRECT_JUMP
            for target, times in targets.items():
                if not (is_jump and function.index_of.get(target)):  # index 0 is a tail call to itself
                    yield (function, index), target, times

    def _inherited_nesting(self) -> dict[int, Nesting]:
        """For each function, the deepest kind of loop that it is called from."""
        nesting = {function.address: Nesting.OUTSIDE for function in self.code.functions}
        edges = [(site, target) for site, target, _ in self._calls() if target in nesting]
        edges += [
            (site, body)
            for site, target, _ in self._calls()
            if site[0].imports.get(target) == names.PARALLEL_LAUNCH
            for body in self._launched
            if body in site[0].callees
        ]
        graph: dict[int, set[int]] = {address: set() for address in nesting}
        for (caller, _), target in edges:
            graph[caller.address].add(target)
        # Recursion and a generator's resumptions are loops too. So is OpenMP's, which enters a body per item.
        recursive = (member for cycle in cycles(graph, graph) for member in cycle)
        pooled = (
            f.address
            for f, counts in self.counts.items()
            if counts[0] > self._launched.get(f.address, math.inf)
        )
        for address in {*self._resumed, *recursive, *pooled}:
            nesting[address] = Nesting.INNERMOST_LOOP
        changed = True
        while changed:
            changed = False
            for site, target in edges:
                inherited = self._structure[1].get(site) or nesting[site[0].address]
                if inherited > nesting[target]:
                    nesting[target], changed = inherited, True
        return nesting

    @cached_property
    def _structure(self) -> tuple[list[RanLoop], dict[Site, Nesting]]:
        ran, nesting = [], {}
        jumps: dict[Function, dict[int, list[int]]] = {}
        for (function, index), targets in self._transfers.items():
            if function.instructions[index].flow is Flow.INDIRECT_JUMP:
                local = [function.index_of[target] for target in targets if target in function.index_of]
                jumps.setdefault(function, {})[index] = local
        for function, counts in self.counts.items():
            if not counts[0]:
                continue
            blocks = Blocks(function, jumps.get(function))
            for loop in find_loops(blocks.successors, {start for start in blocks.spans if counts[start]}):
                # One thread has one share. LLVM may split off that case, and leave the user's loop outermost.
                repeats = max(counts[head] for head in loop.heads) > counts[0]
                if function.is_schedule_loop(loop.depth) and not repeats:
                    continue
                spans = [blocks.spans[start] for start in sorted(loop.blocks)]
                weights = [(index, counts[index]) for span in spans for index in span]
                level = Nesting.INNERMOST_LOOP if loop.is_innermost else Nesting.OUTER_LOOP
                nesting.update({(function, index): level for index, _ in weights})
                if loop.is_innermost:
                    total = sum(count for _, count in weights)
                    ran.append(RanLoop(function, spans, total, style_of(function, weights)))
        return ran, nesting

    def _total(self, flow: Flow) -> int:
        return sum(
            count
            for function, counts in self.counts.items()
            for instruction, count in zip(function.instructions, counts, strict=True)
            if instruction.flow is flow
        )


@cache
def _copy_of(entries: tuple[int, ...], redirects: tuple[tuple[int, int], ...]) -> tuple[Code, CountingCopy]:
    code = Code(entries, as_linked=True)
    return code, CountingCopy(code.functions, dict(redirects))


def count(
    entries: Sequence[int],
    run: Callable[[list[int]], object],
    also: Iterable[int] = (),
    redirects: Mapping[int, int] | None = None,
) -> Executed:
    """Profile `run(entries)`. It is run again if it reaches code through a pointer that nothing names."""
    roots = [*entries, *also]
    while True:
        code, counting = _copy_of(tuple(roots), tuple((redirects or {}).items()))
        counting.reset()
        with threads.one_thread() if code.mentions(names.PARALLEL_LAUNCH) else nullcontext():
            run([counting.entry(entry) for entry in entries])
        reached = {target for targets in counting.transfers().values() for target in targets} | set(
            counting.launched
        )
        known = {function.address for function in code.functions}
        escaped = {
            routine.address: routine.symbol.name
            for routine in map(loaded.routine_at, reached)
            if routine and routine.address not in known and not names.is_runtime(routine.symbol.name)
        }
        if not escaped:
            return Executed(code, counting, entries[1:])
        roots += sorted(escaped, key=lambda address: names.readable(escaped[address]))
