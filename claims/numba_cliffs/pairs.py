"""What every claim in this folder starts from."""

from collections.abc import Callable
from typing import Any

import numba

from pytest_jitfold import Call, Jitfold

NUMBA = numba.version_info.short


def agreeing(
    jitfold: Jitfold, natural: Callable[..., Any], rewritten: Callable[..., Any], *args: Any
) -> tuple[Call, Call]:
    """Call both spellings with the same arguments, and require the same answer of them."""
    natural_call, rewritten_call = jitfold(natural, *args), jitfold(rewritten, *args)
    natural_call.assert_same_result(rewritten_call)
    return natural_call, rewritten_call
