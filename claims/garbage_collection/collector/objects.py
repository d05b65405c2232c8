"""An object is a header, a link, its pointer slots and then its data, in an even number of words.

The link holds a reference count, or minus the new address of an object that has moved. In a free block it
holds the next free block.
"""

from claims.garbage_collection.collector.heap import Heap
from claims.garbage_collection.collector.routine import routine

LINK = 1
FIELDS = 2

# The header's bit fields, from the lowest: size, pointer count, allocation site, age, and a flag.
MAX_WORDS = (1 << 24) - 1
POINTERS_SHIFT = 24
SITE_SHIFT = 48
AGE_SHIFT = 52
NIBBLE = 15
FREE = 1 << 56


@routine
def size_for(pointers: int, data: int) -> int:
    return (FIELDS + pointers + data + 1) & ~1


@routine
def size_of(heap: Heap, obj: int) -> int:
    return heap.words[obj] & MAX_WORDS


@routine
def data_of(heap: Heap, obj: int) -> int:
    """The address of the first data word, which is where the pointer slots end."""
    return obj + FIELDS + (heap.words[obj] >> POINTERS_SHIFT & MAX_WORDS)


@routine
def initialise(heap: Heap, obj: int, size: int, pointers: int, site: int) -> None:
    heap.words[obj] = size | pointers << POINTERS_SHIFT | site << SITE_SHIFT
    for address in range(obj + LINK, obj + size):
        heap.words[address] = 0


@routine
def relocate(heap: Heap, obj: int, copy: int) -> None:
    """Copy an object, and leave its new address behind."""
    for offset in range(size_of(heap, obj)):
        heap.words[copy + offset] = heap.words[obj + offset]
    heap.words[obj + LINK] = -copy
