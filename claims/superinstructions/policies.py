"""What to do about an address that has become hot. Each of these can be a `Jit`'s `on_hot`."""

from collections.abc import Callable
from concurrent.futures import Executor, Future

from claims.superinstructions.compiler import Routine, fusable
from claims.superinstructions.jit import Jit
from claims.superinstructions.shapes import basic_blocks, loops


def grow(jit: Jit, address: int) -> None:
    """Fuse what is here with what follows it in its basic block, and let the result heat up afresh."""

    def end_of(start: int) -> int:
        return jit.installed[start].span.stop if start in jit.installed else start + 1

    neighbour = end_of(address)
    if any(address in block and neighbour in block for block in basic_blocks(jit.program)):
        span = range(address, end_of(neighbour))
        jit.fuse(span)
        jit.runtime.heat[span] = 0


def compile_loop(jit: Jit, address: int) -> None:
    """Compile the loop that starts here, while the program waits."""
    if loop := _loop_at(jit, address):
        jit.fuse(loop)


def install_by_interrupt(jit: Jit, routine: Routine) -> None:
    jit.interrupt(lambda: jit.install(routine))


def install_by_planting(jit: Jit, routine: Routine) -> None:
    """Needs no polling: the interpreter stops by itself when it next reaches the routine's start."""

    def swap() -> None:
        jit.unplant(routine.span.start)
        jit.install(routine)

    jit.plant(routine.span.start, swap)


class CompileInBackground:
    """Compile the loop that starts here in another thread, which then calls `deliver`."""

    def __init__(self, executor: Executor, deliver: Callable[[Jit, Routine], None]) -> None:
        self.executor, self.deliver = executor, deliver
        self.jobs: list[Future[None]] = []

    def __call__(self, jit: Jit, address: int) -> None:
        if loop := _loop_at(jit, address):
            self.jobs.append(self.executor.submit(lambda: self.deliver(jit, jit.compile(loop))))


def _loop_at(jit: Jit, address: int) -> range | None:
    starting_here = (loop for loop in loops(jit.program) if loop.start == address)
    return next((loop for loop in starting_here if fusable(jit.program, jit.depths, loop)), None)
