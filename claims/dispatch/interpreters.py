"""Three ways to get from one instruction to the next.

Each interpreter is called as `(code, state, runs)`. It runs from the saved position to the next
instruction for the host, `runs` times over and at least once, and saves where it stopped.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from claims.stack_machine.bytecode import HOST_OPS, Op
from claims.stack_machine.semantics import emit_call, emit_step, inlined, make_step, step


@inlined
def _fetch(code: Any, pc: Any) -> tuple[Any, Any]:
    return code[pc].op, code[pc].operand


@intrinsic
def _behind_barrier(typingctx: Any, op: Any) -> Any:
    """Return `op` after an empty asm statement, across which the optimiser cannot merge two compares.

    `opaque(op)` keeps a chain too, but costs it a register copy at every compare.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return args[0]

    return op(op), codegen


def _central_loop(step: Callable[..., Any]) -> Any:
    """Every handler returns to the top of one loop, which picks the next."""

    @inlined
    def run(code: Any, state: Any, pc: Any, sp: Any) -> tuple[Any, Any]:
        running = True
        while running:
            op, operand = _fetch(code, pc)
            pc, sp, running = step(op, operand, state, pc, sp)
        return pc, sp

    return run


@intrinsic
def _computed_goto(typingctx: Any, code: Any, state: Any, pc: Any, sp: Any) -> Any:
    """Every handler ends in its own `goto *handlers[op]`, which Python has no way to spell."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code_value, state_value, *start = args
        registers = [cgutils.alloca_once_value(builder, value) for value in start]
        stop = builder.append_basic_block("stop")
        handlers = {op: builder.append_basic_block(op.name) for op in Op if op not in HOST_OPS}
        labels = cgutils.create_constant_array(
            cgutils.voidptr_t, [ir.BlockAddress(builder.function, handlers.get(op, stop)) for op in Op]
        )
        table = cgutils.global_constant(builder, builder.module.get_unique_name("handlers"), labels)

        def fetch() -> Any:
            pair = emit_call(context, builder, _fetch, (code, pc), code_value, builder.load(registers[0]))
            return cgutils.unpack_tuple(builder, pair)

        def goto_next() -> None:
            op = builder.zext(fetch()[0], cgutils.intp_t)
            jump = builder.branch_indirect(builder.load(cgutils.gep_inbounds(builder, table, 0, op)))
            for block in [*handlers.values(), stop]:
                jump.add_destination(block)

        goto_next()
        for op, block in handlers.items():
            builder.position_at_end(block)
            after = emit_step(context, builder, op, fetch()[1], state_value, *map(builder.load, registers))
            for value, register in zip(after, registers, strict=True):
                builder.store(value, register)
            goto_next()
        builder.position_at_end(stop)
        return context.make_tuple(builder, signature.return_type, [builder.load(r) for r in registers])

    return types.UniTuple(types.uint64, 2)(code, state, pc, sp), codegen


def _interpreter(name: str, run: Any) -> Any:
    def interpret(code: Any, states: Any, runs: int) -> None:
        state = states[0]
        start = state.pc, state.sp
        while True:
            pc, sp = run(code, state, *start)
            runs -= 1
            if runs <= 0:
                break
        state.pc, state.sp = pc, sp

    interpret.__name__ = interpret.__qualname__ = name
    return njit(interpret)


# The same ladder of `if` and `elif`, twice. Only the second is left to the optimiser.
chain = _interpreter("chain", _central_loop(make_step(_behind_barrier)))
table = _interpreter("table", _central_loop(step))
threaded = _interpreter("threaded", _computed_goto)
