"""The two sides of a timing: their memory, what is restored between calls, and the stopwatch."""

from __future__ import annotations

import collections
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from pytest_jitfold.engine import driver, names
from pytest_jitfold.engine.subjects import Function
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.arguments import CACHE_LINE, Arguments, Bytes, allocate, same_bytes
from pytest_jitfold.measure.probe import Probe

# A short call that needs restoring runs on several copies in a row, between two reads of the clock.
# Together they must fit the first-level cache, or we would be timing memory.
_REPLICA_BYTES, _MOST_REPLICAS, _SHORT_NS = 16_384, 64, 2_000

if sys.platform == "linux":
    import resource

    def _switches() -> tuple[int, int]:
        usage = resource.getrusage(resource.RUSAGE_THREAD)
        return usage.ru_nvcsw, usage.ru_nivcsw
else:

    def _switches() -> tuple[int, int]:
        return 0, 0


class _Region:
    """Memory for one buffer, which both sides use if their layouts match."""

    def __init__(self, rows: Bytes) -> None:
        self.rows = rows
        self.holds: Bytes | None = None  # whose content it has, or as good as has

    def load(self, content: Bytes) -> None:
        if self.holds is not content:
            self.rows[:] = self.holds = content


Regions = dict[tuple[int, ...], tuple[_Region, Bytes]]


class Side:
    def __init__(self, probe: Probe, native: bool, regions: Regions, site: int, given: Arguments) -> None:
        self.probe, self.native = probe, native
        self._regions, self._given = regions, given
        self._renews = probe.is_fresh or (probe.restores and bool(probe.outcome.changed_objects))
        self._restored = [] if self._renews or not probe.restores else _read_and_changed(probe)
        self.repeatable = not (self._renews or self._restored)
        self._clock = driver.nanosecond_clock()
        if native:
            assert isinstance(probe.subject, Function)
            self._runner = probe.subject.runner(probe.subject.entries, site)
        self.arrange(1)

    def most_replicas(self, call_ns: float) -> int:
        if self.repeatable or call_ns > _SHORT_NS or not (self.probe.copies or self.probe.is_fresh):
            return 1
        buffers = [b for i, b in enumerate(self._given.buffers) if self._renews or i in self._restored]
        size = sum(buffer.size + CACHE_LINE for buffer in buffers)
        return max(1, min(_MOST_REPLICAS, _REPLICA_BYTES // (size + 1)))

    def arrange(self, replicas: int) -> None:
        self.replicas = replicas
        self._loads: list[tuple[_Region, Bytes]] = []
        if self._renews:
            self._sets: list[Arguments] = []
            return
        for position, buffer in enumerate(self._given.buffers):
            changes = position in self.probe.outcome.written_arrays
            if not self.probe.copies:
                region = _Region(buffer.data[None])
                self._loads.append(
                    (region, buffer.data.copy() if position in self._restored else buffer.data)
                )
                region.holds = self._loads[-1][1]
            elif changes and not self.probe.restores:  # its state lives on, so it cannot be shared
                self._loads.append(
                    (_Region(allocate(buffer.size, buffer.page_offset(position))), buffer.data)
                )
            else:
                region, first = self._region(position, buffer, replicas if position in self._restored else 1)
                self._loads.append((region, first if same_bytes(first, buffer.data) else buffer.data))
        for region, content in self._loads:
            region.load(content)
        self._adopt([self._place([r.rows[i % len(r.rows)] for r, _ in self._loads]) for i in range(replicas)])

    def _region(self, position: int, buffer: Any, replicas: int) -> tuple[_Region, Bytes]:
        offset = buffer.page_offset(position)
        key = (position, buffer.size, offset, replicas)
        if key not in self._regions:
            self._regions[key] = (_Region(allocate(buffer.size, offset, replicas)), buffer.data)
        return self._regions[key]

    def _place(self, memory: list[Bytes]) -> Arguments:
        return self._given.moved_to(memory) if self.probe.copies else self._given.in_place()

    def _renew(self) -> None:
        self._adopt([])  # free the old arguments first
        sets = []
        for replica in range(self.replicas):
            made = self.probe.made()
            if not self.probe.copies:
                sets.append(made.in_place())
                continue
            memory = []
            for position, buffer in enumerate(made.buffers):
                region, _ = self._region(position, buffer, self.replicas)
                region.rows[replica], region.holds = buffer.data, None
                memory.append(region.rows[replica])
            sets.append(made.moved_to(memory))
        if len(self._regions) > 256:  # make_args gives a new size every time
            self._regions.clear()
        self._adopt(sets)

    def _adopt(self, sets: list[Arguments]) -> None:
        self._sets = sets
        if self.native:
            assert isinstance(self.probe.subject, Function)
            self._packs = [self.probe.subject.pack(each.args, each.kwargs) for each in sets]
            self._table = driver.pointers([pack.address for pack in self._packs])

    def shares_memory_with(self, other: Side) -> bool:
        return [(id(r), id(c)) for r, c in self._loads] == [(id(r), id(c)) for r, c in other._loads]

    def section(self, repeats: int) -> int:
        """Nanoseconds for `repeats` calls on each replica, the clock's own cost included."""
        if self._renews:
            self._renew()
        for position, (region, content) in enumerate(self._loads):
            region.load(content)
            if position in self._restored:
                region.holds = None
        switches, cpu = _switches(), time.thread_time_ns()
        try:
            elapsed = self._time(repeats)
        except Exception as error:
            raise CannotMeasure(f"{self.probe.label} raised {error!r} when it was called again.") from error
        cpu = time.thread_time_ns() - cpu
        waited, preempted = (after > before for before, after in zip(switches, _switches(), strict=True))
        for region, content in self._loads if not self.probe.copies else ():
            region.load(content)  # the other side may have been given the same array
        # Time that another process took is not the subject's. Time that it chose to wait is.
        return min(elapsed, cpu) if preempted and not waited else elapsed

    def clock_cost(self) -> int:
        if not self._sets:
            self._renew()
        return sorted(self._time(0) for _ in range(9))[4]

    def _time(self, repeats: int) -> int:
        if self.native:
            return self._runner(self._table, repeats, self._clock)
        call = self._callable
        sets = [(each.args, each.kwargs) for each in self._sets]
        calls = itertools.islice(itertools.cycle(sets), repeats * len(sets))
        started = time.perf_counter_ns()
        for args, kwargs in calls:
            call(*args, **kwargs)
        return time.perf_counter_ns() - started

    @property
    def _callable(self) -> Callable[..., Any]:
        invoke = self.probe.subject.invoke
        if self.probe.outcome.is_generator:
            return lambda *args, **kwargs: collections.deque(invoke(*args, **kwargs), 0)
        return invoke


def _read_and_changed(probe: Probe) -> list[int]:
    """The buffers to restore. The rest may stay if a second call, on what the first left, does the same."""
    written = probe.outcome.written_arrays
    changed = list(written)
    if probe.restore or not isinstance(probe.subject, Function):
        return changed
    with probe.borrowed() as arguments:
        before = {index: arguments.buffers[index].data.copy() for index in changed}
    # Running on a stale index or stack pointer could crash, so those are never left in place.
    state = [index for index in changed if _may_hold_indices(written[index], before[index])]
    if state == changed:
        return changed
    try:
        first = probe.executed
        with probe.borrowed() as arguments:
            probe.run(probe.subject.entries, arguments)
            once = {index: arguments.buffers[index].data.copy() for index in changed}

            def again_from_there(entries: list[int]) -> None:
                for index in state:
                    arguments.buffers[index].data[:] = before[index]
                probe.run(entries, arguments)

            again = probe.count(again_from_there)
            settled = all(same_bytes(arguments.buffers[index].data, data) for index, data in once.items())
    except CannotMeasure:  # it raises the second time, or cannot be counted: restoring is always safe
        return changed
    same_path = again.counts == first.counts and again.calls == first.calls
    # C code, such as a LAPACK routine, may take another path without our seeing it.
    opaque = any(
        call.is_foreign and not names.SELF_CONTAINED.fullmatch(call.callee) for call in again.call_sites
    )
    return state if same_path and settled and not opaque else changed


def _may_hold_indices(arrays: list[Any], before: Bytes) -> bool:
    """Floats cannot. Nor, we take it, can integers that were all one value and are mostly overwritten."""
    if all(array.dtype.kind in "fc" for array in arrays):
        return False
    array = arrays[0]
    was = before[: array.itemsize]
    if len(arrays) > 1 or array.dtype.kind not in "iub" or array.size < 16 or before.size % array.itemsize:
        return True
    uniform = (before.reshape(-1, array.itemsize) == was).all()
    return not uniform or np.count_nonzero(array != was.view(array.dtype)[0]) * 2 < array.size


@contextmanager
def paired(ours: Probe, theirs: Probe) -> Iterator[tuple[Side, Side]]:
    probes = (ours, theirs)
    native = all(isinstance(probe.subject, Function) for probe in probes)
    same_code = native and ours.compiled.entries == theirs.compiled.entries
    regions: Regions = {}
    with ExitStack() as stack:
        given = [probe.made() if probe.copies else stack.enter_context(probe.borrowed()) for probe in probes]
        yield (
            Side(ours, native, regions, 0, given[0]),
            Side(theirs, native, regions, int(not same_code), given[1]),
        )
