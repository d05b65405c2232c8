"""Heap use of one call."""

from __future__ import annotations

import re
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from pytest_jitfold.engine import driver, heap, libraries, names, nested, threads
from pytest_jitfold.engine.subjects import Function, Ufunc
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.arguments import leaves
from pytest_jitfold.measure.probe import Probe

_UNSEEN = re.compile(r"_?Py[A-Z_]\w+|numba_unpickle|mmap(64)?|s?brk|p?valloc|<function pointer>")


@dataclass(frozen=True)
class Allocations:
    count: int
    bytes: int  # asked of the allocator, so with the header and padding that Numba adds to an array
    leaked: int


_taken: WeakKeyDictionary[Probe, Allocations] = WeakKeyDictionary()


def allocations_of(probe: Probe) -> Allocations:
    if probe not in _taken:
        _taken[probe] = _measure(probe)
    return _taken[probe]


def _measure(probe: Probe) -> Allocations:
    subject = probe.compiled
    foreign = {call.callee for call in probe.executed.call_sites if call.is_foreign}
    direct = foreign & heap.c_allocators().keys()
    hidden = sorted(name for name in foreign - direct if not names.SELF_CONTAINED.fullmatch(name))
    unseen = [name for name in hidden if _UNSEEN.fullmatch(name) or sys.platform != "linux"]
    if unseen:
        raise CannotMeasure(
            f"{probe.label} calls {unseen[0]}, whose allocations cannot be seen. "
            "Measure a function that leaves out that call (print, objmode and ctypes callbacks run Python)."
        )
    if isinstance(subject, Ufunc) and subject.loop.casts:
        raise CannotMeasure(
            f"NumPy converts the arguments of {probe.label} in buffers that cannot be seen. "
            "Pass arrays of the loop's own types."
        )
    hooks = heap.c_hooks()
    found: list[Allocations | None] = []
    with ExitStack() as stack:
        if names.PARALLEL_LAUNCH in foreign:
            stack.enter_context(threads.one_thread())
        for capacity in (1 << 12, 1 << 19, 1 << 26):

            def run(entries: list[int], capacity: int = capacity) -> None:
                found.append(_watch(probe, entries, heap.Watch(capacity), hooks if hidden else {}))

            if direct:  # compiled code has the address of malloc in its bytes, so only a copy can be hooked
                probe.count(run, {address: hooks[name] for name, address in heap.c_allocators().items()})
            else:
                run(subject.entries)
            if found[-1]:
                return found[-1]
    raise CannotMeasure(f"{probe.label} holds more than {capacity:,} blocks at once. Measure a smaller case.")


def _watch(
    probe: Probe, entries: list[int], watch: heap.Watch, imports: dict[str, int]
) -> Allocations | None:
    subject = probe.compiled
    outputs: list[int] = []
    with ExitStack() as hooks:
        with probe.borrowed() as arguments:
            pack = subject.pack(arguments.args, arguments.kwargs) if isinstance(subject, Function) else None
            blocks = pack.blocks | nested.blocks_inside(pack) if pack else set()
            for block in blocks:  # hold it: the call may free it, and in the end we see who else still does
                driver.references(block).value += 1
            held = {block: driver.references(block).value for block in blocks}
            hooks.enter_context(watch.installed())
            if imports:
                hooks.enter_context(libraries.redirected(imports))
            if pack:
                probe.run(entries, arguments, pack, watch.toggle)
            else:  # NumPy allocates the outputs that the caller did not pass
                given = {id(leaf) for leaf in leaves(arguments.values)}
                result = probe.run([watch.around_ufunc_loop(entries[0])], arguments)
                outputs = [
                    a.nbytes for a in leaves(result) if isinstance(a, np.ndarray) and id(a) not in given
                ]
            gained = [block for block, before in held.items() if driver.references(block).value > before]
            for block in blocks.difference(gained):
                driver.release_block(block)
            if pack:
                pack.release()
            del arguments  # blocks that a fresh container took are freed with it
        kept = sum(driver.references(block).value > 1 for block in gained)
        for block in gained:
            driver.release_block(block)
    totals = watch.totals()
    return totals and Allocations(totals[0] + len(outputs), totals[1] + sum(outputs), totals[2] + kept)
