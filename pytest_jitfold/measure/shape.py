"""A function's loops and calls, without its error paths, read from its code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from pytest_jitfold.measure.code import Code, Function
from pytest_jitfold.measure.flow import Blocks, Loop, find_loops, reachable
from pytest_jitfold.measure.isa.model import Flow

_TRIPS = 16  # how often an inner loop is taken to run


@dataclass
class Shape:
    function: Function
    callee: Callable[[str], Shape | None]  # by the label of a call, if that is to compiled code
    _searching: bool = False  # for its ways to return. A recursive call is meanwhile taken to have one

    @cached_property
    def blocks(self) -> Blocks:
        plain = Blocks(self.function)
        jumps = [
            i
            for i, instruction in enumerate(self.function.instructions)
            if instruction.flow is Flow.INDIRECT_JUMP
        ]
        if not jumps:
            return plain
        # A block that nothing branches to is the target of a jump table.
        entered = {0, *(start for targets in plain.successors.values() for start in targets)}
        orphans = [start for start in plain.spans if start not in entered]
        return Blocks(self.function, dict.fromkeys(jumps, orphans))

    @cached_property
    def loops(self) -> list[Loop]:
        loops = find_loops(self.blocks.successors, self.normal)
        return [loop for loop in loops if not self.function.is_schedule_loop(loop.depth)]

    @property
    def normal(self) -> set[int]:
        """The blocks outside error paths. Not padding, which would look like a way into a loop."""
        return self._returning or reachable(self.blocks.successors, [0])

    def _always_raises(self, label: str) -> bool:
        callee = self.callee(label)
        return callee is not None and not (callee._searching or callee._returning)

    def _raises(self, start: int) -> bool:
        """Whether a block runs straight to the return of an exception.

        To mention one is not enough: LLVM loads its address ahead of the test that decides.
        """
        function, graph, chain = self.function, self.blocks.successors, [start]
        while len(graph[chain[-1]]) == 1 and not graph[chain[-1]] & set(chain):
            chain += graph[chain[-1]]
        if graph[chain[-1]]:
            return False
        texts = [function.instructions[index].text for index in self.blocks.spans[start]]
        later = [function.instructions[index].text for block in chain for index in self.blocks.spans[block]]
        statuses = list(filter(function.isa.SETS_STATUS.match, later))
        has_status = function.routine.symbol.name.startswith("_ZN")  # unlike a C callback or a ufunc's loop
        return (has_status and statuses[-1:] == [function.isa.RAISED]) or any(
            "<exception" in text for text in texts
        )

    def _failures(self) -> dict[int, int]:
        """Where a block goes if its compiled callee raised. That way returns too, but is no normal one."""
        function, found = self.function, {}
        if any(function.isa.SOFT_STATUS.match(instruction.text) for instruction in function.instructions):
            return {}
        for start, calls in self.calls.items():
            span, compiled = self.blocks.spans[start], [index for index, label in calls if self.callee(label)]
            after = function.instructions[compiled[-1] + 1 : span.stop] if compiled else []
            if after and (taken := function.isa.branches_on_failure(after)) is not None:
                found[start] = function.index_of.get(after[-1].target, -1) if taken else span.stop
        return found

    @cached_property
    def _returning(self) -> set[int]:
        """The blocks on some way from entry to return that raises nothing."""
        graph = self.blocks.successors
        self._searching = True
        raising = {
            start
            for start in graph
            if self._raises(start)
            or any(self._always_raises(label) for _, label in self.calls.get(start, ()))
        }
        self._searching = False
        failures = self._failures()
        forward = {
            start: targets - raising - {failures.get(start)}
            for start, targets in graph.items()
            if start not in raising
        }
        backward: dict[int, set[int]] = {}
        for start, targets in forward.items():
            for target in targets:
                backward.setdefault(target, set()).add(start)
        ends = [start for start in forward if not graph[start]]
        return reachable(forward, [0]) & reachable(backward, ends)

    @cached_property
    def calls(self) -> dict[int, list[tuple[int, str]]]:
        """By block, each call and its callee. Callees are addresses held in registers, so follow those."""
        function, blocks = self.function, self.blocks
        entering: dict[int, dict[str, str]] = {0: {}}
        found: dict[int, list[tuple[int, str]]] = {}
        pending = {0}
        while pending:
            start = min(pending)
            pending.remove(start)
            known, found[start] = dict(entering[start]), []
            for index in blocks.spans[start]:
                instruction = function.instructions[index]
                callee = function.isa.track(instruction, known)
                if instruction.flow in (Flow.CALL, Flow.TAIL_CALL) or (
                    callee and instruction.flow is Flow.INDIRECT_JUMP
                ):
                    found[start].append((index, callee or "<function pointer>"))
            for target in blocks.successors[start]:
                merged = dict(entering[target].items() & known.items()) if target in entering else known
                if entering.get(target) != merged:
                    entering[target] = merged
                    pending.add(target)
        return found

    def always(self, start: int, loop: Loop | None) -> bool:
        """Whether every iteration of the loop, or every normal call of the function, runs this block."""
        graph = self.blocks.successors
        region = (loop.blocks if loop else self.normal) - {start}
        inside = {block: graph[block] & region for block in region}
        if loop is None:
            return start == 0 or all(graph[block] for block in reachable(inside, [0]))
        return start in loop.heads or not any(head in reachable(inside, inside[head]) for head in loop.heads)

    def indices(self, loop: Loop) -> list[int]:
        return [index for start in sorted(loop.blocks) for index in self.blocks.spans[start]]

    def cost(self, loop: Loop | None) -> int:
        """Of one iteration, or of one call."""
        inner = [other for other in self.loops if not loop or other.blocks < loop.blocks]
        body = self.indices(loop) if loop else self.function.instructions
        # Of a vector loop and its remainder loops, say, only one runs for long.
        return (
            min(len(body), 300)
            + max((30 * _TRIPS ** (o.depth - (loop.depth if loop else 0)) for o in inner), default=0) // 4
        )


def shapes_of(code: Code) -> dict[str, Shape]:
    """By symbol."""
    shapes: dict[str, Shape] = {}
    for function in code.functions:
        shapes[function.routine.symbol.name] = Shape(function, lambda at: shapes.get(code.symbol_of(at)))
    return shapes
