"""The exact measurements of a call, and the assertions on them."""

from __future__ import annotations

import copy
import difflib
import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Literal, ParamSpec

from pytest_jitfold.bounds import Bound, number, show
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.judge import Judge
from pytest_jitfold.measure import diagnosis
from pytest_jitfold.measure.allocation import Allocations, allocations_of
from pytest_jitfold.measure.code import Code
from pytest_jitfold.measure.diagnosis import Diagnosis
from pytest_jitfold.measure.execution import Executed, Nesting
from pytest_jitfold.measure.outcome import disagreement
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.vectors import Style
from pytest_jitfold.results.records import Check

__tracebackhide__ = True

InLoops = bool | Literal["innermost"]
SameResult = bool | Callable[[Any, Any], Any]

_P = ParamSpec("_P")
_SCOPES = {
    False: (Nesting.OUTSIDE, ""),
    True: (Nesting.OUTER_LOOP, " in loops"),
    "innermost": (Nesting.INNERMOST_LOOP, " in innermost loops"),
}


def _exact(
    assertion: Callable[Concatenate[ExactCall, _P], None],
) -> Callable[Concatenate[ExactCall, _P], None]:
    """The protocol's probes of agreement and of timing leave these assertions out."""

    @functools.wraps(assertion)
    def guarded(call: ExactCall, /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        if not call._judge.skip_exact(assertion.__name__, call._probe.label):
            assertion(call, *args, **kwargs)

    return guarded


class ExactCall:
    _probe: Probe
    _judge: Judge

    @property
    def result(self) -> Any:
        """What the call returns. For a generator, the list of its items."""
        with self._judge.measuring("result", self._probe):
            return self._probe.outcome.result

    @property
    def code(self) -> Code:
        """The machine code of this specialisation and of the compiled functions that it can reach."""
        with self._judge.measuring("code", self._probe):
            code = self._probe.code
        self._judge.saw(self._probe, {"code bytes": code.size})
        return self._probe.annotated(code)

    @property
    def allocations(self) -> Allocations:
        """Heap use of one call, without argument unboxing."""
        return self._allocations(None)

    @property
    def executed(self) -> Executed:
        """Exact counts for one call."""
        with self._judge.measuring("execution", self._probe):
            self._probe.compiled, self._probe.outcome  # noqa: B018
            executed = self._probe.executed
        self._judge.saw(self._probe, executed.figures, executed.code)
        executed = copy.copy(executed)
        executed.code = self._probe.annotated(executed.code)
        return executed

    def _allocations(self, raises: Any) -> Allocations:
        probe = self._probe
        with self._judge.measuring("allocations", probe):
            probe.compiled  # noqa: B018
            if raises is None:
                probe.outcome  # noqa: B018
            elif not isinstance(error := probe.attempt.error, raises):
                did = f"raised {error!r}" if error else "returned"
                name = getattr(raises, "__name__", raises)
                raise CannotMeasure(f"{probe.label} {did}; pass arguments for which it raises {name}.")
            found = allocations_of(probe)
        figures = {"allocations": found.count, "allocated bytes": found.bytes, "leaked": found.leaked}
        self._judge.saw(probe, figures)
        return found

    @_exact
    def assert_code_size(
        self, *, exactly: int | None = None, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """The machine code has this many bytes."""
        bound, code = Bound.of(exactly, at_least, at_most, lowest=0), self.code

        def parts() -> Diagnosis:
            functions = sorted(code.functions, key=lambda function: -function.size)
            return Diagnosis([f"{function.size:,} bytes  {function.name}" for function in functions])

        said = f"is {code.size:,} bytes of code"
        self._rule("code size", str(bound), bound.admits(code.size), code.size, "bytes", said, parts)

    @_exact
    def assert_same_code(self, other: ExactCall) -> None:
        """Both have the same instructions and constants, addresses and symbol numbering aside."""
        ours, theirs = self.code, another(other).code

        def changes() -> Diagnosis:
            old, new = (code.bare_listing.splitlines()[1:] for code in (theirs, ours))
            rows = difflib.unified_diff(old, new, n=0)
            return Diagnosis([row for row in list(rows)[2:] if not row.startswith("@@")])

        said, bound = (
            f"is {ours.size:,} bytes of code",
            f"the same as {other._probe.label}, {theirs.size:,} bytes",
        )
        self._rule(
            "code", bound, ours.fingerprint == theirs.fingerprint, ours.size, "bytes", said, changes, [theirs]
        )

    @_exact
    def assert_smaller_than(self, other: ExactCall, by: float = 1) -> None:
        """The other's code is more than `by` times as large."""
        by = number("by", by, 1)
        ours, theirs = self.code, another(other).code
        bound = f"{f'over {by:g}x ' * (by > 1)}smaller than {other._probe.label}, {theirs.size:,} bytes"
        said = f"is {ours.size:,} bytes of code"
        self._rule("code size", bound, theirs.size > by * ours.size, ours.size, "bytes", said, None, [theirs])

    def assert_no_allocations(self) -> None:
        """The call takes nothing from the heap."""
        self.assert_allocations(exactly=0)

    @_exact
    def assert_allocations(
        self, *, exactly: int | None = None, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """The call allocates this many times."""
        bound, found = Bound.of(exactly, at_least, at_most, lowest=0), self.allocations
        said = f"made {_count(found.count, 'allocation')} ({found.bytes:,} bytes)"
        wanted = "none" if bound.at_most == 0 else str(bound)
        too_many = bound.at_most is not None and found.count > bound.at_most
        explain = (lambda: diagnosis.of_allocations(self._probe)) if too_many else None
        self._rule("allocations", wanted, bound.admits(found.count), found.count, "", said, explain)

    @_exact
    def assert_no_leaks(
        self, raises: type[BaseException] | tuple[type[BaseException], ...] | None = None
    ) -> None:
        """Nothing stays held once the result is dropped, or once the call has raised `raises`."""
        leaked = self._allocations(raises).leaked
        said = f"leaked {_count(leaked, 'block')}"
        self._rule(
            "leaked blocks", "none", not leaked, leaked, "", said, lambda: diagnosis.of_leaks(self._probe)
        )

    @_exact
    def assert_vectorized(
        self, at_least: float = 0.5, *, line: int | str | None = None, allow_gathers: bool = False
    ) -> None:
        """This share of the executed instructions ran in SIMD loops. `line` narrows it to one loop."""
        at_least, executed = number("at_least", at_least, 0, 1, "(]"), self.executed
        loops, total, scope = executed.loops, executed.instructions, ""
        if line is not None:
            with self._judge.measuring("SIMD share", self._probe):
                loops = diagnosis.loops_at(
                    self._probe, line if isinstance(line, str) else int(number("line", line, 1))
                )
            total, scope = sum(loop.instructions for loop in loops), f" at line {line!r}"
        styles = (Style.SIMD, Style.GATHERS) if allow_gathers else (Style.SIMD,)
        share = sum(loop.instructions for loop in loops if loop.style in styles) / total
        self._rule(
            "SIMD share" + " of one loop" * bool(scope) + " with gathers" * allow_gathers,
            f"at least {at_least * 100:g}%",
            share >= at_least,
            round(share * 100, 1),
            "%",
            f"ran {share:.0%} of {total:,} instructions{scope} in SIMD loops",
            lambda: diagnosis.of_vectors(self._probe, loops),
        )

    @_exact
    def assert_no_calls(self, in_loops: InLoops = False) -> None:
        """No call ran: at all, inside a loop (`True`), or inside an innermost loop (`"innermost"`)."""
        self._assert_none("call", in_loops)

    @_exact
    def assert_no_refcounts(self, in_loops: InLoops = False) -> None:
        """No reference count changed: at all, inside a loop, or inside an innermost loop."""
        self._assert_none("refcount operation", in_loops)

    def _assert_none(self, noun: str, in_loops: InLoops) -> None:
        if in_loops not in _SCOPES:
            raise ValueError(f'in_loops must be False, True or "innermost", not {in_loops!r}.')
        nesting, scope = _SCOPES[in_loops]
        calls = self.executed.calls_at(nesting, only_refcounts=noun != "call")
        total = sum(call.times for call in calls)
        said = f"made {_count(total, noun)}{scope}"
        self._rule(
            f"{noun}s{scope}",
            "none",
            not total,
            total,
            "",
            said,
            lambda: diagnosis.of_calls(self._probe, calls),
        )

    def assert_same_result(self, other: ExactCall, same: Callable[[Any, Any], Any] | None = None) -> None:
        """Both give the same answer, changed arguments included."""
        self._agree(other, same or True, record=True)

    def _agree(self, other: ExactCall, same: SameResult, record: bool = False) -> None:
        if not isinstance(same, bool) and not callable(same):
            raise TypeError(
                f"same_result must be True, False or a function of the two results, not {same!r}."
            )
        self.result, another(other).result
        with self._judge.measuring("result", self._probe):
            outcomes = self._probe.outcome, other._probe.outcome
            found = same and disagreement(*outcomes, same if callable(same) else None)
        if found or record or (same and self._judge.records_agreement):
            ours, theirs = self._probe.label, other._probe.label
            check = Check(
                "result", ours, f"the same as {theirs}", "differs" if found else "holds", note=found or ""
            )
            remedy = "If that is intended, pass same_result=False or a function of the two results."
            self._judge.rule(check, f"{ours} and {theirs} disagree: {found}" + f"\n  {remedy}" * (not record))

    def _rule(
        self,
        what: str,
        bound: str,
        holds: bool,
        value: float,
        unit: str,
        said: str,
        diagnose: Callable[[], Diagnosis] | None,
        others: Sequence[Code] = (),
    ) -> None:
        label = self._probe.label
        listings = [name for code in (self._probe.code, *others) for name in self._judge.keep(code)]
        check = Check(what, label, bound, "holds" if holds else "refuted", value, unit, listings=listings)
        self._judge.rule(check, f"{label} {said}; expected {bound}", diagnose)


def another(other: Any) -> Any:
    if not isinstance(other, ExactCall):
        raise TypeError(f"Compare with another call, such as jitfold(fn, *args), not with {other!r}.")
    return other


def _count(count: int, noun: str) -> str:
    return f"{show(count)} {noun}{'s' * (count != 1)}"
