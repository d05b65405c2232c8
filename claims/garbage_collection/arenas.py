"""The same temporaries, from the collector's arena and from Numba's own allocator."""

import numpy as np
from numba import njit

from claims.garbage_collection.collector.heap import NULL, Heap, HeapExhausted
from claims.garbage_collection.collector.objects import FIELDS, initialise, size_for
from claims.garbage_collection.collector.scopes import allocate_scoped, enter_scope, release_arena


@njit
def from_arena(heap: Heap, count: int, length: int) -> int:
    total, size = 0, size_for(0, length)
    enter_scope(heap)
    for value in range(count):
        obj = allocate_scoped(heap, size)
        if obj == NULL:
            raise HeapExhausted("the arena is full")
        initialise(heap, obj, size, 0, 0)
        heap.words[obj + FIELDS] = value
        for index in range(length):
            total += heap.words[obj + FIELDS + index]
    release_arena(heap)
    return total


@njit
def from_allocator(count: int, length: int) -> int:
    """Each array is freed before the next is made, which is the allocator's best case."""
    total = 0
    for value in range(count):
        array = np.zeros(length, np.int64)
        array[0] = value
        for index in range(length):
            total += array[index]
    return total
