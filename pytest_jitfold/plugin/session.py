"""The process that gathers results: it stores or gates them, and has the last word."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from functools import partial
from typing import Any

import msgspec
import pytest

from pytest_jitfold.errors import StoreError
from pytest_jitfold.plugin import benchmark, options
from pytest_jitfold.report import changes, markdown, pages, wording
from pytest_jitfold.results import gate
from pytest_jitfold.results.gathering import Gathered
from pytest_jitfold.results.journal import Journal
from pytest_jitfold.results.records import Claim, Environment, Message, Run
from pytest_jitfold.results.store import Store

# If pytest dies, its end of the pipe closes unwritten, and this stores and renders what the journal has.
_WITNESS = """import sys, time
if not sys.stdin.read():
    time.sleep(0.05)
    from pytest_jitfold.cli import main
    main(["report", "--quiet", "--reports", sys.argv[1]])"""
_MOST_LISTED = 10


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._options = config, config.stash[options.KEY]
        self._store = Store(self._options.reports)
        self._gathered = Gathered()
        self._running: dict[str, Environment | None] = {}
        self._stored: list[Run] = []
        self._journal: Journal | None = None
        self._errors: list[str] = []
        self._lines: list[str] = []

    def pytest_sessionstart(self) -> None:
        chosen = self._options
        if not chosen.machine or self._config.option.collectonly:
            return
        try:
            # A bad file fails now, not after the run.
            self._stored = list(self._store.runs(chosen.machine).values())
            if not chosen.check:
                self._journal = Journal(self._store, chosen.machine)
                command = [sys.executable, "-c", _WITNESS, str(self._store.root)]
                self._witness = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        except StoreError as error:
            raise pytest.UsageError(str(error)) from error

    def receive(self, message: Message) -> None:
        self._gathered.add(message)
        for test, claim in message.claims.items():
            self._running[test] = message.environment
            if claim.outcome != "crashed":
                del self._running[test]
                benchmark.add_sides(self._config, test, message.sides)
        if self._journal and not self._errors:
            try:
                self._journal.append(message)
            except StoreError as error:
                self._errors.append(str(error))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "jitfold"):
            self.receive(msgspec.json.decode(report.jitfold, type=Message))
        elif report.when not in ("setup", "call", "teardown"):  # xdist's word of a worker that died
            self._note_crash(report.nodeid)

    def _note_crash(self, test: str) -> None:
        if test not in self._running:  # it died in a fixture, before it could tell us about the test
            known = [(run, run.claims[test]) for run in self._stored if test in run.claims]
            live = [run.environment for run in self._gathered.runs.values()]
            for run, claim in known:
                if not live or any(
                    environment and environment.key == run.environment.key for environment in live
                ):
                    crashed = Claim(
                        "crashed", claim.id, claim.text, claim.article, "The process died during this test."
                    )
                    self.receive(Message(run.environment, claims={test: crashed}))
                    break
        self._running.pop(test, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if payload := getattr(node, "workeroutput", {}).pop("jitfold", None):
            self.receive(msgspec.json.decode(payload, type=Message))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.option.collectonly:
            return
        # A file that no longer exists has been collected in full, and had no tests.
        files = {test.partition("::")[0] for run in self._stored for test in run.claims}
        gone = [file for file in files if file and not (self._config.rootpath / file).exists()]
        self.receive(
            Message(interrupted=list(self._running), whole_files=gone if self._ran_from_rootdir() else [])
        )
        self._summarise()
        if self._options.check:
            self._gate()
        elif self._journal:
            self._publish(self._journal)
        if self._errors and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._options.machine and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            with open(summary, "a", encoding="utf-8") as file:
                body = markdown.block("\n".join([*self._lines, *self._errors]))
                file.write(markdown.page([f"## jitfold: {markdown.text(self._options.machine)}", body]))

    def _ran_from_rootdir(self) -> bool:
        """Otherwise test ids are not paths under it, as with --pyargs, and say nothing about files."""
        tests = (test for run in self._gathered.runs.values() for test in run.claims)
        return all(
            (self._config.rootpath / file).is_file() for file in {test.partition("::")[0] for test in tests}
        )

    def _summarise(self) -> None:
        runs = self._gathered.runs.values()
        claims = [(test, claim) for run in runs for test, claim in run.claims.items()]
        if claims:
            self._lines.append(f"Claims: {wording.tally(claim for _, claim in claims)}")
        checks = [(test, check) for test, claim in claims for check in claim.checks]
        if skipped := [check for _, check in checks if check.timed and check.verdict == "skipped"]:
            self._lines.append(f"Timing assertions skipped by {skipped[0].note}: {len(skipped):,}")
        unenforced = [(test, check) for test, check in checks if check.allowance == "report"]
        for test, check in unenforced[:_MOST_LISTED]:
            self._lines.append(
                f"{check.verdict}, not enforced: {test}: {wording.value(check)}, {check.bound}"
            )
        if crossed := [(test, check) for test, check in checks if check.stopwatch]:
            doubted = [(test, check) for test, check in crossed if "stopwatch disagrees" in check.note]
            self._lines.append(f"The stopwatch contradicts {len(doubted)} of {len(crossed)} ratios")
            self._lines += [f"  {test}: {check.value}x against {check.stopwatch}x" for test, check in doubted]
        for package in self._options.audit:
            audits = [
                run.audits[package] for run in runs if package in run.audits and run.audits[package].kernels
            ]
            if not audits:
                self._errors.append(
                    f"The audit saw no function of {package!r} compiled. Give the name that the tests "
                    "import, select tests that run its Numba code, and unset NUMBA_DISABLE_JIT."
                )
            for audit in audits:
                unread = sum(bool(kernel.error) for kernel in audit.kernels.values())
                self._lines.append(
                    f"Audited {len(audit.kernels):,} specialisations of {package}; {unread} unreadable"
                )
                self._lines += [
                    f"  {spot.kind} in a loop: {spot}" for spot, _ in wording.likeliest_wins(audit)[:5]
                ]

    def _publish(self, journal: Journal) -> None:
        journal.close()
        try:
            pages.publish(self._store)
            page = self._store.root / self._options.machine / "README.md"
            self._lines.append(f"Report: {os.path.relpath(page)}" if self._gathered.runs else "No claim ran.")
        except StoreError as error:
            self._errors.append(str(error))
        self._witness.communicate(b"done")

    def _gate(self) -> None:
        arguments = [
            str(argument) for argument in self._config.invocation_params.args if argument != "--jitfold-check"
        ]
        fix = f"To store this run as the baseline: {shlex.join(['pytest', *arguments])}"
        gathered, machine = self._gathered, self._options.machine
        if not gathered.runs:
            self._errors.append("Nothing was checked, because no claim ran.")
        for run in gathered.runs.values():
            baseline = gate.baseline_for(run.environment, self._stored)
            if isinstance(baseline, str):
                self._errors.append(f"No baseline for machine {machine}: {baseline}.\n{fix}")
                continue
            found = gate.compare(
                baseline,
                run,
                self._options.tolerance,
                self._options.ratio_tolerance,
                lambda test, claim: gathered.fate_of(test, claim) is not claim,
            )
            stored, verbose = partial(self._store.listing, machine), self._config.get_verbosity() > 0
            self._lines += changes.describe(
                found, stored, lambda name: gathered.listings.get(name, ""), verbose
            )
            if found.regressions:
                self._errors.append(f"The check failed. If the change is intended, accept it.\n{fix}")
            elif not found.compared:
                self._errors.append(f"Nothing that ran has a baseline for machine {machine}.\n{fix}")

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines or self._errors:
            terminalreporter.section("jitfold")
        for line in self._lines:
            terminalreporter.line(line)
        for error in self._errors:
            terminalreporter.line(error, red=True, bold=True)
