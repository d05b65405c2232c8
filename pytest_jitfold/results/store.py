"""The folder of stored runs. A file is replaced whole or not at all, and an unreadable one is left alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import msgspec

from pytest_jitfold.errors import StoreError
from pytest_jitfold.results.records import FORMAT, Environment, Run

LARGEST_FILE = 512 << 20
_LOCK_WAIT_S = 600
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|readme)(\..*)?", re.IGNORECASE)


class _Version(msgspec.Struct):
    format: int


def check_machine_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]{0,63}(?<!\.)", name) or _RESERVED.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a folder of reports. It is a label, not a path: use up to 64 letters, "
            "digits, '_', '-' and '.', as in Comp_2. To store reports elsewhere, use --jitfold-reports."
        )


def read_run(path: Path) -> Run:
    remedy = "It was left as it is. Restore it from version control, or delete it and record the run again."
    with failing_as(f"Cannot read {path}"):
        if path.stat().st_size > LARGEST_FILE:
            raise StoreError(
                f"{path} is larger than {LARGEST_FILE >> 20} MB, which no stored run is. {remedy}"
            )
        data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")
        if re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
            raise StoreError(
                f"{path} has an unresolved merge conflict. Keep one side, or record the run again."
            )
        version = msgspec.json.decode(text, type=_Version).format
        if version != FORMAT:
            raise StoreError(
                f"{path} has format {version}, and this pytest-jitfold reads format {FORMAT}. "
                "It was left as it is. Upgrade pytest-jitfold."
            )
        return msgspec.json.decode(text, type=Run)
    except UnicodeDecodeError as error:
        raise StoreError(f"{path} is not UTF-8 text. {remedy}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise StoreError(f"{path} is not a stored run ({error}). {remedy}") from error


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{what}: {error.strerror or error}.") from error


def write_file(path: Path, text: str) -> None:
    """Only under the store's lock, which is what makes one temporary name enough."""
    data, temporary = text.encode(), path.with_name(".partial")
    with failing_as(f"Cannot write {path}; what was stored before is intact"):
        if path.exists() and path.read_bytes() == data:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(data)
                if path.suffix == ".json":  # all else can be made again
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def remove_others(folder: Path, pattern: str, keep: Iterable[str]) -> None:
    """Delete the files that we made earlier and no longer refer to."""
    kept = set(keep)
    for path in folder.glob("*"):
        if re.fullmatch(pattern, path.name) and path.stem not in kept:
            path.unlink()


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def locked(self) -> Iterator[None]:
        with failing_as(f"Cannot write to {self.root}"):
            self.root.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.root / ".lock", timeout=_LOCK_WAIT_S):
                yield

    def machines(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("*/runs"))

    def runs(self, machine: str) -> dict[str, Run]:
        """By file name, the newest versions first and the default mode before the others."""
        for other in self.machines():
            if other != machine and other.casefold() == machine.casefold() and machine not in self.machines():
                raise StoreError(
                    f"{self.root / other} differs from {machine!r} only in letter case. Use that name."
                )
        runs = {path.stem: read_run(path) for path in sorted((self.root / machine / "runs").glob("*.json"))}

        def rank(name: str) -> tuple[object, ...]:
            environment = runs[name].environment
            return environment.mode == "default", environment.order, environment.target == "host"

        return {name: runs[name] for name in sorted(runs, key=rank, reverse=True)}

    def listing(self, machine: str, name: str) -> str:
        path = self.root / machine / "listings" / f"{name}.txt"
        return path.read_text("utf-8-sig", errors="replace") if name.isalnum() and path.is_file() else ""

    def save(self, machine: str, name: str, run: Run, listings: dict[str, str]) -> None:
        folder = self.root / machine
        for listing in listings_of(run) & listings.keys():
            write_file(folder / "listings" / f"{listing}.txt", listings[listing])
        run.claims, run.topics = dict(sorted(run.claims.items())), dict(sorted(run.topics.items()))
        for audit in run.audits.values():
            audit.kernels = dict(sorted(audit.kernels.items()))
        text = msgspec.json.format(msgspec.json.encode(run), indent=1).decode()
        write_file(folder / "runs" / f"{name}.json", text + "\n")

    def tidy(self, machine: str, runs: Iterable[Run]) -> None:
        used = {listing for run in runs for listing in listings_of(run)}
        remove_others(self.root / machine / "listings", r"[0-9a-f]{12}\.txt", used)


def listings_of(run: Run) -> set[str]:
    claims = run.claims.values()
    linked = {listing for claim in claims for check in claim.checks for listing in check.listings}
    return linked | {figures.listing for claim in claims for figures in claim.figures.values()}


def name_for(environment: Environment, stored: dict[str, Run], taken: Iterable[str]) -> str:
    """The file for a run. Unlike hardware under one machine name gets files of its own."""
    free = {name: run.environment for name, run in stored.items() if name not in taken}
    alike = [
        n
        for n, other in free.items()
        if other.key == environment.key and other.same_compiler_target(environment)
    ]
    if alike:
        return max(alike, key=lambda name: free[name].cpu == environment.cpu)
    names = (environment.key + f"-{number}" * (number > 1) for number in range(1, len(stored) + 2))
    return next(name for name in names if name not in stored)
