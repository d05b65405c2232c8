"""A plain Python twin of a program's object graph, against which the collector's heap is checked.

Reachability is worked out here from Python references alone. The heap is read word by word, with none of
the collector's compiled code.
"""

from dataclasses import dataclass, field
from itertools import count

from claims.garbage_collection.collector import buffers, mutator, scopes
from claims.garbage_collection.collector.census import state_of
from claims.garbage_collection.collector.collection import collect, held_words
from claims.garbage_collection.collector.heap import (
    EMPTY,
    NULL,
    OLD,
    PAGE_SHIFT,
    REQUEST,
    ROOTS,
    Heap,
    HeapExhausted,
)
from claims.garbage_collection.collector.objects import FIELDS, FREE, MAX_WORDS, POINTERS_SHIFT
from claims.garbage_collection.collector.sweeping import sweep_share


@dataclass(eq=False)
class Node:
    slots: list["Node | None"]
    data: list[int]
    buffers: list[int] = field(default_factory=list)


class Oracle:
    """Does each operation on both the heap and the twin. Operands are root numbers."""

    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        self.gc = state_of(heap)
        self.roots: list[Node | None] = [None] * ROOTS
        self._serials = count(1)

    def new(self, root: int, pointers: int, data: int, site: int = 0) -> None:
        start = mutator.new(self.heap, root, pointers, data, site) + FIELDS + pointers
        assert not self.heap.words[start - pointers : start + data].any(), "a new object is not zeroed"
        # The data looks like addresses, so that a collector which takes it for pointers changes it.
        serial = next(self._serials)
        values = [(serial * 7919 + 2 * offset) % int(self.gc.marks) for offset in range(data)]
        self.heap.words[start : start + data] = values
        self.roots[root] = Node([None] * pointers, values)

    def link(self, holder: int, slot: int, target: int) -> None:
        """holder.slots[slot] = target, if there is a holder and it has slots."""
        if (node := self.roots[holder]) and node.slots:
            slot %= len(node.slots)
            mutator.store(self.heap, self.heap.words[holder] + FIELDS + slot, self.heap.words[target])
            node.slots[slot] = self.roots[target]

    def load(self, root: int, holder: int, slot: int) -> None:
        """root = holder.slots[slot], if there is a holder and it has slots."""
        if (node := self.roots[holder]) and node.slots:
            slot %= len(node.slots)
            mutator.store(self.heap, root, self.heap.words[self.heap.words[holder] + FIELDS + slot])
            self.roots[root] = node.slots[slot]

    def assign(self, root: int, source: int) -> None:
        mutator.store(self.heap, root, self.heap.words[source])
        self.roots[root] = self.roots[source]

    def drop(self, root: int) -> None:
        mutator.store(self.heap, root, NULL)
        self.roots[root] = None

    def attach(self, root: int) -> None:
        if node := self.roots[root]:
            node.buffers.append(buffers.attach_buffer(self.heap, self.heap.words[root]))

    def push(self, root: int, spare: int, data: int, site: int = 0) -> None:
        """Put a new node at the head of the list in `root`, by way of the root `spare`."""
        self.new(spare, 2, data, site)
        self.link(spare, 0, root)
        self.assign(root, spare)
        self.drop(spare)

    def allocated(self) -> dict[int, int]:
        """The address and size of each object that the heap has not freed."""
        gc, words = self.gc, self.heap.words
        extents = {(gc.scope_base, gc.scope_top), (gc.young_start, gc.young_top)}
        old = self.heap.pages[gc.old_base >> PAGE_SHIFT :]
        extents.update(old[old["kind"] != EMPTY][["first", "end"]].tolist())
        found, previous_end = {}, 0
        for start, end in sorted((int(start), int(end)) for start, end in extents if start < end):
            assert start >= previous_end, f"two spaces overlap at {start}"
            while start < end:
                header = words.item(start)
                assert 0 < header & MAX_WORDS <= end - start, f"the header at {start} is broken"
                if not header & FREE:
                    found[start] = header & MAX_WORDS
                start += header & MAX_WORDS
            previous_end = end
        return found

    def check_live(self) -> dict[int, Node]:
        """Assert that the heap holds the twin's reachable graph, node for node. Return it by address."""
        words, allocated = self.heap.words, self.allocated()
        nodes: dict[int, Node] = {}
        pending = list(zip(self.roots, words[:ROOTS].tolist(), strict=True))
        while pending:
            node, address = pending.pop()
            if node is None:
                assert address == NULL, "an empty slot was written to"
            elif address in nodes:
                assert nodes[address] is node, f"two objects share address {address}"
            else:
                assert address in allocated, f"a live object was lost at {address}"
                nodes[address] = node
                pointers = len(node.slots)
                assert words.item(address) >> POINTERS_SHIFT & MAX_WORDS == pointers, "a header changed"
                body = words[address + FIELDS : address + allocated[address]].tolist()
                assert body[pointers:][: len(node.data)] == node.data, f"data changed at {address}"
                assert all(self.gc.owners[number] == address for number in node.buffers), "a buffer was lost"
                pending.extend(zip(node.slots, body, strict=False))
        assert len(set(nodes.values())) == len(nodes), "an object has two addresses"
        return nodes

    def check_garbage_is_freed(self) -> None:
        """Close every scope, and assert that one full collection leaves only the reachable objects."""
        while self.gc.depth:
            mutator.leave_scope(self.heap)
        collect(self.heap, OLD, REQUEST)
        sweep_share(self.heap, 0, 1)
        live, allocated = self.check_live(), self.allocated()
        assert allocated.keys() == live.keys(), "garbage was not freed"
        assert held_words(self.heap) == sum(allocated.values()), "the heap miscounts what it holds"
        in_use = {number for node in live.values() for number in node.buffers}
        assert set(self.gc.owners.nonzero()[0]) == in_use, "a dead object still owns a buffer"

    def enter(self) -> None:
        scopes.enter_scope(self.heap)

    def leave(self) -> None:
        if self.gc.depth:
            mutator.leave_scope(self.heap)

    def fill(self, root: int, spare: int, data: int) -> None:
        """Grow a list until the heap has no room for it."""
        try:
            for _ in range(len(self.heap.words)):
                self.push(root, spare, data)
        except HeapExhausted:
            return
        raise AssertionError("the heap took more objects than it has words")
