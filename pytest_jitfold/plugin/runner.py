"""Runs beside the tests, also in an xdist worker, and turns each claim into messages."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable, Generator
from functools import cached_property
from types import TracebackType

import msgspec
import pytest

from pytest_jitfold.errors import CannotMeasure, ClaimFailed
from pytest_jitfold.plugin import marker, options
from pytest_jitfold.plugin.recording import Recording
from pytest_jitfold.results.records import Claim, Environment, Message, topic_of

_RECORDING = pytest.StashKey[Recording]()
_CLAIM = pytest.StashKey[Claim]()
_LONGEST_MESSAGE = 2_000
_OUR_FRAMES = ("pytest_jitfold.", "functools", "contextlib")


class Runner:
    def __init__(self, config: pytest.Config, deliver: Callable[[Message], None] | None) -> None:
        """`deliver` reaches the process that stores results, if that is this one."""
        self._config, self._deliver = config, deliver
        self._options = config.stash[options.KEY]
        self._census = Message()
        self._has_run = False

    def recording(self, item: pytest.Item) -> Recording:
        if _RECORDING not in item.stash:
            item.stash[_RECORDING] = Recording(self._config)
        return item.stash[_RECORDING]

    @cached_property
    def environment(self) -> Environment | None:
        if not self._options.machine:
            return None
        from pytest_jitfold.engine.environment import describe

        found = describe(options.explained_variables(self._config))
        return Environment(**found, target=self._options.target, mode=self._options.mode)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and report.nodeid:
            self._census.uncollected[report.nodeid] = Claim(report.outcome, message=self._message(report))
        elif report.nodeid.endswith(".py") and not self._selects_tests:
            self._census.whole_files.append(report.nodeid)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._census.collected.append(item.nodeid)

    @cached_property
    def _selects_tests(self) -> bool:
        return self._config.getoption("lf", False) or any("::" in argument for argument in self._config.args)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if options.is_claim(item):
            # Until the test ends, its record says that it crashed. If it does, nobody is left to say so.
            claim = item.stash[_CLAIM] = Claim("crashed", message="The process died during this test.")
            self.recording(item)
            found = marker.read(item)
            claim.id, claim.text, claim.article, claim.tolerance = (
                found.id,
                found.text,
                found.article,
                found.tolerance,
            )
            if self._deliver:
                self._deliver(self._about(item, claim))
            if self._options.mode in found.skip_in:
                pytest.skip(f"means nothing in mode {self._options.mode}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        mode = self._options.mode
        if _RECORDING in item.stash and mode in marker.read(item).breaks_in:
            recording = self.recording(item)
            recording.expects, recording.reason = "mode", f"as {mode} must"
            try:
                yield
            except ClaimFailed:
                if any(check.allowance == "mode" for check in recording.checks):
                    return
                raise
            if any(check.verdict == "skipped" for check in recording.checks):
                pytest.skip(
                    f"only its timing could break in mode {mode}, and {recording.skips_timing} is set"
                )
            if not any(check.allowance in ("mode", "report") for check in recording.checks):
                raise ClaimFailed(
                    f"This claim must break in mode {mode}, but it survived: the cause lies elsewhere."
                )
            return
        yield
        checks = self.recording(item).checks if _RECORDING in item.stash else []
        if any(check.allowance == "observed" for check in checks) and all(check.timed for check in checks):
            raise ValueError("A test that only observes can never fail. Assert something exact as well.")
        if checks and all(check.verdict == "skipped" for check in checks):
            pytest.skip(f"nothing was judged, because of {checks[0].note}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and call.excinfo.errisinstance(CannotMeasure):  # its message says it all
            _end_at_the_caller(call.excinfo.tb)
        report = yield
        self._has_run = True
        if _RECORDING not in item.stash:
            return report
        claim = item.stash.setdefault(_CLAIM, Claim("crashed"))
        if report.failed or (claim.outcome == "crashed" and (report.skipped or report.when == "call")):
            xfailed = report.skipped and hasattr(report, "wasxfail") and report.when == "call"
            claim.outcome = "failed" if xfailed else report.outcome
            claim.message = self._message(report)
        message = self._about(item, claim)
        if report.when == "teardown":
            recording = item.stash[_RECORDING]
            del item.stash[_RECORDING]  # it holds copies of the test's arrays
            claim.checks, claim.figures = recording.checks, recording.figures
            message.listings, message.sides = recording.listings, recording.sides
            for check in claim.checks:
                check.note = self._without_paths(check.note)
        elif report.when == "call" or self._deliver:
            return report
        report.jitfold = msgspec.json.encode(message).decode()  # type: ignore[attr-defined]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        auditor = self._config.pluginmanager.get_plugin("jitfold-audit")
        if not (self._has_run or self._census.uncollected) or not (self._options.machine or auditor):
            return
        self._census.environment = self.environment
        if auditor:
            self._census.audits = auditor.audits()
        if self._deliver:
            self._deliver(self._census)
        else:
            self._config.workeroutput["jitfold"] = msgspec.json.encode(self._census).decode()  # type: ignore[attr-defined]

    def _about(self, item: pytest.Item, claim: Claim) -> Message:
        package = item.getparent(pytest.Package)
        module = getattr(item, "module", None)
        topics = {}
        if package and module and package.path == item.path.parent:
            introduction = inspect.getdoc(sys.modules.get(module.__package__))
            topics = {topic_of(item.nodeid): introduction} if module.__package__ and introduction else {}
        return Message(self.environment, topics, {item.nodeid: claim})

    def _message(self, report: pytest.TestReport | pytest.CollectReport) -> str:
        details = report.longrepr
        if isinstance(details, tuple):
            text = details[2].removeprefix("Skipped: ")
        else:
            lines = str(details or "").strip().splitlines() or [""]
            text = getattr(getattr(details, "reprcrash", None), "message", lines[-1])
        text = re.sub(r"\x1b\[[\d;]*m", "", text.removeprefix("pytest_jitfold.errors."))
        return self._without_paths(text)[:_LONGEST_MESSAGE]

    def _without_paths(self, text: str) -> str:
        """Reports get committed, so they keep only the last part of an absolute path."""
        text = text.replace(f"{self._config.rootpath}{os.sep}", "").encode(errors="replace").decode()
        return re.sub(r"(?<![\w.:/)\]])(?:[A-Za-z]:)?(?:[/\\][\w.@+~-]+)+[/\\](?=[\w.])", "", text)


def _end_at_the_caller(traceback: TracebackType) -> None:
    last = traceback
    while traceback.tb_next:
        traceback = traceback.tb_next
        if not traceback.tb_frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
            last = traceback
    last.tb_next = None
