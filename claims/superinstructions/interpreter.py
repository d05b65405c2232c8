"""The jump-table interpreter, with the hooks that a JIT needs. A hook that is off leaves no code."""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from claims.stack_machine.bytecode import Op
from claims.stack_machine.semantics import ONE, STATE_TYPE, inlined, step

# Opcodes that only the JIT writes. The verifier rejects them in a program.
FUSED, PLANTED = len(Op), len(Op) + 1

# The trace is a ring, so that recording needs no guard. It keeps this many of the latest steps.
TRACE_LENGTH = np.uint64(4096)

CONTROL = np.dtype(
    [("interrupt", np.uint64), ("traced", np.uint64), ("trace", np.uint32, (int(TRACE_LENGTH), 2))],
    align=True,
)
CONTROL_TYPE = from_dtype(CONTROL)

# A routine takes the state and the control record, and returns the next pc and sp.
ROUTINE = types.UniTuple(types.uint64, 2)(STATE_TYPE, CONTROL_TYPE)


class Hooks(NamedTuple):
    profile: bool = False  # keep a counter for each address
    watch: bool = False  # stop when a counter reaches the threshold; needs `profile`
    poll: bool = False  # stop when another thread raises the interrupt flag
    trace: bool = False  # record each instruction


class Runtime(NamedTuple):
    """What the JIT keeps beside the machine's own code and state."""

    routines: np.ndarray  # for each FUSED address, where its machine code is
    heat: np.ndarray
    control: np.ndarray
    threshold: np.uint64


class Stop(IntEnum):
    HOST = 0  # at HALT, OUT or PATCH
    HOT = 1
    INTERRUPT = 2  # a planted one, or one from outside


@intrinsic
def interrupted(typingctx: Any, control: Any) -> Any:
    """Read the flag atomically. A plain load could be hoisted out of the loop that waits for it."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flag = cgutils.get_record_member(builder, args[0], control.offset("interrupt"), cgutils.intp_t)
        return cgutils.is_not_null(builder, builder.load_atomic(flag, "monotonic", 8))

    return types.boolean(control), codegen


@inlined
def record(state: Any, control: Any, pc: Any, sp: Any) -> None:
    entry = control.traced % TRACE_LENGTH
    control.trace[entry, 0] = pc
    control.trace[entry, 1] = state.stack[sp - ONE] if sp else 0
    control.traced += ONE


@intrinsic
def _call_routine(typingctx: Any, address: Any, state: Any, control: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(ROUTINE.return_type), [arg.type for arg in args[1:]])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return ROUTINE.return_type(address, state, control), codegen


@cache
def interpreter_with(hooks: Hooks) -> Any:
    profile, watch, poll, trace = hooks

    @njit(nogil=True)
    def interpret(code: Any, states: Any, runtime: Runtime, displaced: Any) -> tuple[Stop, Any]:
        """Return why it stopped, and the address last dispatched. Every stop is a safe point.

        To step over a breakpoint at the saved pc, pass the opcode that it `displaced`.
        """
        routines, heat, controls, threshold = runtime
        state, control = states[0], controls[0]
        pc, sp = state.pc, state.sp
        op = displaced if code[pc].op == PLANTED else code[pc].op
        while True:
            address = pc
            if profile:
                heat[address] += ONE
            if trace and op < FUSED:
                record(state, control, pc, sp)
            pc, sp, done = step(op, code[pc].operand, state, pc, sp)
            if not done:
                if op != FUSED:
                    stop = Stop.INTERRUPT if op == PLANTED else Stop.HOST
                    break
                pc, sp = _call_routine(routines[pc], state, control)
            if watch and heat[address] == threshold:
                stop = Stop.HOT
                break
            if poll and interrupted(control):
                stop = Stop.INTERRUPT
                break
            op = code[pc].op
        state.pc, state.sp = pc, sp
        return stop, address

    return interpret
