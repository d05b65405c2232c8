"""Compiles a span of bytecode into one routine: a pair of opcodes, a basic block or a whole loop.

Each instruction becomes a call of `step` with a constant opcode, operand and stack depth, so the
optimiser removes the dispatch and keeps the stack in registers.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from numba import cfunc, types
from numba.core import cgutils
from numba.extending import intrinsic

from claims.stack_machine.bytecode import HOST_OPS, Instruction
from claims.stack_machine.semantics import emit_call, emit_step
from claims.superinstructions.interpreter import CONTROL_TYPE, ROUTINE, Hooks, interrupted, record


class Routine(NamedTuple):
    span: range
    source: dict[int, Instruction]  # what it was compiled from, by address
    compiled: Any


def fusable(program: Sequence[Instruction], depths: Mapping[int, int], span: range) -> bool:
    return len(span) > 0 and all(at in depths and program[at].op not in HOST_OPS for at in span)


def compile_routine(
    program: Sequence[Instruction], depths: Mapping[int, int], span: range, hooks: Hooks, unroll: int = 1
) -> Routine:
    """The routine is entered at the start of `span`, and runs until control leaves it."""
    if not fusable(program, depths, span):
        raise ValueError(f"{span} is empty, unreachable or holds an instruction for the host")
    source = {at: program[at] for at in span}

    @intrinsic
    def run_span(typingctx: Any, state: Any, control: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            _stagger(builder.function, span.start)
            return _emit_span(context, builder, args, source, depths, hooks, unroll)

        return ROUTINE, codegen

    def routine(state: Any, control: Any) -> Any:
        return run_span(state, control)

    routine.__name__ = routine.__qualname__ = f"fused_{span.start}_to_{span[-1]}"
    return Routine(span, source, cfunc(ROUTINE)(routine))


def _stagger(function: Any, address: int) -> None:
    """Pad in front of a routine, so that each starts at another place in its page, as in a code cache.

    Numba starts every compilation on a new page. With all routines at one offset, the odd choice of pages
    makes the program up to 4x slower, most likely because branches collide in the predictor.
    """
    padding = f'"patchable-function-prefix"="{80 * (6 + address % 44)}"'
    set.add(function.attributes, padding)  # llvmlite's own `add` knows no attribute with a value


def _emit_span(
    context: Any,
    builder: Any,
    args: Sequence[Any],
    source: Mapping[int, Instruction],
    depths: Mapping[int, int],
    hooks: Hooks,
    unroll: int,
) -> Any:
    """Lay out `unroll` copies of the span. A backward jump goes to the next copy, and the last one polls."""
    state, control = args
    blocks = {place: builder.append_basic_block() for place in product(range(unroll), source)}
    leave = builder.append_basic_block("leave")
    result = cgutils.alloca_once(builder, context.get_value_type(ROUTINE.return_type))

    def polling(target: Any) -> Any:
        block = builder.append_basic_block("poll")
        with builder.goto_block(block):
            builder.cbranch(emit_call(context, builder, interrupted, (CONTROL_TYPE,), control), leave, target)
        return block

    def edge(copy: int, at: int, successor: int) -> Any:
        if successor > at:
            return blocks[copy, successor]
        if copy + 1 < unroll:
            return blocks[copy + 1, successor]
        return polling(blocks[0, successor]) if hooks.poll else blocks[0, successor]

    builder.branch(blocks[0, min(source)])
    for (copy, at), block in blocks.items():
        builder.position_at_end(block)
        op, operand = source[at]
        if hooks.trace:
            kinds = (*ROUTINE.args, types.uint64, types.uint64)
            emit_call(context, builder, record, kinds, state, control, at, depths[at])
        pc, sp = emit_step(context, builder, op, operand, state, at, depths[at])
        builder.store(context.make_tuple(builder, ROUTINE.return_type, [pc, sp]), result)
        onward = builder.switch(pc, leave)
        for successor in sorted(source[at].successors(at) & source.keys()):
            onward.add_case(successor, edge(copy, at, successor))
    builder.position_at_end(leave)
    return builder.load(result)
