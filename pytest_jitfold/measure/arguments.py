"""Copies of a call's arguments, placed so that their addresses never decide a verdict."""

from __future__ import annotations

import array as array_module
import copy
import ctypes
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pytest_jitfold.engine import libraries

PAGE, CACHE_LINE = 4096, 64
_STEP = 25 * CACHE_LINE  # near the golden section of a page, which keeps any two positions well apart
_DEEPEST = 64

Bytes = np.ndarray[Any, np.dtype[np.uint8]]


def leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """What is inside nested tuples, lists and dicts."""
    if depth > _DEEPEST:
        raise ValueError(f"The arguments are nested more than {_DEEPEST} deep, or contain themselves.")
    if isinstance(value, tuple) or type(value) in (list, dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item, depth + 1)
    else:
        yield value


def rebuild(value: Any, change: Callable[[Any], Any], seen: dict[int, Any]) -> Any:
    """The same structure with each leaf changed. What was one object stays one object."""
    if id(value) not in seen:
        if isinstance(value, tuple):
            made: Any = tuple.__new__(type(value), [rebuild(item, change, seen) for item in value])
        elif type(value) is list:
            made = [rebuild(item, change, seen) for item in value]
        elif type(value) is dict:
            made = {key: rebuild(item, change, seen) for key, item in value.items()}
        else:
            made = change(value)
        seen[id(value)] = made
    return seen[id(value)]


def is_plain_array(value: Any) -> bool:
    return type(value) in (np.ndarray, np.memmap, np.recarray, np.matrix) and not value.dtype.hasobject


def is_copied_whole(value: Any) -> bool:
    """Mutable values that we can copy, though not into memory of our choice."""
    kinds = (set, deque, bytearray, array_module.array, np.void, np.ndarray, np.random.Generator)
    return isinstance(value, kinds) and not is_plain_array(value)


def _start(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _bounds(array: Any) -> tuple[int, int]:
    reach = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    start = _start(array)
    return start + sum(r for r in reach if r < 0), start + sum(r for r in reach if r > 0) + array.itemsize


def _origin(array: Any) -> int:
    """Where the array's base buffer begins, which is the address that we align."""
    owner, root = array, array
    while (owner := getattr(owner, "base", None)) is not None:
        if isinstance(owner, np.ndarray):
            root = owner
    low = _bounds(root)[0]
    return low - low % root.dtype.alignment


@dataclass
class Buffer:
    """The bytes that some arrays among the arguments span."""

    low: int
    high: int
    origin: int
    arrays: list[Any]

    @property
    def size(self) -> int:
        return self.high - self.low

    @cached_property
    def data(self) -> Bytes:
        interface = {"data": (self.low, False), "shape": (self.size,), "typestr": "|u1", "version": 3}
        return np.asarray(_Window(interface, self.arrays))

    def written(self, before: Bytes) -> list[Any]:
        """Which of the arrays differ from `before`, given that the buffer does."""
        if len(self.arrays) == 1:
            return self.arrays
        return [array for array in self.arrays if array.tobytes() != self.view(array, before).tobytes()]

    def view(self, array: Any, memory: Bytes) -> Any:
        view = np.ndarray(array.shape, array.dtype, memory, _start(array) - self.low, array.strides)
        view = view if type(array) in (np.ndarray, np.memmap) else view.view(type(array))
        view.flags.writeable = array.flags.writeable
        return view

    def page_offset(self, position: int) -> int:
        return (position * _STEP + self.low - self.origin) % PAGE


@dataclass
class _Window:
    __array_interface__: dict[str, Any]
    keeps_alive: object


def allocate(size: int, page_offset: int, replicas: int = 1) -> Bytes:
    """Rows of `size` bytes, a whole number of cache lines apart. The first starts at `page_offset`."""
    stride = -(-size // CACHE_LINE) * CACHE_LINE
    raw = np.empty(stride * replicas + PAGE, np.uint8)
    return as_strided(raw[(page_offset - _start(raw)) % PAGE :], (replicas, size), (stride, 1))


class Arguments:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs

    @property
    def values(self) -> list[Any]:
        return [*self.args, *(self.kwargs[name] for name in sorted(self.kwargs))]

    @cached_property
    def buffers(self) -> list[Buffer]:
        """In order of position. Views of one base, and arrays that overlap, share a buffer."""
        arrays = [leaf for leaf in leaves(self.values) if is_plain_array(leaf) and leaf.nbytes]
        by_base: dict[int, Buffer] = {}
        for array in arrays:
            (low, high), origin = _bounds(array), _origin(array)
            buffer = by_base.setdefault(origin, Buffer(low, high, origin, []))
            buffer.low, buffer.high = min(buffer.low, low), max(buffer.high, high)
            buffer.arrays.append(array)
        merged: list[Buffer] = []
        for buffer in sorted(by_base.values(), key=lambda buffer: buffer.low):
            if merged and buffer.low < merged[-1].high:
                merged[-1].high = max(merged[-1].high, buffer.high)
                merged[-1].arrays += buffer.arrays
            else:
                merged.append(buffer)
        position = {id(array): index for index, array in reversed(list(enumerate(arrays)))}
        return sorted(merged, key=lambda buffer: min(position[id(array)] for array in buffer.arrays))

    def copy(self) -> Arguments:
        """In one block, since which array lies first decides a branch of a loop's overlap check."""
        rooms = [(buffer.size // PAGE + 3) * PAGE for buffer in self.buffers]
        block, at, memory = allocate(sum(rooms), 0)[0], 0, []
        for position, (buffer, room) in enumerate(zip(self.buffers, rooms, strict=True)):
            memory.append(block[at + buffer.page_offset(position) :][: buffer.size])
            memory[-1][:] = buffer.data
            at += room
        return self.moved_to(memory)

    def moved_to(self, memory: list[Bytes]) -> Arguments:
        """The same arguments with their arrays as views of `memory`, which the caller fills."""
        views, buffers = {}, []
        for target, old in zip(memory, self.buffers, strict=True):
            made = {id(array): old.view(array, target) for array in old.arrays}
            low = _start(target)
            buffers.append(Buffer(low, low + old.size, low - (old.low - old.origin), list(made.values())))
            views.update(made)
        moved = self._with(views)
        moved.buffers = buffers  # their base is now our allocation, whose start means nothing
        return moved

    def in_place(self) -> Arguments:
        """The very same arrays, among copies of the rest."""
        return self._with({})

    def _with(self, views: dict[int, Any]) -> Arguments:
        def change(leaf: Any) -> Any:
            return copy.deepcopy(leaf) if is_copied_whole(leaf) else leaf

        return Arguments(*rebuild((self.args, self.kwargs), change, views))


def same_bytes(first: Bytes, second: Bytes) -> bool:
    """NumPy's comparison is ten times slower, never stops early, and needs a temporary."""
    starts = [ctypes.c_void_p(_start(each)) for each in (first, second)]
    return first.size == second.size and not libraries.c_library().memcmp(
        *starts, ctypes.c_size_t(first.size)
    )
