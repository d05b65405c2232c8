"""One call, and the exact measurements of it, each taken once."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

from pytest_jitfold.engine import driver, subjects
from pytest_jitfold.engine.subjects import Compiled, Function, Subject, Ufunc
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure import execution, shared
from pytest_jitfold.measure.agreement import snapshot
from pytest_jitfold.measure.arguments import (
    Arguments,
    is_copied_whole,
    is_plain_array,
    leaves,
    same_bytes,
)
from pytest_jitfold.measure.code import Code
from pytest_jitfold.measure.execution import Executed
from pytest_jitfold.measure.listing import annotate
from pytest_jitfold.measure.outcome import Outcome
from pytest_jitfold.measure.sources import Sources

_FREEZE_BYTES = 256 << 20


def _build(make_args: Callable[[], Any]) -> Arguments:
    args = make_args()
    if not isinstance(args, tuple):
        raise TypeError(f"make_args must return a tuple of arguments, not {type(args).__name__}.")
    return Arguments(args, {})


class Probe:
    def __init__(self, fn: Any, given: Arguments | Callable[[], Any], copies: bool = True) -> None:
        if not callable(fn):
            raise TypeError(
                f"The subject must be a function, not {type(fn).__name__}. Write jitfold(f, x), not f(x)."
            )
        self.fn, self._given, self.copies = fn, given, copies
        self.restore: bool | None = None  # None: only what the call reads
        self.is_fresh = not isinstance(given, Arguments)
        self._refusal = ""
        # Measurements are lazy, and the caller may reuse its arrays meanwhile. But a memory map may be
        # larger than memory, and using(copy=False) comes too late to say so.
        self._frozen = None
        if (
            copies
            and isinstance(given, Arguments)
            and sum(buffer.size for buffer in given.buffers) <= _FREEZE_BYTES
        ):
            self._frozen = given.copy()

    def using(self, copies: bool | None, restore: bool | None) -> Probe:
        probe = Probe(self.fn, self._given, copies=False)
        probe.copies = self.copies if copies is None else copies
        probe.restore = self.restore if restore is None else restore
        probe._frozen = self._frozen if probe.copies else None
        return probe

    @property
    def restores(self) -> bool:
        return self.restore is not False

    def made(self) -> Arguments:
        """The arguments, which the subject must not be given."""
        if isinstance(self._given, Arguments):
            return self._frozen or self._given
        return _build(self._given)

    @contextmanager
    def borrowed(self) -> Iterator[Arguments]:
        """Arguments that the subject may change."""
        if self.copies:
            yield self.made().copy()
            return
        arguments = self.made()
        writable = [buffer for buffer in arguments.buffers if any(a.flags.writeable for a in buffer.arrays)]
        saved = [] if self.is_fresh else [buffer.data.copy() for buffer in writable]
        try:
            yield arguments.in_place()
        finally:
            for buffer, before in zip(writable, saved, strict=False):
                if not same_bytes(buffer.data, before):
                    buffer.data[:] = before

    @cached_property
    def subject(self) -> Subject:
        arguments = self.made()
        return subjects.resolve(self.fn, arguments.args, arguments.kwargs)

    @property
    def label(self) -> str:
        return self.subject.label if "subject" in vars(self) else subjects.name_of(self.fn)

    @property
    def compiled(self) -> Compiled:
        if not isinstance(self.subject, Compiled):
            raise CannotMeasure(
                f"{subjects.name_of(self.fn)} is not compiled by Numba, so it has no machine code. "
                "Decorate it with @njit, or pass the compiled function that it calls."
            )
        return self.subject

    @cached_property
    def attempt(self) -> Outcome:
        if self._refusal:  # a second attempt would start from what the first has changed
            raise CannotMeasure(self._refusal)
        subject = self.subject
        try:
            return self._attempt(subject)
        except CannotMeasure as error:
            self._refusal = str(error)
            raise

    def _attempt(self, subject: Subject) -> Outcome:
        owner = [self.fn.__self__] if subjects.jitclass_method(self.fn) else []
        remake = None if isinstance(self._given, Arguments) else partial(_build, self._given)
        with ExitStack() as stack:
            if self.restores and not isinstance(subject, Compiled):
                remedy = "Pass it as an argument, or let its state build up with using(restore=False)."
                stack.enter_context(shared.unchanged(shared.captured_by(self.fn), self.label, remedy))
            if self.restores and remake:
                reused = shared.handed_out_twice(remake(), remake())
                remedy = "make_args returns the same object each time; have it build a new one."
                stack.enter_context(shared.unchanged(reused, self.label, remedy))
            arguments = stack.enter_context(self.borrowed())
            original = self.made() if self.copies and not remake else None
            outcome = Outcome(subject, arguments, owner, remake, original)
            if not self.copies:
                outcome.detach()
        if self.restores and (owner or not remake):
            changed = [outcome.values[position] for position in outcome.changed_objects]
            self._refuse_shared([value for value in changed if not remake or value is owner[0]])
        return outcome

    def _refuse_shared(self, changed: list[Any]) -> None:
        for leaf in leaves(changed):
            if not (is_plain_array(leaf) or is_copied_whole(leaf) or snapshot(leaf) is leaf):
                raise CannotMeasure(
                    f"{self.label} changes its {type(leaf).__name__}, which cannot be copied, so no two "
                    "calls would do the same work. Build the arguments anew with fresh(fn, make_args)."
                )

    @property
    def outcome(self) -> Outcome:
        """The attempt, which must have returned."""
        error = self.attempt.error
        if error:
            raise CannotMeasure(
                f"{self.label} raised {type(error).__name__}: {error}. Pass arguments that it accepts; "
                f"to test this path, use assert_no_leaks(raises={type(error).__name__})."
            ) from error
        return self.attempt

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.compiled)

    @cached_property
    def code(self) -> Code:
        return Code([*self.compiled.entries, *self.compiled.passed])

    def annotated(self, code: Code) -> Code:
        """For the caller to keep. Kept here it would close a cycle, and our arrays would linger."""
        code = copy.copy(code)
        code.annotate = self._listing
        return code

    def _listing(self) -> str:
        try:
            code, counts = self.executed.code, self.executed.counts
        except CannotMeasure:  # the code can still be read
            code, counts = self.code, {}
        return annotate(code, self.sources, counts)

    @cached_property
    def executed(self) -> Executed:
        """Also of a call that raises: `outcome` is what refuses those."""
        self.compiled, self.attempt  # noqa: B018

        def run(entries: list[int]) -> None:
            with self.borrowed() as arguments:
                self.run(entries, arguments)

        return self.count(run)

    def count(
        self, run: Callable[[list[int]], object], redirects: Mapping[int, int] | None = None
    ) -> Executed:
        executed = execution.count(self.compiled.entries, run, self.compiled.passed, redirects)
        if not executed.instructions:
            raise CannotMeasure(f"No instruction of {self.label} ran. Pass arrays that are not empty.")
        return executed

    def run(self, entries: Sequence[int], arguments: Arguments, pack: Any = None, clock: int = 0) -> Any:
        """Call once, through `entries` in place of the subject's own code."""
        subject = self.compiled
        if isinstance(subject, Function):
            pack = pack or subject.pack(arguments.args, arguments.kwargs)
            call = partial(
                subject.runner(entries),
                driver.pointers([pack.address]),
                1,
                clock or driver.nanosecond_clock(),
            )
        else:
            assert isinstance(subject, Ufunc)
            call = partial(subject.loop.replaced_by(entries[0]), *arguments.args, **arguments.kwargs)
        try:
            return call()
        except Exception as error:
            if type(error) is not type(self.attempt.error):
                raise CannotMeasure(f"{self.label} raised {error!r}, unlike its first call.") from error
        return None
