"""The heap's layout. An address is an index into `words`:

    roots | scope stack | semispace | semispace | old pages | bitmaps, store buffer and work lists

All state is in three arrays, so a copy of them is a copy of the heap.
"""

from dataclasses import asdict, fields
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from claims.garbage_collection.collector.policy import Policy, Remembered

NULL = 0
ROOTS = 16  # the words from address 0 up: all the pointers that a program holds outside objects
PAGE_SHIFT = 9
PAGE_WORDS = 1 << PAGE_SHIFT
LARGE_WORDS = PAGE_WORDS // 2  # a larger object has pages to itself
SITES = 8
BUFFERS = 16
MAX_DEPTH = 8

ROOT_PAGE, SCOPED, YOUNG, MIDDLE, OLD = range(-2, 3)  # a page's generation
EMPTY, SMALL, LARGE = range(3)  # what an old page holds
SWEPT, UNSWEPT, SWEEPING = range(3)
RUNNING, MARKING, FINISHING = range(3)  # the phase of a collection of the old pages
REQUEST, FAILURE, THRESHOLD, CLOCK, IDLE = range(5)  # why a collection started

Page = Any  # one record of PAGE
PAGE = np.dtype(
    [
        ("generation", "i2"),
        ("kind", "i2"),
        ("candidate", "?"),  # to be evacuated when marking ends
        ("dirty", "?"),  # has remembered slots
        ("sweep", "i8"),
        ("first", "i8"),  # the extent of its objects; a large one reaches over several pages
        ("end", "i8"),
        ("free", "i8"),  # the head of its list of free blocks
        ("used", "i8"),
    ],
    align=True,
)

_AREAS = ["scope_base", "scope_end", "old_base", "marks", "slot_sets", "store_buffer", "grey", "moved"]
_REGISTERS = [
    *("young_start", "young_top", "young_end"),  # the semispace in use
    *("scope_start", "scope_top", "depth", "escaped"),  # the innermost scope
    *("moving_start", "moving_end", "moved_count", "stuck"),  # the range being emptied, and its survivors
    *("phase", "youngest", "oldest", "grey_count", "marked_words"),  # marking, and the generations it covers
    "buffered",  # entries in the store buffer
    *("growth", "next_poll", "now", "collected_at"),  # for the triggers; the program sets the clock, `now`
]
COUNTERS = [
    *("allocated_words", "copied_words", "promoted_words", "evacuated_words"),
    *("traced_objects", "marked_objects", "searched_slots"),
]
_TABLES = {
    "cursor": OLD + 1,  # by generation: the page to try first
    "held_words": OLD + 1,
    "collections": OLD + 1,
    "triggers": IDLE + 1,
    "scope_starts": MAX_DEPTH,
    "site_born": SITES,
    "site_survived": SITES,
    "site_tenured": SITES,
    "owners": BUFFERS,
}
STATE = np.dtype(
    [(name, "i8") for name in [*(field.name for field in fields(Policy)), *_AREAS, *_REGISTERS, *COUNTERS]]
    + [(name, "i8", (length,)) for name, length in _TABLES.items()],
    align=True,
)


class Heap(NamedTuple):
    words: np.ndarray
    pages: np.ndarray  # a PAGE for each page, from address 0 to the last old one
    state: np.ndarray  # one STATE


class HeapExhausted(MemoryError):
    """Collecting did not make room. The heap is intact, and usable once something is dropped."""


def make_heap(**options: Any) -> Heap:
    """An empty heap, under the `Policy` with these options."""
    policy = Policy(**options)
    scope, semispace, old = (
        count * PAGE_WORDS for count in (policy.scope_pages, policy.young_pages, policy.old_pages)
    )
    scope_base, young_base, old_base, marks = accumulate([PAGE_WORDS, scope, 2 * semispace, old])
    buffer = policy.buffer_slots if policy.remembered == Remembered.STORE_BUFFER else 0
    # An object has two words or more and enters a work list once, so the lists cannot overflow.
    tables = [marks // 64, marks // 64, buffer, (scope + semispace + old) // 2, max(scope, semispace) // 2]
    _, slot_sets, store_buffer, grey, moved, end = accumulate(tables, initial=marks)

    state = np.zeros(1, STATE)
    for name, value in {
        **asdict(policy),
        **dict.fromkeys(["scope_base", "scope_start", "scope_top"], scope_base),
        **dict.fromkeys(["scope_end", "young_start", "young_top"], young_base),
        "young_end": young_base + semispace,
        "old_base": old_base,
        "cursor": old_base >> PAGE_SHIFT,
        "marks": marks,
        "slot_sets": slot_sets,
        "store_buffer": store_buffer,
        "grey": grey,
        "moved": moved,
    }.items():
        state[name] = value

    pages = np.zeros(marks >> PAGE_SHIFT, PAGE)
    pages["generation"][0] = ROOT_PAGE
    pages["generation"][scope_base >> PAGE_SHIFT : young_base >> PAGE_SHIFT] = SCOPED
    return Heap(np.zeros(end, np.int64), pages, state)
