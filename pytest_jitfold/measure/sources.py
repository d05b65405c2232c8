"""The Python line of each instruction."""

from __future__ import annotations

import ast
import difflib
import linecache
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property

from pytest_jitfold.engine.dwarf import Line, line_table
from pytest_jitfold.engine.subjects import Compiled, CompileError
from pytest_jitfold.measure.code import Code, Function

_ALIKE = 0.9  # below this share of matching instructions, a twin is other code: a stale cache, say


@cache
def marked_lines(function: Function) -> list[Line | None]:
    """From the function's own line table, if it was compiled with one."""
    routine = function.routine
    rows = line_table(routine.file).get(routine.section, [])
    starts = [offset for offset, _ in rows]
    found = (bisect_right(starts, i.address - routine.section.address) for i in function.instructions)
    return [rows[at - 1][1] if at and starts[at - 1] >= routine.symbol.offset else None for at in found]


class Sources:
    """Compiles a twin with line tables, and trusts its lines only where its instructions match."""

    def __init__(self, subject: Compiled) -> None:
        self._subject = subject
        self._lines: dict[Function, list[Line | None]] = {}

    def lines(self, function: Function) -> list[Line | None]:
        if function not in self._lines:
            own = marked_lines(function)
            self._lines[function] = own if any(own) else self._from_twin(function)
        return self._lines[function]

    @cached_property
    def _twins(self) -> list[Function]:
        try:
            return Code(self._subject.marked_entries(), as_linked=True).functions
        except CompileError:  # its globals have changed since; a diagnosis without lines is still a diagnosis
            return []

    def _from_twin(self, function: Function) -> list[Line | None]:
        def shape(of: Function) -> list[str]:
            return [instruction.mnemonic for instruction in of.instructions]

        def is_same(twin: Function) -> bool:
            return Code([twin.address]).fingerprint == Code([function.address]).fingerprint

        twins = [twin for twin in self._twins if twin.name == function.name]
        exact = [twin for twin in twins if shape(twin) == shape(function)]
        if exact:
            return marked_lines(next(filter(is_same, exact), exact[0]))
        lines: list[Line | None] = [None] * len(function.instructions)
        if twins:
            twin = min(twins, key=lambda twin: abs(twin.size - function.size))
            matcher = difflib.SequenceMatcher(None, shape(function), shape(twin), autojunk=False)
            # On AArch64, line tables bring frame information, which reorders the prologue.
            if matcher.quick_ratio() == 1 or matcher.ratio() >= _ALIKE:
                for ours, theirs, size in matcher.get_matching_blocks():
                    lines[ours : ours + size] = marked_lines(twin)[theirs : theirs + size]
        return lines


def main_line(lines: Iterable[Line | None]) -> Line | None:
    """Of a loop's instructions, the commonest line, preferring its body to its header."""
    ranked = [line for line, _ in Counter(filter(None, lines)).most_common()]
    body = [line for line in ranked if not text_of(line).startswith(("for ", "while "))]
    return (body or ranked)[0] if ranked else None


def nearest(lines: list[Line | None], index: int) -> Line | None:
    """The compiler drops the line of an instruction that it moved or merged."""
    return lines[index] or next(filter(None, (*lines[index::-1], *lines[index:])), None)


def text_of(line: Line) -> str:
    return linecache.getline(line.path, line.number).strip()


def place_of(line: Line) -> str:
    """Without folders, since reports get committed."""
    return f"{os.path.basename(line.path)}:{line.number}"


@cache
def _statements(path: str) -> list[ast.stmt]:
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except SyntaxError:  # edited since it was imported, or a notebook cell with magics
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _span(first: ast.stmt, last: ast.stmt) -> range:
    return range(first.lineno, (last.end_lineno or last.lineno) + 1)


@cache
def _raising_lines(path: str) -> set[int]:
    found: set[int] = set()
    for node in _statements(path):
        if isinstance(node, ast.Raise):
            found.update(_span(node, node))
        for suite in (node.body, node.orelse) if isinstance(node, ast.If) else ():
            if suite and isinstance(suite[-1], ast.Raise):
                inside = (inner for statement in suite for inner in ast.walk(statement))
                if not any(isinstance(inner, (ast.Return, ast.Break, ast.Continue)) for inner in inside):
                    found.update(_span(suite[0], suite[-1]))
    return found


def only_raises(line: Line | None) -> bool:
    """Whether a line builds or raises an error. In machine code, that looks like any other work."""
    return line is not None and line.number in _raising_lines(line.path)


@cache
def loop_around(line: Line) -> range:
    """The lines of the innermost `for` or `while` that holds a line, or else of its statement."""
    holding = [
        (not isinstance(node, (ast.For, ast.While)), len(span), span)
        for node in _statements(line.path)
        if line.number in (span := _span(node, node))
    ]
    return min(holding, key=lambda item: item[:2])[2] if holding else range(line.number, line.number + 1)
