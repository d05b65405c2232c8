"""Reads one of Linux's performance counters round a call. Most virtual machines have none for hardware."""

import ctypes
import os
import platform
import struct
import sys
from collections.abc import Callable

# Type and config, from linux/perf_event.h.
BRANCH_MISSES = (0, 5)
PAGE_FAULTS = (1, 2)

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_ATTRIBUTES = struct.Struct("=IIQ24xQ16x")  # type, size, config, flags
_USER_CODE_ONLY = 1 << 5 | 1 << 6  # exclude_kernel, exclude_hv


class NoCounter(Exception):
    """This machine does not offer the counter."""


def count(event: tuple[int, int], action: Callable[[], object]) -> int:
    """How often `event` happens in this thread during `action()`."""
    with open(_open_counter(*event), "rb", buffering=0) as counter:
        before = counter.read(8)
        action()
        after = counter.read(8)
    return int.from_bytes(after, sys.byteorder) - int.from_bytes(before, sys.byteorder)


def _open_counter(kind: int, config: int) -> int:
    number = _PERF_EVENT_OPEN.get(platform.machine())
    if sys.platform != "linux" or number is None:
        raise NoCounter("perf_event_open needs Linux on x86-64 or AArch64")
    attributes = _ATTRIBUTES.pack(kind, _ATTRIBUTES.size, config, _USER_CODE_ONLY)
    this_thread, any_cpu, no_group, no_flags = map(ctypes.c_long, (0, -1, -1, 0))
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    descriptor = syscall(ctypes.c_long(number), attributes, this_thread, any_cpu, no_group, no_flags)
    if descriptor < 0:
        raise NoCounter(f"perf_event_open: {os.strerror(ctypes.get_errno())}")
    return descriptor
