"""Scopes allocate from a stack. One that nothing escaped from is an arena, and any other is a region."""

from claims.garbage_collection.collector.heap import MAX_DEPTH, NULL, ROOTS, Heap, HeapExhausted
from claims.garbage_collection.collector.objects import FREE, LINK, size_of
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.young import move_survivors


@routine
def enter_scope(heap: Heap) -> None:
    gc = heap.state[0]
    if gc.depth == MAX_DEPTH:
        raise HeapExhausted("scopes are nested too deeply")
    gc.scope_starts[gc.depth] = gc.scope_start
    gc.scope_start = gc.scope_top
    gc.depth += 1


@routine
def allocate_scoped(heap: Heap, size: int) -> int:
    """Take room from the innermost scope. Return NULL if there is no scope, or no room."""
    gc = heap.state[0]
    if gc.depth == 0 or gc.scope_top + size > gc.scope_end:
        return NULL
    gc.scope_top += size
    return gc.scope_top - size


@routine
def _pop(heap: Heap) -> None:
    gc = heap.state[0]
    gc.depth -= 1
    gc.scope_top = gc.scope_start
    gc.scope_start = gc.scope_starts[gc.depth]
    if gc.depth == 0:
        gc.escaped = False


@routine
def release_arena(heap: Heap) -> bool:
    """Free the innermost scope without looking inside it. Decline if a pointer may have left it."""
    gc = heap.state[0]
    if gc.depth == 0:
        raise ValueError("no scope is open")
    escaped = gc.escaped != 0
    for root in range(ROOTS):
        escaped |= gc.scope_start <= heap.words[root] < gc.scope_top
    if not escaped:
        _pop(heap)
    return not escaped


@routine
def release_region(heap: Heap) -> bool:
    """Move the innermost scope's survivors out and free it. If some find no room, it stays open for them."""
    gc = heap.state[0]
    gc.stuck = False
    move_survivors(heap, gc.scope_start, gc.scope_top)
    if not gc.stuck:
        _pop(heap)
        return True
    obj = gc.scope_start
    while obj < gc.scope_top:
        size = size_of(heap, obj)
        if heap.words[obj + LINK] != -obj:
            heap.words[obj] = FREE | size
        heap.words[obj + LINK] = 0
        obj += size
    return False
