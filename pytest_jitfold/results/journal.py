"""A run's messages, written as they come, so that a crash loses nothing and hides nothing."""

from __future__ import annotations

import uuid

import filelock
import msgspec

from pytest_jitfold.results.gathering import Gathered
from pytest_jitfold.results.records import Message
from pytest_jitfold.results.store import Store, failing_as


class Journal:
    """Locked for as long as its process lives."""

    def __init__(self, store: Store, machine: str) -> None:
        self._path = store.root / machine / f".journal-{uuid.uuid4().hex}"
        with store.locked():
            self._path.parent.mkdir(exist_ok=True)
            self._lock = filelock.FileLock(f"{self._path}.lock", thread_local=False)
            self._lock.acquire()
            self._file = self._path.open("ab", buffering=0)

    def append(self, message: Message) -> None:
        line = msgspec.json.encode(msgspec.structs.replace(message, sides=[])) + b"\n"
        with failing_as(f"Cannot write to {self._path.parent}; what was stored before is intact"):
            while line:
                line = line[self._file.write(line) :]

    def close(self) -> None:
        self._file.close()
        self._lock.release()


def absorb(store: Store) -> set[str]:
    """Store every journal whose process has ended, and return their machines. The caller holds the lock."""
    journals = [path for path in store.root.glob("*/.journal-*") if not path.suffix]
    machines = set()
    for path in sorted(journals, key=lambda path: path.stat().st_mtime_ns):
        lock_path = path.with_suffix(".lock")
        try:
            with filelock.FileLock(lock_path, timeout=0):
                gathered = Gathered()
                for line in path.read_bytes().split(b"\n")[:-1]:  # a crash can cut the last line short
                    gathered.add(msgspec.json.decode(line, type=Message))
                gathered.store_in(store, path.parent.name)
                path.unlink()
        except filelock.Timeout:
            continue
        lock_path.unlink(missing_ok=True)
        machines.add(path.parent.name)
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    return machines
