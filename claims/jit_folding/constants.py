"""F4: two ways to ask whether a value is known at compile time, and functions that branch on the answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


@intrinsic(prefer_literal=True)
def known_to_numba(typingctx: Any, value: Any) -> Any:
    """Answered during type inference."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.boolean, isinstance(value, types.Literal))

    return types.boolean(value), codegen


@intrinsic
def known_to_llvm(typingctx: Any, value: Any) -> Any:
    """Answered by the optimiser, after it has simplified what it can."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        test = builder.module.declare_intrinsic(
            "llvm.is.constant", [kind], ir.FunctionType(ir.IntType(1), [kind])
        )
        return builder.call(test, args)

    return types.boolean(value), codegen


class Questions(NamedTuple):
    """Each triples its argument if the value that it asks about is known, and negates it if not."""

    literal: Callable[[int], int]
    parameter: Callable[[int], int]
    cancelled: Callable[[int], int]


def questions(is_known: Callable[[int], bool]) -> Questions:
    @njit
    def about_literal(x: int) -> int:
        return 3 * x if is_known(7) else -x

    @njit
    def about_parameter(x: int) -> int:
        return 3 * x if is_known(x) else -x

    @njit
    def about_cancelled(x: int) -> int:
        return 3 * x if is_known(x - x + 7) else -x

    return Questions(about_literal, about_parameter, about_cancelled)


@njit
def known_branch(x: int) -> int:
    return 3 * x


@njit
def unknown_branch(x: int) -> int:
    return -x
