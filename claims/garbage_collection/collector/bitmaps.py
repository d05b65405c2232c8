"""Bitmaps with a bit for each address. No two pages share a word, so threads can split them by page."""

from claims.garbage_collection.collector.heap import PAGE_WORDS, Heap
from claims.garbage_collection.collector.routine import routine

CELLS_PER_PAGE = PAGE_WORDS // 64


@routine
def is_marked(heap: Heap, address: int) -> bool:
    """Marks cover an object's slots as well as its header, so a slot alone tells whether its holder lives."""
    return heap.words[heap.state[0].marks + (address >> 6)] >> (address & 63) & 1 != 0


@routine
def set_marks(heap: Heap, start: int, stop: int, marked: bool) -> None:
    while start < stop:
        count = min(stop - start, 64 - (start & 63))
        bits = ~(-2 << (count - 1)) << (start & 63)
        cell = heap.state[0].marks + (start >> 6)
        heap.words[cell] = heap.words[cell] | bits if marked else heap.words[cell] & ~bits
        start += count
