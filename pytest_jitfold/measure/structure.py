"""What a function's loops hold, read from its code without running it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_jitfold.engine import names
from pytest_jitfold.engine.dwarf import Line
from pytest_jitfold.measure import remedies
from pytest_jitfold.measure.code import Code, Function
from pytest_jitfold.measure.flow import Loop
from pytest_jitfold.measure.shape import Shape, shapes_of
from pytest_jitfold.measure.sources import loop_around, main_line, marked_lines, nearest, only_raises, text_of
from pytest_jitfold.measure.vectors import Style, style_of

# Rough costs in instructions, only to rank findings.
_COST = {"allocation": 200, "refcount": 20, "call": 40}
_HEAVY_CALL = 2_000
_LOOP_KINDS = {Style.SIMD: "vector loop", Style.GATHERS: "gather loop"}


class Finding(NamedTuple):
    kind: Any
    line: Line | None
    function: str
    callee: str = ""
    gain: float = 0.0
    remedy: str = ""
    minor: bool = False
    depth: int = 0  # of a loop, with those of its callers


class _Context(NamedTuple):
    """The caller's loop that a function is called from."""

    line: Line | None = None  # of the call
    header: Line | None = None
    cost: int = 0  # zero outside loops
    always: bool = True
    is_outer: bool = False  # it has loops inside
    depth: int = 0


def findings(code: Code) -> list[Finding]:
    shapes = shapes_of(code)
    found: list[Finding] = []
    visited: set[tuple[Function, bool, Line | None]] = set()
    pending = [
        (shapes[function.routine.symbol.name], _Context())
        for function in code.functions
        if function.address in code.entries
    ]
    while pending:
        shape, context = pending.pop(0)
        # Numba's own functions have no lines, and stand at each line that calls them.
        place = None if any(marked_lines(shape.function)) else context.line
        if (key := (shape.function, bool(context.cost), place)) not in visited:
            visited.add(key)
            found += _loops(shape, context)
            found += _calls(code, shapes, shape, context, pending)
    deepest = max((each.depth for each in found), default=0)
    return [each._replace(minor=each.depth < deepest) if each.depth else each for each in found]


def _stated_header(shape: Shape, loop: Loop) -> Line | None:
    """The `for` or `while` that a machine loop was made from, if its jump back says so."""
    lines = marked_lines(shape.function)
    latches = (
        lines[shape.blocks.spans[start][-1]]
        for start in sorted(loop.blocks)
        if shape.blocks.successors[start] & loop.heads
    )
    return next((at for at in latches if at and text_of(at).startswith(("for ", "while "))), None)


def _header(shape: Shape, loop: Loop, fallback: Line | None) -> Line | None:
    """The Python loop, or the statement, that a machine loop was made from."""
    if stated := _stated_header(shape, loop):
        return stated
    lines = marked_lines(shape.function)
    nested = {start for other in shape.loops if other.blocks < loop.blocks for start in other.blocks}
    own = [lines[index] for start in sorted(loop.blocks - nested) for index in shape.blocks.spans[start]]
    line = main_line(own) or fallback
    return line and line._replace(number=loop_around(line).start)


def _loops(shape: Shape, context: _Context) -> Iterator[Finding]:
    # LLVM copies an outer loop for when its inner loops are empty, and may well vectorise that copy.
    outer = {_stated_header(shape, loop) for loop in shape.loops if not loop.is_innermost} - {None}
    for loop in shape.loops:
        if not loop.is_innermost or _stated_header(shape, loop) in outer:
            continue
        lines = [line for index in shape.indices(loop) if (line := marked_lines(shape.function)[index])]
        if not (lines and all(map(only_raises, lines))):
            style = style_of(shape.function, [(index, 1) for index in shape.indices(loop)])
            kind, line = _LOOP_KINDS.get(style, "scalar loop"), _header(shape, loop, context.line)
            yield Finding(kind, line, shape.function.name, depth=context.depth + loop.depth)


def _calls(
    code: Code,
    shapes: dict[str, Shape],
    shape: Shape,
    context: _Context,
    pending: list[tuple[Shape, _Context]],
) -> Iterator[Finding]:
    function = shape.function
    if not (shape.loops or context.cost or function.callees):
        return
    around = {start: loop for loop in shape.loops for start in loop.blocks}  # inner loops come later, and win
    lines, called = marked_lines(function), set()
    for start, calls in sorted(shape.calls.items()):
        loop = around.get(start)
        for index, label in calls:
            callee, name = shape.callee(label), code.spell(label)
            called.add(callee and callee.function)
            if start not in shape.normal or only_raises(lines[index]):
                continue
            line = nearest(lines, index) or context.line
            here = context._replace(line=line)
            if loop:
                heavy = sum(
                    _HEAVY_CALL if not names.SELF_CONTAINED.fullmatch(other) else _COST["call"] // 2
                    for block in loop.blocks
                    for at, other in shape.calls.get(block, ())
                    if at != index
                )
                cost, always = shape.cost(loop) + heavy, shape.always(start, loop)
                header, depth = _header(shape, loop, line), context.depth + loop.depth
                here = _Context(line, header, cost, always, not loop.is_innermost, depth)
            elif context.cost:
                here = here._replace(
                    cost=context.cost + shape.cost(None), always=context.always and shape.always(start, None)
                )
            if callee:
                pending.append((callee, here))
            if here.cost and not (function.is_wrapper and name == function.name):
                yield _finding(name, callee is None, here, function)
    # A parallel body is handed to the thread pool, and never called.
    for symbol in map(code.symbol_of, (f"\0{address}\0" for address in function.callees)):
        if shapes[symbol].function not in called and shapes[symbol].function.name == names.PARALLEL_BODY:
            pending.append((shapes[symbol], _Context(context.line)))


def _finding(callee: str, is_foreign: bool, context: _Context, function: Function) -> Finding:
    kind = (
        "refcount"
        if callee in names.REFCOUNTS
        else "allocation"
        if names.ALLOCATOR.fullmatch(callee)
        else "call"
    )
    # Most calls are work that the program needs. Only some are known to be avoidable.
    text = text_of(context.line) if context.line else ""
    avoidable = kind != "call" or (callee in ("pow", "powf") and remedies.WHOLE_EXPONENT.search(text))
    gain = _COST[kind] / (_COST[kind] + context.cost) if avoidable and context.always else 0
    line = context.header if kind == "refcount" else context.line
    remedy = remedies.for_call(callee, is_foreign) if avoidable else ""
    minor = kind != "allocation" and context.is_outer and not context.always
    return Finding(kind, line, function.name, callee * (kind == "call"), round(gain, 2), remedy, minor)
