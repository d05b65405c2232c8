"""The host: loads a verified program, and serves the instructions that compiled code stops at."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from claims.stack_machine.bytecode import Instruction, Op
from claims.stack_machine.reference import Outcome
from claims.stack_machine.semantics import CODE, STATE
from claims.stack_machine.verifier import verify


class Process:
    """One run of a program. `code` and `state` are the arrays that `interpreter` works on."""

    def __init__(self, program: Sequence[Instruction], interpreter: Callable[..., Any]) -> None:
        self.depths = verify(program)
        self.program = list(program)
        self.interpreter = interpreter
        self.code = np.array(self.program, dtype=CODE)
        self.state = np.zeros(1, dtype=STATE)

    @property
    def pc(self) -> int:
        return int(self.state["pc"][0])

    @property
    def stack(self) -> list[int]:
        return self.state["stack"][0, : self.state["sp"][0]].tolist()

    @property
    def memory(self) -> np.ndarray:
        return self.state["memory"][0]

    def run(self, write: Callable[[int], object] | None = None) -> Outcome:
        """Run to HALT. Each printed word also goes to `write`."""
        output: list[int] = []
        while True:
            self.advance()
            op, operand = self.program[self.pc]
            if op == Op.HALT:
                return Outcome(self.stack, self.memory.tolist(), output, self.program)
            word = self.stack[-1]
            self.state["sp"] -= 1
            self.state["pc"] += 1
            if op == Op.PATCH:
                self.patch(operand, word)
            else:
                output.append(word)
                if write is not None:
                    write(word)

    def advance(self) -> None:
        """Run compiled code up to the next instruction for the host."""
        self.interpreter(self.code, self.state, 1)

    def patch(self, address: int, word: int) -> None:
        self.program[address] = Instruction(Op.PUSH, word)
        self.code["operand"][address] = word
