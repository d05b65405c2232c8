"""Basic blocks and loops."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from pytest_jitfold.measure.code import Function
from pytest_jitfold.measure.isa.model import Flow

Graph = Mapping[int, Collection[int]]


class Blocks:
    """A function's control flow. A block is known by the index of its first instruction."""

    def __init__(self, function: Function, jumps: Graph | None = None) -> None:
        """`jumps` gives the targets of indirect jumps, as far as they are known."""
        jumps = jumps or {}
        instructions, index_of = function.instructions, function.index_of
        leaders = {0, *(target for targets in jumps.values() for target in targets)}
        for index, instruction in enumerate(instructions):
            if instruction.flow not in (Flow.NEXT, Flow.CALL):
                leaders.add(index + 1)
                leaders.add(index_of.get(instruction.target, 0))
        starts = sorted(leaders | {len(instructions)})
        self.spans = {start: range(start, end) for start, end in zip(starts, starts[1:], strict=False)}
        self.successors: dict[int, set[int]] = {}
        for start, span in self.spans.items():
            last = instructions[span[-1]]
            following = self.successors[start] = set(jumps.get(span[-1], ()))
            if last.flow in (Flow.NEXT, Flow.CALL, Flow.BRANCH) and span.stop in self.spans:
                following.add(span.stop)
            if last.flow in (Flow.BRANCH, Flow.JUMP) and last.target in index_of:
                following.add(index_of[last.target])


@dataclass(eq=False)
class Loop:
    blocks: frozenset[int]
    heads: frozenset[int]  # where it is entered
    depth: int
    is_innermost: bool = True


def find_loops(graph: Graph, nodes: Collection[int]) -> list[Loop]:
    """The loops among `nodes`, each before those inside it.

    A loop is a cycle, and its inner loops are the cycles left without the blocks at which it is entered.
    """
    sources: dict[int, list[int]] = {}
    for node in nodes:
        for successor in graph[node]:
            sources.setdefault(successor, []).append(node)
    loops = []
    pending: list[tuple[set[int], Loop | None]] = [(set(nodes), None)]
    while pending:
        region, parent = pending.pop()
        for cycle in cycles(graph, region):
            heads = {node for node in cycle if node == 0 or any(s not in cycle for s in sources[node])} or {
                min(cycle)
            }
            loop = Loop(frozenset(cycle), frozenset(heads), parent.depth + 1 if parent else 1)
            loops.append(loop)
            if parent:
                parent.is_innermost = False
            pending.append((cycle - heads, loop))
    return loops


def cycles(graph: Graph, nodes: Collection[int]) -> Iterator[set[int]]:
    """The strongly connected components that hold a cycle, by Tarjan's method without recursion."""
    number: dict[int, int] = {}
    low: dict[int, int] = {}  # only for nodes whose component is still open
    stack: list[int] = []
    for root in sorted(nodes):
        path = [] if root in number else [(root, iter(graph[root]))]
        while path:
            node, successors = path[-1]
            if node not in number:
                number[node] = low[node] = len(number)
                stack.append(node)
            for successor in successors:
                if successor in nodes and successor not in number:
                    path.append((successor, iter(graph[successor])))
                    break
                low[node] = min(low[node], low.get(successor, low[node]))
            else:
                path.pop()
                if low[node] < number[node]:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])
                    continue
                component: set[int] = set()
                while node not in component:
                    component.add(stack[-1])
                    del low[stack.pop()]
                if len(component) > 1 or node in graph[node]:
                    yield component


def reachable(graph: Graph, starts: Collection[int]) -> set[int]:
    seen, pending = set(starts), list(starts)
    while pending:
        fresh = set(graph.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return seen
