"""Building blocks that several topics need and Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic


@intrinsic
def opaque(typingctx: Any, value: Any) -> Any:
    """Return an integer unchanged, at no cost, while hiding its value from the optimiser."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        return builder.asm(ir.FunctionType(kind, [kind]), "", "=r,0", args, side_effect=True)

    return value(value), codegen
