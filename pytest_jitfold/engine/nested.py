"""The reference-counted blocks inside arguments: the items of containers and the fields of instances."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import cgutils, types
from numba.core.datamodel import default_manager
from numba.extending import intrinsic

from pytest_jitfold.engine import driver


def blocks_inside(pack: driver.Pack) -> set[int]:
    argtypes = pack.argtypes
    deep = (index for index, kind in enumerate(argtypes) if _has_blocks_inside(kind))
    return {block for index in deep for block in _finder(argtypes, index)(pack.address)} - {0}


def _parts(kind: Any) -> list[tuple[str, Any]]:
    """Each part that is counted: an expression that iterates over it in `value`, and its type."""
    if isinstance(kind, types.BaseTuple):
        parts = [(f"(value[{index}],)", item) for index, item in enumerate(kind)]
    elif isinstance(kind, (types.List, types.ListType)):
        parts = [("value", kind.dtype)]
    elif isinstance(kind, types.DictType):
        parts = [("value.keys()", kind.key_type), ("value.values()", kind.value_type)]
    elif isinstance(kind, (types.ClassInstanceType, types.StructRef)):
        fields = kind.field_dict if isinstance(kind, types.StructRef) else kind.struct
        parts = [(f"(value.{name},)", field) for name, field in fields.items()]
    else:
        parts = []
    return [(code, part) for code, part in parts if default_manager[part].contains_nrt_meminfo()]


def _has_blocks_inside(kind: Any) -> bool:
    """A tuple's own members are among the pack's blocks already."""
    return any(_has_blocks_inside(part) or not isinstance(kind, types.BaseTuple) for _, part in _parts(kind))


@intrinsic
def _own_block(typingctx: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, block = context.nrt.get_meminfos(builder, value, args[0])[0]
        return builder.ptrtoint(block, cgutils.intp_t)

    return types.intp(value), codegen


@cache
def _collector(kind: Any) -> Any:
    """Compiled `collect(value, found)`. It does not look inside an optional part, such as a link."""
    names: dict[str, Any] = {"own_block": _own_block}
    rows = ["def collect(value, found):", "found.append(own_block(value))"]
    for index, (code, part) in enumerate(_parts(kind)):
        names[f"collect{index}"] = _collector(part)
        rows.append(f"for part{index} in {code}: collect{index}(part{index}, found)")
    exec("\n    ".join(rows), names)
    return numba.njit(names["collect"])


@cache
def _finder(argtypes: tuple[Any, ...], index: int) -> Callable[[int], list[int]]:
    """It reads the pack, since a Python list gets new blocks each time it is unboxed."""
    kind, collect = argtypes[index], _collector(argtypes[index])

    @intrinsic
    def argument(typingctx: Any, pack: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = driver.unboxer(argtypes).load(builder, builder.inttoptr(args[0], cgutils.voidptr_t))[
                index
            ]
            context.nrt.incref(builder, kind, value)
            return value

        return kind(types.intp), codegen

    @numba.njit
    def find(pack: int) -> list[int]:
        found = [0]
        collect(argument(pack), found)
        return found

    return find
