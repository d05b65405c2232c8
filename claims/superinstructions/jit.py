"""A process whose live code can be rewritten while it runs, and put back.

`program` always holds the plain bytecode. In `code`, only the first opcode of a superinstruction
differs from it, so a jump into the middle of one finds the plain instructions still there.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from claims.stack_machine.bytecode import Instruction
from claims.stack_machine.process import Process
from claims.superinstructions.compiler import Routine, compile_routine
from claims.superinstructions.interpreter import (
    CONTROL,
    FUSED,
    PLANTED,
    TRACE_LENGTH,
    Hooks,
    Runtime,
    Stop,
    interpreter_with,
)

Action = Callable[[], object]
Policy = Callable[["Jit", int], object]

NEVER = np.uint64(0)  # as a threshold: a counter is compared only after it has been raised


class Jit(Process):
    """`on_hot(jit, address)` is called when an address has been dispatched `threshold` times.

    Other keywords switch on the `Hooks` of that name.

    Another thread may call `compile`, `interrupt` and `plant`. The rest belongs to the thread that runs
    the program: before it starts, or in a policy or an action.
    """

    def __init__(
        self, program: Sequence[Instruction], on_hot: Policy | None = None, threshold: int = 50, **hooks: bool
    ) -> None:
        self.hooks = Hooks(**hooks)._replace(profile=True, watch=True) if on_hot else Hooks(**hooks)
        super().__init__(program, interpreter_with(self.hooks))
        routines, heat = np.zeros(len(program), np.uintp), np.zeros(len(program), np.uint64)
        self.runtime = Runtime(routines, heat, np.zeros(1, CONTROL), np.uint64(threshold))
        self.on_hot = on_hot
        self.installed: dict[int, Routine] = {}
        self._planted: dict[int, Action] = {}
        self._requests: deque[Action] = deque()
        self._editing = threading.RLock()

    @property
    def spans(self) -> list[range]:
        return [routine.span for _, routine in sorted(self.installed.items())]

    @property
    def dispatches(self) -> int:
        """The sum of the heat counters, which `grow` and `deoptimise` set back."""
        return int(self.runtime.heat.sum())

    @property
    def trace(self) -> list[tuple[int, int]]:
        """The latest instructions executed, oldest first: each address, and the top of the stack."""
        control, length = self.runtime.control[0], int(TRACE_LENGTH)
        return [tuple(control["trace"][i % length].tolist()) for i in range(control["traced"])[-length:]]

    def arguments_from_start(self) -> tuple[Any, ...]:
        """What `interpreter` needs to run the live code on a fresh machine, never finding anything hot."""
        runtime = self.runtime._replace(heat=np.zeros_like(self.runtime.heat), threshold=NEVER)
        return self.code, np.zeros_like(self.state), runtime, np.uint32(PLANTED)

    def compile(self, span: range, unroll: int = 1) -> Routine:
        return compile_routine(self.program, self.depths, span, self.hooks, unroll)

    def install(self, routine: Routine) -> bool:
        """Refuses a routine that was compiled before a PATCH, or that would run over a breakpoint."""
        with self._editing:
            if any(self.program[at] != was or at in self._planted for at, was in routine.source.items()):
                return False
            start = routine.span.start
            self.installed[start] = routine
            self.runtime.routines[start] = routine.compiled.address
            self.code["op"][start] = FUSED
            return True

    def fuse(self, *spans: range, unroll: int = 1) -> None:
        for span in spans:
            self.install(self.compile(span, unroll))

    def deoptimise(self, address: int | None = None) -> None:
        """Take out the routines that cover an address, or all of them."""
        with self._editing:
            for span in self.spans:
                if address is None or address in span:
                    del self.installed[span.start]
                    self.code["op"][span.start] = self.program[span.start].op
                    self.runtime.heat[span.start] = 0

    def patch(self, address: int, word: int) -> None:
        self.deoptimise(address)
        super().patch(address, word)

    def interrupt(self, action: Action) -> None:
        """Have `action` run at the next safe point."""
        if not self.hooks.poll:
            raise ValueError("an interpreter that does not poll cannot be interrupted; plant instead")
        self._requests.append(action)
        self.runtime.control["interrupt"] = 1

    def plant(self, address: int, action: Action) -> None:
        """Have `action` run whenever the interpreter reaches an address, before the instruction there."""
        if not 0 <= address < len(self.program):
            raise ValueError(f"no instruction at address {address}")
        with self._editing:
            self.deoptimise(address)
            self._planted[address] = action
            self.code["op"][address] = PLANTED

    def unplant(self, address: int) -> None:
        with self._editing:
            del self._planted[address]
            self.code["op"][address] = self.program[address].op

    def advance(self) -> None:
        while True:
            self._serve_interrupts()
            displaced = np.uint32(self.program[self.pc].op)
            stop, address = self.interpreter(self.code, self.state, self.runtime, displaced)
            if stop == Stop.HOT and self.on_hot:
                self.on_hot(self, address)
            elif stop == Stop.HOST:
                return

    def _serve_interrupts(self) -> None:
        self.runtime.control["interrupt"] = 0
        while self._requests:
            self._requests.popleft()()
        if action := self._planted.get(self.pc):
            action()
