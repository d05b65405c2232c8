"""The `jitfold` command. It works from stored files, and never loads Numba."""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pytest_jitfold.errors import StoreError
from pytest_jitfold.modes import MODES
from pytest_jitfold.report import changes, pages
from pytest_jitfold.results import gate
from pytest_jitfold.results.records import Run
from pytest_jitfold.results.store import Store, check_machine_name, read_run


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="jitfold", description="Work with stored runs of pytest-jitfold.")
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser("report", help="render every page again from the stored runs")
    report.add_argument("--quiet", action="store_true")
    diff = commands.add_parser("diff", help="compare two stored runs; exits 1 if the second is worse")
    for name in ("old", "new"):
        diff.add_argument(name, help="a run's JSON file, MACHINE/RUN, or MACHINE for its newest run")
    diff.add_argument("-v", "--verbose", action="store_true", help="list everything, with whole diffs")
    protocol = commands.add_parser(
        "protocol",
        help="run every control, then every mode; other arguments go to pytest",
        allow_abbrev=False,
    )
    protocol.add_argument("--machine", "--jitfold-machine", required=True)
    for command in (report, diff, protocol):
        command.add_argument(
            "--reports", "--jitfold-reports", type=Path, default=Path("reports"), metavar="DIR"
        )
    options, rest = parser.parse_known_args(argv)
    if rest and options.command != "protocol":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    store = Store(options.reports)
    try:
        if options.command == "report":
            return _report(store, options.quiet)
        if options.command == "diff":
            return _diff(store, options.old, options.new, options.verbose)
        check_machine_name(options.machine)
        return _protocol(store, options.machine, rest)
    except (StoreError, ValueError) as error:
        print(f"jitfold: {error}", file=sys.stderr)
        return 2


def _report(store: Store, quiet: bool) -> int:
    machines = pages.publish(store, everything=True) if store.root.is_dir() else []
    if not quiet and not machines:
        raise StoreError(f"{store.root} holds no stored run. Make one with pytest --jitfold-machine NAME.")
    if not quiet:
        print(f"Rendered {store.root / 'README.md'} and the pages of {', '.join(machines)}")
    return 0


def _find(store: Store, name: str) -> tuple[Run, changes.Listings]:
    path = Path(name)
    if path.is_file():
        folder = path.resolve().parent.parent
        return read_run(path), partial(Store(folder.parent).listing, folder.name)
    if (path / "runs").is_dir():
        store, name = Store(path.resolve().parent), path.resolve().name
    machine, _, key = name.partition("/")
    runs = store.runs(machine) if machine in store.machines() else {}
    if not runs or (key and key not in runs):
        known = [f"{machine}/{run}" for run in runs] or store.machines()
        raise StoreError(
            f"{name!r} is neither a file nor a run in {store.root}. Known: {', '.join(known) or 'none'}."
        )
    return runs[key or next(iter(runs))], partial(store.listing, machine)


def _diff(store: Store, old_name: str, new_name: str, verbose: bool) -> int:
    (old, old_listings), (new, new_listings) = _find(store, old_name), _find(store, new_name)
    found = gate.compare(old, new)
    if not old.environment.same_compiler_target(new.environment):
        cpus = f"{old.environment.compiles_for} and for {new.environment.compiles_for}"
        print(f"Compiled for {cpus}: expect differences.")
    print("\n".join(changes.describe(found, old_listings, new_listings, verbose)))
    if not found.compared:
        raise StoreError("The two runs have nothing in common.")
    return int(bool(found.regressions))


def _protocol(store: Store, machine: str, arguments: list[str]) -> int:
    def run(title: str, *extra: str) -> int:
        print(f"\n#### {title}", flush=True)
        return subprocess.run([sys.executable, "-m", "pytest", *arguments, *extra], check=False).returncode

    controls = {
        "Agreement: the subjects give the same answers": "--jitfold-probe=agreement",
        "Timing, apart from the exact assertions": "--jitfold-probe=timing",
        "Disassembly and counts, with no timing": "--jitfold-timing=skip",
    }
    for title, option in controls.items():
        if status := run(title, option):
            print(f"\nThe protocol stopped at: {title}")
            return status
    stored = (
        f"--jitfold-machine={machine}",
        f"--jitfold-reports={store.root.resolve()}",
        "--jitfold-stopwatch",
    )
    failed = [mode for mode in MODES if run(f"Mode {mode}", f"--jitfold-mode={mode}", *stored)]
    print(
        f"\nThe protocol failed in: {', '.join(failed)}" if failed else "\nThe protocol passed in every mode."
    )
    return int(bool(failed))
