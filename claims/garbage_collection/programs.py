"""Programs to run on the collector. Those that are timed return a sum of data read from the heap."""

from claims.garbage_collection.collector.collection import collect
from claims.garbage_collection.collector.heap import NULL, PAGE_WORDS, REQUEST, ROOTS, YOUNG, Heap
from claims.garbage_collection.collector.mutator import leave_scope, new, store
from claims.garbage_collection.collector.objects import FIELDS, data_of
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.scopes import enter_scope

LIST, OTHER_LIST, THIRD_LIST = range(3)  # roots for the claims to use
RING, SPARE = ROOTS - 2, ROOTS - 1
NODE = 8  # the usual size of a node, in words
NODES_PER_PAGE = PAGE_WORDS // NODE
VALUE = FIELDS + 1  # a node has one slot, and then its value
GROW_SITE, CHURN_SITE = 1, 2
SERIALIZER_FIELDS = 16


@routine
def _new_node(heap: Heap, size: int, value: int, site: int) -> int:
    node = new(heap, SPARE, 1, size - VALUE, site)
    heap.words[node + VALUE] = value
    return node


@routine
def checksum(heap: Heap, root: int) -> int:
    total, node = 0, heap.words[root]
    while node != NULL:
        total += heap.words[node + VALUE]
        node = heap.words[node + FIELDS]
    return total


@routine
def grow(heap: Heap, root: int, count: int, size: int) -> int:
    """Add nodes to the list in a root: objects that live on."""
    total = 0
    for value in range(count):
        node = _new_node(heap, size, value, GROW_SITE)
        store(heap, node + FIELDS, heap.words[root])
        store(heap, root, node)
        total += heap.words[node + VALUE]
    store(heap, SPARE, NULL)
    return total


@routine
def thin(heap: Heap, root: int, keep_one_in: int) -> None:
    """Unlink most nodes of a list, evenly, which leaves holes wherever it lies."""
    kept = heap.words[root]
    while kept != NULL:
        following = kept
        for _ in range(keep_one_in):
            following = heap.words[following + FIELDS] if following != NULL else NULL
        store(heap, kept + FIELDS, following)
        kept = following


@routine
def churn(heap: Heap, count: int, size: int) -> int:
    """Make nodes that die. Each takes the place of the oldest in the ring, if `hold` has made one."""
    total = 0
    for value in range(count):
        node = _new_node(heap, size, value, CHURN_SITE)
        ring = heap.words[RING]
        if ring != NULL:
            turn = data_of(heap, ring)
            slot = ring + FIELDS + heap.words[turn]
            store(heap, slot, node)
            heap.words[turn] = heap.words[turn] + 1 if slot + 1 < turn else 0
        total += heap.words[node + VALUE]
    store(heap, SPARE, NULL)
    return total


def hold(heap: Heap, count: int) -> None:
    """Make `churn` keep each node until it has made this many more."""
    new(heap, RING, count, 1, 0)


def age(heap: Heap) -> None:
    """Scavenge twice, which takes all that lives out of the young generation."""
    collect(heap, YOUNG, REQUEST)
    collect(heap, YOUNG, REQUEST)


@routine
def serialize(heap: Heap, messages: int, reuse: bool) -> int:
    """Encode messages with a serializer, a table of field widths, that is built once or for each."""
    total = 0
    for message in range(messages):
        if message == 0 or not reuse:
            widths = data_of(heap, new(heap, LIST, 0, SERIALIZER_FIELDS, 0))
            for field in range(SERIALIZER_FIELDS):
                heap.words[widths + field] = field + 1
        widths = data_of(heap, heap.words[LIST])
        for field in range(SERIALIZER_FIELDS):
            total += message >> heap.words[widths + field]
    return total


def serve(heap: Heap, calls: int, count: int, size: int, scoped: bool) -> int:
    """Make calls that each build a temporary list and keep one node. A scoped call has a region."""
    total = 0
    for _ in range(calls):
        if scoped:
            enter_scope(heap)
        total += grow(heap, OTHER_LIST, count, size)
        grow(heap, LIST, 1, size)
        store(heap, OTHER_LIST, NULL)
        if scoped:
            leave_scope(heap)
    return total
