"""Hooks on the allocators that compiled code can reach.

Numba's runtime allocates through Python's raw allocator, which has an API for hooks. C helpers,
such as those of typed List and Dict, call `malloc`: their import tables are redirected instead.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from pytest_jitfold.engine import jit, libraries

# Slots of the state that the hooks share with Python.
_RECORDING, _COUNT, _BYTES, _LIVE, _ROOM, _TABLE, _MASK, _LOOP, _RAW = range(9)
_state = np.zeros(_RAW + 5, np.int64)  # the last five hold the raw allocator that we wrap

# What each allocator takes, and how to note the block `%r` that it returns.
_ALLOCATORS = {
    "malloc": ("i64 %n", "call void @note(i64 %r, i64 %n, i1 true)"),
    "calloc": ("i64 %m, i64 %n", "%s = mul i64 %m, %n\n call void @note(i64 %r, i64 %s, i1 true)"),
    "realloc": (
        "i64 %p, i64 %n",
        # Growing a block that is older than the call passes no ownership to the call.
        "%ours = call i1 @forget(i64 %p)\n %new = icmp eq i64 %p, 0\n %own = or i1 %ours, %new\n"
        "call void @note(i64 %r, i64 %n, i1 %own)",
    ),
    "free": ("i64 %p", "call i1 @forget(i64 %p)"),
    "aligned_alloc": ("i64 %a, i64 %n", "call void @note(i64 %r, i64 %n, i1 true)"),
    "memalign": ("i64 %a, i64 %n", "call void @note(i64 %r, i64 %n, i1 true)"),
    "posix_memalign": (
        "i64* %out, i64 %a, i64 %n",
        "%p = load i64, i64* %out\n call void @note(i64 %p, i64 %n, i1 true)",
    ),
}
_RAW_ALLOCATORS = ("malloc", "calloc", "realloc", "free")


def _at(slot: int) -> str:
    return f"i64* inttoptr (i64 {_state.ctypes.data + 8 * slot} to i64*)"


def _bookkeeping() -> str:
    """A hash set of block addresses, whose low bit says that the block is live.

    Entries are never removed. Allocators reuse addresses, so it grows with the peak, not the count.
    """
    return f"""
define internal i64* @slot(i64 %p) {{
start:
  %table = load i64, {_at(_TABLE)}
  %mask = load i64, {_at(_MASK)}
  %base = inttoptr i64 %table to i64*
  %mixed = mul i64 %p, -7046029254386353131
  %hash = lshr i64 %mixed, 32
  br label %probe
probe:
  %i = phi i64 [%hash, %start], [%next, %probe]
  %index = and i64 %i, %mask
  %slot = getelementptr i64, i64* %base, i64 %index
  %held = load i64, i64* %slot
  %key = and i64 %held, -2
  %same = icmp eq i64 %key, %p
  %empty = icmp eq i64 %key, 0
  %found = or i1 %same, %empty
  %next = add i64 %i, 1
  br i1 %found, label %done, label %probe
done:
  ret i64* %slot
}}
define internal i1 @forget(i64 %p) {{
  %slot = call i64* @slot(i64 %p)
  %held = atomicrmw and i64* %slot, i64 -2 monotonic
  %live = and i64 %held, 1
  atomicrmw sub {_at(_LIVE)}, i64 %live monotonic
  %was = trunc i64 %live to i1
  ret i1 %was
}}
define internal void @note(i64 %mask, i64 %p, i64 %size, i1 %own) {{
  %flags = load i64, {_at(_RECORDING)}
  %flag = and i64 %flags, %mask
  %on = icmp eq i64 %flag, 1
  br i1 %on, label %count, label %done
count:
  atomicrmw add {_at(_COUNT)}, i64 1 monotonic
  atomicrmw add {_at(_BYTES)}, i64 %size monotonic
  %real = icmp ne i64 %p, 0
  %keep = and i1 %own, %real
  br i1 %keep, label %find, label %done
find:
  %slot = call i64* @slot(i64 %p)
  %held = load i64, i64* %slot
  %empty = icmp eq i64 %held, 0
  %used = zext i1 %empty to i64
  %room = atomicrmw sub {_at(_ROOM)}, i64 %used monotonic
  %fits = icmp sgt i64 %room, 0
  br i1 %fits, label %insert, label %done
insert:
  %live = or i64 %p, 1
  store i64 %live, i64* %slot
  atomicrmw add {_at(_LIVE)}, i64 1 monotonic
  br label %done
done:
  ret void
}}
define i64 @jitfold_toggle() {{
  atomicrmw xor {_at(_RECORDING)}, i64 1 seq_cst
  ret i64 0
}}
define void @jitfold_ufunc_loop(i64 %a, i64 %b, i64 %c, i64 %d) {{
  %address = load i64, {_at(_LOOP)}
  %loop = inttoptr i64 %address to void (i64, i64, i64, i64)*
  call i64 @jitfold_toggle()
  call void %loop(i64 %a, i64 %b, i64 %c, i64 %d)
  call i64 @jitfold_toggle()
  ret void
}}"""


def _hook(name: str, parameters: str, original: str, after: str, raw: bool = False) -> str:
    """What the raw allocator itself mallocs is not the subject's: it may be a profiler's bookkeeping.

    So the bits above the lowest of _RECORDING count the raw hooks under way, and silence the C hooks.
    """
    kinds = ", ".join(parameter.split()[0] for parameter in parameters.split(", "))
    return f"""define i64 @jitfold_{name}({parameters}) {{
  %address = {original}
  %original = inttoptr i64 %address to i64 ({kinds})*
  atomicrmw add {_at(_RECORDING)}, i64 {2 * raw} monotonic
  %r = call i64 %original({parameters})
  atomicrmw sub {_at(_RECORDING)}, i64 {2 * raw} monotonic
  {after.replace("@note(", f"@note(i64 {1 if raw else -1}, ")}
  ret i64 %r
}}"""


@cache
def c_allocators() -> dict[str, int]:
    libc = libraries.c_library()
    return {name: libraries.address(getattr(libc, name)) for name in _ALLOCATORS if hasattr(libc, name)}


@cache
def _hooks() -> Callable[[str], int]:
    parts = [_bookkeeping()]
    for name, original in c_allocators().items():
        parameters, after = _ALLOCATORS[name]
        parts.append(_hook(name, parameters, f"add i64 {original}, 0", after))
    for index, name in enumerate(_RAW_ALLOCATORS, _RAW + 1):
        parameters, after = _ALLOCATORS[name]
        load = f"load i64, {_at(index)}"
        parts.append(_hook(f"raw_{name}", f"i64 %context, {parameters}", load, after, raw=True))
    return jit.load_ir("\n".join(parts), optimise=0)


def c_hooks() -> dict[str, int]:
    return {name: _hooks()(f"jitfold_{name}") for name in c_allocators()}


class Watch:
    """Counts allocations between two calls of the native function `toggle`, and sees frees throughout."""

    _tables: list[np.ndarray] = []  # the last two stay alive: another thread may still be inside a hook

    def __init__(self, capacity: int) -> None:
        table = np.zeros(capacity * 2, np.int64)
        self._tables[:] = [*self._tables[-1:], table]
        _state[_RECORDING] &= ~1
        _state[_COUNT:_LOOP] = 0, 0, 0, capacity, table.ctypes.data, table.size - 1
        self.toggle = _hooks()("jitfold_toggle")

    def around_ufunc_loop(self, loop: int) -> int:
        _state[_LOOP] = loop
        return _hooks()("jitfold_ufunc_loop")

    @contextmanager
    def installed(self) -> Iterator[None]:
        original = ctypes.c_void_p(_state[_RAW:].ctypes.data)
        ctypes.pythonapi.PyMem_GetAllocator(0, original)
        hooks = [_hooks()(f"jitfold_raw_{name}") for name in _RAW_ALLOCATORS]
        ctypes.pythonapi.PyMem_SetAllocator(0, (ctypes.c_int64 * 5)(int(_state[_RAW]), *hooks))
        try:
            yield
        finally:
            ctypes.pythonapi.PyMem_SetAllocator(0, original)

    def totals(self) -> tuple[int, int, int] | None:
        """Count, bytes and live blocks. None if more blocks were live at once than the table holds."""
        return None if _state[_ROOM] <= 0 else (int(_state[_COUNT]), int(_state[_BYTES]), int(_state[_LIVE]))
