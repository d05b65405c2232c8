"""The two sides of a timing: their memory, what is restored between calls, and the stopwatch."""

from __future__ import annotations

import collections
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from pytest_jitfold.engine import driver
from pytest_jitfold.engine.subjects import Function
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.arguments import CACHE_LINE, Arguments, Buffer, Bytes, allocate, same_bytes
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.restoring import read_and_changed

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


def _cpu_ns() -> int:
    """Of all threads."""
    time.thread_time_ns()  # brings this thread's share up to date, which it is not under a CPU-time limit
    return time.process_time_ns()


class _Region:
    """Memory for one buffer, which both sides use if their layouts match."""

    def __init__(self, rows: Bytes) -> None:
        self.rows = rows
        self.holds: Bytes | None = None
        self._contents: list[Bytes] = []

    def intern(self, content: Bytes) -> Bytes:
        """One object for equal contents, so that a change of sides need not compare or copy them."""
        equal = next((known for known in self._contents if same_bytes(known, content)), content)
        self._contents += [content] * (equal is content)
        return equal


class _Load(NamedTuple):
    region: _Region
    content: Bytes
    left: Bytes | None  # what a call leaves there, if this side's next call may start from that

    def apply(self) -> None:
        held = self.region.holds
        if held is None or (held is not self.content and held is not self.left):
            self.region.rows[:] = self.content
        self.region.holds = self.left


Regions = dict[tuple[int, ...], _Region]


class Side:
    def __init__(self, probe: Probe, native: bool, regions: Regions, site: int, given: Arguments) -> None:
        self.probe, self.native = probe, native
        self._regions, self._given = regions, given
        self._renews = probe.is_fresh or (probe.restores and bool(probe.outcome.changed_objects))
        self._restored = [] if self._renews or not probe.restores else read_and_changed(probe)
        # The other side may have been given the very same arrays.
        lent = probe.outcome.written_arrays if probe.restores and not (probe.copies or probe.is_fresh) else ()
        self._lent = [(given.buffers[index].data, given.buffers[index].data.copy()) for index in lent]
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
        self._loads: list[_Load] = []
        if self._renews:
            self._sets: list[Arguments] = []
        elif not self.probe.copies:
            self._adopt([self._given.in_place()])
        else:
            self._loads = list(itertools.starmap(self._load, enumerate(self._given.buffers)))
            for load in self._loads:  # now, so that page faults do not use up the budget
                load._replace(left=load.content).apply()
            rows = [load.region.rows for load in self._loads]
            self._adopt([self._given.moved_to([r[i % len(r)] for r in rows]) for i in range(replicas)])

    def _load(self, position: int, buffer: Buffer) -> _Load:
        if not self.probe.restores:  # its state lives on, so it cannot be shared
            region = _Region(allocate(buffer.size, buffer.page_offset(position)))
            return _Load(region, buffer.data, buffer.data)
        restored = position in self._restored
        region = self._region(position, buffer, self.replicas if restored else 1)
        content, left = region.intern(buffer.data), self.probe.outcome.left.get(position)
        return _Load(region, content, None if restored else content if left is None else region.intern(left))

    def _region(self, position: int, buffer: Buffer, replicas: int) -> _Region:
        offset = buffer.page_offset(position)
        key = (position, buffer.size, offset, replicas)
        if key not in self._regions:
            self._regions[key] = _Region(allocate(buffer.size, offset, replicas))
        return self._regions[key]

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
                region = self._region(position, buffer, self.replicas)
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
        ours, theirs = ([[id(part) for part in load] for load in side._loads] for side in (self, other))
        return self.probe.copies and other.probe.copies and ours == theirs

    def section(self, repeats: int) -> int:
        """Nanoseconds for `repeats` calls on each replica, the clock's own cost included."""
        if self._renews:
            self._renew()
        for load in self._loads:
            load.apply()
        switches, cpu = _switches(), _cpu_ns()
        try:
            elapsed = self._time(repeats)
        except Exception as error:
            raise CannotMeasure(f"{self.probe.label} raised {error!r} when it was called again.") from error
        cpu = _cpu_ns() - cpu
        waited, preempted = (after > before for before, after in zip(switches, _switches(), strict=True))
        for memory, content in self._lent:
            memory[:] = content
        # Time that another process took is not the subject's. Its waits and its other threads' turns are.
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
