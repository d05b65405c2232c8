from collections.abc import Callable

import pytest

from claims.superinstructions.jit import Jit
from pytest_jitfold import Call, Jitfold


@pytest.fixture
def running(jitfold: Jitfold) -> Callable[[Jit], Call]:
    """`running(jit)` is the call that runs its program from the start, on the code as it now stands."""

    def call(jit: Jit) -> Call:
        return jitfold(jit.interpreter, *jit.arguments_from_start())

    return call


@pytest.fixture(params=[500, 2_000, 8_000])
def limit(request: pytest.FixtureRequest) -> int:
    """The three sizes of every timing: how far to count primes."""
    return request.param
