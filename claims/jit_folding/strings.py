"""F3: comparing a string with a literal, and with the same text passed in at run time."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.cpython.unicode import _get_code_point
from numba.extending import intrinsic, register_jitable


class Comparisons(NamedTuple):
    with_literal: Callable[[str], bool]
    with_parameter: Callable[[str, str], bool]


@njit
def same_text(text: str, other: str) -> bool:
    return text == other


@cache
def stock_comparisons(literal: str) -> Comparisons:
    @njit
    def with_literal(text: str) -> bool:
        return text == literal

    return Comparisons(with_literal, same_text)


@intrinsic
def _same_bytes(typingctx: Any, left: Any, right: Any, count: Any) -> Any:
    """C's `memcmp`, which LLVM replaces with a few word compares when it knows the count."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(cgutils.int32_t, [arg.type for arg in args])
        order = builder.call(cgutils.get_or_insert_function(builder.module, kind, "memcmp"), args)
        return cgutils.is_null(builder, order)

    return types.boolean(left, right, count), codegen


@register_jitable(_nrt=False, forceinline=True)
def _equals(text: Any, other: Any) -> bool:
    """CPython's test. It holds for strings made by CPython, which are stored at their narrowest width."""
    if len(text) != len(other):
        return False
    if len(other) == 0:
        return True
    return text._kind == other._kind and _same_bytes(text._data, other._data, len(other) * other._kind)


@register_jitable(_nrt=False, forceinline=True)
def _starts_with(text: str, prefix: str) -> bool:
    matched = 0
    while matched < min(len(text), len(prefix)):
        if _get_code_point(text, matched) != _get_code_point(prefix, matched):
            return False
        matched += 1
    return matched == len(prefix)


@njit(_nrt=False)
def same_text_by_model(text: str, other: str) -> bool:
    return _equals(text, other)


@cache
def model_comparisons(literal: str) -> Comparisons:
    """Both inline the same test, without reference counting. Only the optimiser's knowledge differs."""

    @njit(_nrt=False)
    def with_literal(text: str) -> bool:
        return _equals(text, literal)

    return Comparisons(with_literal, same_text_by_model)


@njit
def empty_by_literal(text: str) -> bool:
    return text == ""


@njit
def empty_by_length(text: str) -> bool:
    return len(text) == 0


@njit
def empty_by_truth(text: str) -> bool:
    return not text


@njit
def rooted_by_method(text: str) -> bool:
    return text.startswith("/")


@njit
def rooted_by_index(text: str) -> bool:
    return len(text) > 0 and text[0] == "/"


@njit(_nrt=False)
def rooted_by_model(text: str) -> bool:
    return _starts_with(text, "/")
