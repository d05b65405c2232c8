from collections.abc import Callable, Sequence
from typing import Any

import pytest

from claims.stack_machine.bytecode import Instruction
from claims.stack_machine.process import Process
from pytest_jitfold import Call, Jitfold


@pytest.fixture
def running(jitfold: Jitfold) -> Callable[..., Call]:
    """`running(interpreter, program, runs)` is the call that runs a verified program so many times."""

    def call(interpreter: Any, program: Sequence[Instruction], runs: int) -> Call:
        process = Process(program, interpreter)
        return jitfold(interpreter, process.code, process.state, runs)

    return call
