"""Readable names for Numba's symbols, free of the numbers that change from run to run."""

import re
from functools import lru_cache

PARALLEL_LAUNCH = "numba_parallel_for"
PARALLEL_BODY = "<parallel loop>"
REFCOUNTS = frozenset({"NRT_incref", "NRT_decref"})
ALLOCATOR = re.compile(
    r"NRT_(MemInfo_(alloc|new|varsize_(re)?alloc)|Allocate|Reallocate)\w*|[mc]alloc|realloc|aligned_alloc"
    r"|posix_memalign|numba_(list|dict|set)_new\w*"
)
# C functions whose work does not depend on the values in an array.
OBLIVIOUS = re.compile(
    r"(NRT|nrt)_\w+|mem(cpy|move|set)|bzero|__chkstk|numba_(parallel_for|gil_\w+)|PyEval_(Save|Restore)Thread"
    r"|(de)?allocate_sched|do_scheduling_\w+|[gs]et_(num_threads|thread_id|parallel_chunksize|sched_size)"
)
# C functions that allocate nothing, or only through the raw allocator. Any other is assumed to call
# malloc. The thread pool's own bookkeeping is left out by design.
SELF_CONTAINED = re.compile(
    OBLIVIOUS.pattern + r"|memcmp|bcmp|__\w+[dst][fi][23]|numba_(l?gamma|erfc?|ldexp|frexp|cpow)f?"
    r"|(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|hypot|fmod|fma|fmin|fmax"
    r"|floor|ceil|trunc|rint|round|nearbyint|erfc?|[lt]gamma|ldexp|frexp|nextafter)f?"
)
_LENGTH = re.compile(r"\d+")


def is_runtime(symbol: str) -> bool:
    """Numba links a copy of its runtime's small helpers into every object."""
    return symbol.startswith(("NRT_", "nrt_"))


def path_of(symbol: str) -> list[str]:
    """The module and qualified name in a mangled symbol, part by part. Empty for a C name."""
    at = symbol.find("_ZN")
    if at < 0:
        return []
    at += 3
    parts = []
    while length := _LENGTH.match(symbol, at):
        at = length.end() + int(length[0])
        parts.append(re.sub(r"_3c(\w+?)_3e", r"<\1>", symbol[length.end() : at]))
    return parts


@lru_cache(maxsize=4096)
def readable(symbol: str) -> str:
    if "__numba_parfor_gufunc" in symbol:
        return PARALLEL_BODY
    parts = [part for part in path_of(symbol) if part != "<locals>"]
    if not parts:
        return re.sub(r"_?0x[0-9a-f]+|\.\d+$|[._]\d{6,}|#[0-9a-f]+", "", symbol)
    # "impl" and "next" say little without the function that they belong to.
    name = ".".join(parts[-2:]) if parts[-1] in ("impl", "next") else parts[-1]
    name = re.sub(r"_0x[0-9a-f]+", "", name)
    return re.sub(r"(?:_[c-f][0-9a-f])(?:_[89ab][0-9a-f])+", _unescape, name)


def _unescape(match: re.Match[str]) -> str:
    return bytes.fromhex(match[0].replace("_", "")).decode(errors="replace")
