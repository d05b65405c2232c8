"""Off-heap buffers. The program keeps their memory; the collector says which are in use, by their owners."""

from claims.garbage_collection.collector.barrier import is_white
from claims.garbage_collection.collector.heap import BUFFERS, FINISHING, NULL, Heap, HeapExhausted
from claims.garbage_collection.collector.objects import LINK
from claims.garbage_collection.collector.routine import routine


@routine
def attach_buffer(heap: Heap, owner: int) -> int:
    """Reserve a buffer until its owner dies, and return its number."""
    gc = heap.state[0]
    for number in range(BUFFERS):
        if gc.owners[number] == NULL:
            gc.owners[number] = owner
            # Only tracing looks at this table, so neither a count nor an arena may free the owner.
            heap.words[owner + LINK] += 1
            gc.escaped |= owner < gc.scope_end
            return number
    raise HeapExhausted("every off-heap buffer has an owner")


@routine
def follow_owners(heap: Heap) -> None:
    """After tracing, follow the owners that moved and release the buffers of those that died."""
    gc = heap.state[0]
    for number in range(BUFFERS):
        owner = gc.owners[number]
        if owner == NULL:
            continue
        if heap.words[owner + LINK] < 0:
            gc.owners[number] = -heap.words[owner + LINK]
        elif gc.moving_start <= owner < gc.moving_end or (gc.phase == FINISHING and is_white(heap, owner)):
            gc.owners[number] = NULL
