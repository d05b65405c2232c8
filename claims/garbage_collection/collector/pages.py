"""Allocation in the old pages: free lists for small objects, and runs of whole pages for large ones."""

from claims.garbage_collection.collector.heap import (
    EMPTY,
    LARGE,
    LARGE_WORDS,
    MIDDLE,
    NULL,
    OLD,
    PAGE_SHIFT,
    PAGE_WORDS,
    SMALL,
    Heap,
    Page,
)
from claims.garbage_collection.collector.objects import FREE, LINK, size_of
from claims.garbage_collection.collector.routine import routine
from claims.garbage_collection.collector.sweeping import add_free_block, ensure_swept


@routine
def open_page(heap: Heap, index: int, generation: int) -> None:
    page = heap.pages[index]
    page.kind = SMALL
    page.generation = generation
    page.first = index << PAGE_SHIFT
    page.end = page.first + PAGE_WORDS
    page.used = 0
    page.free = NULL
    add_free_block(heap, page, page.first, page.end)


@routine
def carve(heap: Heap, page: Page, size: int) -> int:
    """Take the end of the page's first free block that is large enough, or return NULL."""
    previous, block = NULL, page.free
    while block != NULL and size_of(heap, block) < size:
        previous, block = block, heap.words[block + LINK]
    if block == NULL:
        return NULL
    rest = size_of(heap, block) - size
    if rest:
        heap.words[block] = FREE | rest
    elif previous == NULL:
        page.free = heap.words[block + LINK]
    else:
        heap.words[previous + LINK] = heap.words[block + LINK]
    page.used += size
    return block + rest


@routine
def _allocate_small(heap: Heap, size: int, generation: int) -> int:
    gc = heap.state[0]
    index = gc.cursor[generation]
    for _ in range(gc.old_pages):
        page = heap.pages[index]
        ensure_swept(heap, page)
        if page.kind == EMPTY:
            open_page(heap, index, generation)
        if page.kind == SMALL and page.generation == generation:
            obj = carve(heap, page, size)
            if obj != NULL:
                gc.cursor[generation] = index
                return obj
        index = index + 1 if index + 1 < len(heap.pages) else gc.old_base >> PAGE_SHIFT
    return NULL


@routine
def _allocate_large(heap: Heap, size: int) -> int:
    start = heap.state[0].old_base >> PAGE_SHIFT
    for last in range(start, len(heap.pages)):
        ensure_swept(heap, heap.pages[last])
        if heap.pages[last].kind != EMPTY:
            start = last + 1
        elif (last + 1 - start) << PAGE_SHIFT >= size:
            obj = start << PAGE_SHIFT
            for index in range(start, last + 1):
                page = heap.pages[index]
                page.kind = LARGE
                page.generation = OLD
                page.free = NULL
                page.first = obj
                page.end = obj + size
            return obj
    return NULL


@routine
def allocate_old(heap: Heap, size: int) -> int:
    """Find room in the first generation after the young one, or in the large-object space, or return NULL."""
    gc = heap.state[0]
    if size > LARGE_WORDS:
        generation, obj = OLD, _allocate_large(heap, size)
    else:
        generation = MIDDLE if gc.generations == 3 else OLD
        obj = _allocate_small(heap, size, generation)
    if obj != NULL:
        gc.held_words[generation] += size
        gc.growth += size
    return obj


@routine
def free_old(heap: Heap, obj: int) -> None:
    """Give back one object of the oldest generation, on a page that has been swept."""
    gc = heap.state[0]
    size, index = size_of(heap, obj), obj >> PAGE_SHIFT
    gc.held_words[OLD] -= size
    gc.growth -= size
    gc.cursor[OLD] = min(gc.cursor[OLD], index)
    if size > LARGE_WORDS:
        for part in range(index, ((obj + size - 1) >> PAGE_SHIFT) + 1):
            heap.pages[part].kind = EMPTY
    else:
        add_free_block(heap, heap.pages[index], obj, obj + size)
        heap.pages[index].used -= size
