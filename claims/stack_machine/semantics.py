"""What each instruction does. Every compiled interpreter and superinstruction is made of this `step`.

Given a variable opcode, `step` is a dispatcher. Given a constant one, it folds to that opcode's body.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import register_jitable

from claims.stack_machine.bytecode import MEMORY_WORDS, STACK_WORDS, Op

CODE = np.dtype([("op", np.uint32), ("operand", np.uint32)], align=True)

# A record travels as one pointer, and shows the optimiser that stack and memory do not overlap.
STATE = np.dtype(
    [
        ("pc", np.uint64),
        ("sp", np.uint64),
        ("stack", np.uint32, STACK_WORDS),
        ("memory", np.uint32, MEMORY_WORDS),
    ],
    align=True,
)
STATE_TYPE = from_dtype(STATE)

# Indices stay unsigned, or Numba would test each of them for a negative value.
ONE, TWO = np.uint64(1), np.uint64(2)

# For helpers that only borrow their arrays, and so need no reference counts. `x % 0` gives 0.
inlined = register_jitable(forceinline=True, _nrt=False, error_model="numpy")


def make_step(look_at: Any) -> Callable[..., Any]:
    """Build `step`, which passes the opcode through `look_at` before each comparison."""

    @inlined
    def step(op: Any, operand: Any, state: Any, pc: Any, sp: Any) -> tuple[Any, Any, bool]:
        """Return the next pc and sp, and False if the instruction is one for the host."""
        stack, top, under = state.stack, sp - ONE, sp - TWO
        if look_at(op) == Op.PUSH:
            stack[sp] = operand
            sp += ONE
        elif look_at(op) == Op.ADD:
            stack[under] += stack[top]
            sp = top
        elif look_at(op) == Op.SUB:
            stack[under] -= stack[top]
            sp = top
        elif look_at(op) == Op.LOAD:
            stack[sp] = state.memory[operand]
            sp += ONE
        elif look_at(op) == Op.STORE:
            state.memory[operand] = stack[top]
            sp = top
        elif look_at(op) == Op.HALT:
            return pc, sp, False
        elif look_at(op) == Op.MUL:
            stack[under] *= stack[top]
            sp = top
        elif look_at(op) == Op.MOD:
            stack[under] %= stack[top]
            sp = top
        elif look_at(op) == Op.LESS:
            stack[under] = stack[under] < stack[top]
            sp = top
        elif look_at(op) == Op.EQUAL:
            stack[under] = stack[under] == stack[top]
            sp = top
        elif look_at(op) == Op.DUP:
            stack[sp] = stack[top]
            sp += ONE
        elif look_at(op) == Op.DROP:
            sp = top
        elif look_at(op) == Op.SWAP:
            stack[under], stack[top] = stack[top], stack[under]
        elif look_at(op) == Op.JUMP:
            return np.uint64(operand), sp, True
        elif look_at(op) == Op.JUMP_IF:
            return np.uint64(operand) if stack[top] else pc + ONE, top, True
        else:
            return pc, sp, False
        return pc + ONE, sp, True

    return step


@inlined
def _in_plain_sight(op: Any) -> Any:
    return op


step = make_step(_in_plain_sight)


def emit_call(context: Any, builder: Any, function: Any, kinds: tuple[Any, ...], *args: Any) -> Any:
    """From an intrinsic, call a jitable function. Python integers among `args` become constants."""
    callee = context.typing_context.resolve_value_type(function)
    signature = callee.get_call_type(context.typing_context, kinds, {})
    values = [
        context.get_constant(kind, int(arg)) if isinstance(arg, int) else arg
        for kind, arg in zip(kinds, args, strict=True)
    ]
    return context.get_function(callee, signature)(builder, values)


def emit_step(context: Any, builder: Any, op: Op, operand: Any, state: Any, pc: Any, sp: Any) -> Any:
    """From an intrinsic, emit the body of one opcode. Returns the next pc and sp."""
    kinds = (types.uint32, types.uint32, STATE_TYPE, types.uint64, types.uint64)
    result = emit_call(context, builder, step, kinds, op, operand, state, pc, sp)
    return builder.extract_value(result, 0), builder.extract_value(result, 1)
