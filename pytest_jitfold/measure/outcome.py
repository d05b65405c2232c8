"""What one ordinary call from Python returned and changed, and whether two such calls agree."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pytest_jitfold.engine.subjects import Subject
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.agreement import as_data, difference, snapshot
from pytest_jitfold.measure.arguments import Arguments, is_plain_array, leaves, rebuild, same_bytes

MOST_ITEMS = 10_000_000  # of a generator


class Outcome:
    def __init__(
        self,
        subject: Subject,
        arguments: Arguments,
        owner: list[Any],
        remake: Callable[[], Arguments] | None,
        original: Arguments | None,
    ) -> None:
        """Makes the call. `remake` builds the arguments anew; `original` is what they are a copy of."""
        self._subject, self._remake = subject, remake
        self.values = [*arguments.values, *owner]
        self.result: Any = None
        self.error: Exception | None = None
        self.is_generator = False
        # Looking inside a large container is slow, so it is left until needed where that is possible.
        self._before = [self._without_arrays(value) for value in (owner if remake else self.values)]
        contents = [
            buffer.data if original else buffer.data.copy() for buffer in (original or arguments).buffers
        ]
        self._call(arguments)
        pairs = enumerate(zip(arguments.buffers, contents, strict=True))
        changed = {i: buffer.written(was) for i, (buffer, was) in pairs if not same_bytes(buffer.data, was)}
        self.written_arrays = changed  # by the index of their buffer
        self.left = {index: arguments.buffers[index].data for index in changed}

    def _call(self, arguments: Arguments) -> None:
        try:
            self.result = self._subject.invoke(*arguments.args, **arguments.kwargs)
            self.is_generator = inspect.isgenerator(self.result) or type(self.result).__name__ == "_Generator"
            if self.is_generator:
                self.result = list(itertools.islice(self.result, MOST_ITEMS + 1))
        except Exception as error:
            self.error = error
            return
        if self.is_generator and len(self.result) > MOST_ITEMS:
            raise CannotMeasure(
                f"{self._subject.label} yields more than {MOST_ITEMS:,} items. Give it an end."
            )

    def _without_arrays(self, value: Any) -> Any:
        """A snapshot of all but the arrays, whose buffers are compared as bytes."""

        def token(leaf: Any) -> Any:
            return leaf if not is_plain_array(leaf) else 0 if self._remake else id(leaf)

        return snapshot(rebuild(value, token, {}))

    @cached_property
    def changed_objects(self) -> list[int]:
        """The positions of the lists, containers and instances that the call changed."""
        remade = self._remake().values if self._remake else []
        before = [*map(self._without_arrays, remade), *self._before]
        return [
            position
            for position, (value, was) in enumerate(zip(self.values, before, strict=True))
            if difference(was, self._without_arrays(value), "", exact=True)
        ]

    @cached_property
    def outputs(self) -> dict[int, Any]:
        """The changed arguments, by position."""
        written = {id(array) for arrays in self.written_arrays.values() for array in arrays}
        return {
            position: value
            for position, value in enumerate(self.values)
            if position in self.changed_objects or any(id(leaf) in written for leaf in leaves(value))
        }

    def detach(self) -> None:
        """Copy what lives in the caller's memory, which is about to be put back as it was."""
        self.result, self.outputs, self.left = rebuild(
            (self.result, self.outputs, self.left),
            lambda leaf: leaf.copy() if is_plain_array(leaf) else leaf,
            {},
        )

    @property
    def answer(self) -> list[Any]:
        returned = [] if self.result is None else [self._subject.as_declared(self.result)]
        return returned + [value for value in self.outputs.values() if value is not self.result]


def disagreement(first: Outcome, second: Outcome, same: Callable[[Any, Any], Any] | None) -> str | None:
    """How two answers differ, changed arguments included. None if they agree."""
    both = (first, second)
    if same:
        verdict = same(*map(_for_the_user, both))
        return None if verdict else f"same_result returned {verdict}"
    returns = [outcome.result is not None for outcome in both]
    shapes = [[getattr(value, "shape", None) for value in outcome.values] for outcome in both]
    alike = returns[0] == returns[1] and shapes[0] == shapes[1]
    if len(first.answer) != len(second.answer) or (alike and first.outputs.keys() != second.outputs.keys()):
        return " against ".join(
            f"{'a result' if has else 'no result'} and changed arguments {[p + 1 for p in outcome.outputs]}"
            for has, outcome in zip(returns, both, strict=True)
        )
    for index, (a, b) in enumerate(zip(first.answer, second.answer, strict=True)):
        where = "result" if any(returns) and not index else "output"
        try:
            found = difference(as_data(a), as_data(b), where)
        except (TypeError, ValueError) as error:
            raise CannotMeasure(
                f"A {type(a).__name__} cannot be compared with a {type(b).__name__} ({error}). "
                "Pass same_result=False or a function of the two results."
            ) from error
        if found:
            return found
    return None


def _for_the_user(outcome: Outcome) -> Any:
    if outcome.result is not None:
        return outcome.result
    return outcome.answer[0] if len(outcome.answer) == 1 else tuple(outcome.answer) or None
