"""Atomic access to an integer field of a record, for handing pages between threads."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    record, name = signature.args[:2]
    word = context.get_value_type(types.int64)
    return cgutils.get_record_member(builder, args[0], record.offset(name.literal_value), word)


@intrinsic(prefer_literal=True)
def load_acquire(typingctx: Any, record: Any, name: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args), "acquire", 8)

    return types.int64(record, name), codegen


@intrinsic(prefer_literal=True)
def compare_and_swap(typingctx: Any, record: Any, name: Any, expected: Any, value: Any) -> Any:
    """Set the field if it holds `expected`, and say whether it did."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(address, args[2], args[3], "acq_rel", "acquire"), 1)

    return types.boolean(record, name, types.int64, types.int64), codegen


@intrinsic(prefer_literal=True)
def atomic_add(typingctx: Any, record: Any, name: Any, amount: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _address(context, builder, signature, args), args[2], "monotonic")

    return types.int64(record, name, types.int64), codegen
