"""F1: one number put in a box and taken out again, for each kind of box."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import carray, int64, njit, types
from numba.core import cgutils
from numba.experimental import jitclass, structref
from numba.extending import intrinsic

from claims.intrinsics import opaque


class NamedBox(NamedTuple):
    value: int


@jitclass([("value", int64)])
class ClassBox:
    def __init__(self, value: int) -> None:
        self.value = value


@structref.register
class StructBoxType(types.StructRef):
    pass


STRUCT_BOX = StructBoxType([("value", int64)])


@njit
def no_box(x: int) -> int:
    return x + 1


@njit
def local_tuple(x: int) -> int:
    box = (x,)
    return box[0] + 1


@njit
def local_namedtuple(x: int) -> int:
    box = NamedBox(x)
    return box.value + 1


@njit
def local_jitclass(x: int) -> int:
    box = ClassBox(x)
    return box.value + 1


@njit
def local_structref(x: int) -> int:
    box = structref.new(STRUCT_BOX)
    box.value = x
    return box.value + 1


@njit
def escaping_jitclass(x: int) -> ClassBox:
    return ClassBox(x + 1)


# The model takes its box from the C allocator, whose meaning LLVM knows, unlike that of Numba's.
_malloc = types.ExternalFunction("malloc", types.voidptr(types.intp))


@intrinsic
def _free(typingctx: Any, pointer: Any) -> Any:
    """An `ExternalFunction` would be declared as returning a pointer, and LLVM would not recognise it."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "free"), args)

    return types.void(pointer), codegen


@intrinsic
def _address(typingctx: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.intp))

    return types.intp(pointer), codegen


@njit(inline="always")
def _through_malloc(x: int, escapes: bool) -> int:
    block = _malloc(8)
    box = carray(block, 1, int64)
    box[0] = x
    if escapes:
        opaque(_address(block))
    result = box[0] + 1
    _free(block)
    return result


@njit
def local_malloc(x: int) -> int:
    return _through_malloc(x, False)


@njit
def escaping_malloc(x: int) -> int:
    """The box's address is handed to code that the optimiser cannot read."""
    return _through_malloc(x, True)
