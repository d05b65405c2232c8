"""What makes one collector differ from another. Sizes are in pages of 4 KiB or words of 8 bytes."""

from dataclasses import dataclass
from enum import IntEnum

NEVER = 1 << 60


class Remembered(IntEnum):
    """How a collection finds the pointers into the pages that it is about to empty."""

    NOTHING = 0  # by scanning the heap
    STORE_BUFFER = 1  # from a log of stores, which overflows into the page sets
    PAGE_SETS = 2  # from a bitmap of slots for each page


@dataclass(frozen=True, kw_only=True)
class Policy:
    young_pages: int = 64  # of each semispace; with none, every object is born old
    old_pages: int = 512  # shared by the older generations and the large objects
    scope_pages: int = 0  # of the stack that arenas and regions take their memory from
    generations: int = 2  # or 3, with a middle one
    promote_after: int = 2  # scavenges survived, up to 15, or NEVER
    pretenure: bool = False  # allocate old at the sites whose objects mostly survive
    large_space: bool = True  # without it, a large object starts young like any other
    remembered: Remembered = Remembered.PAGE_SETS
    buffer_slots: int = 4096  # the store buffer's capacity
    compact_up_to: int = 0  # evacuate the pages that are at most this many percent full
    lazy_sweep: bool = False  # leave sweeping to the allocator, or to a background thread
    mark_step: int = NEVER  # objects to mark for each page's worth of allocation
    allocate_black: bool = False
    counting: bool = False  # free by reference counts, and trace only for cycles
    enough_words: int = 0  # go on to the next generation after freeing less than this
    threshold_words: int = NEVER  # collect everything once the old pages have taken in this much
    period: int = NEVER  # collect everything once the clock has moved on this far

    def __post_init__(self) -> None:
        if min(self.young_pages, self.scope_pages, self.buffer_slots) < 0 or self.old_pages < 1:
            raise ValueError("sizes cannot be negative, and a heap needs an old page")
        if self.generations not in (2, 3):
            raise ValueError("a heap has 2 or 3 generations")
        if self.mark_step < 1:
            raise ValueError("a marking step has to mark something")
        if self.counting and (self.young_pages or self.scope_pages or self.generations == 3):
            raise ValueError("reference counting needs a heap of old pages only")
