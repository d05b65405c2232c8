"""How many branches does it take to get from one bytecode to the next?

The article runs `PUSH 10, PUSH 20, ADD, PUSH 5, SUB, STORE 0, LOAD 0, HALT` 1,000 times. Its chain tests
for PUSH, ADD, SUB, LOAD, STORE and HALT in that order. Our interpreters take one conditional branch a
run to repeat the program. Every other branch that these programs execute is dispatch.
"""

import pytest

from claims.dispatch.interpreters import chain, table, threaded
from claims.stack_machine.bytecode import HOST_OPS, Op, assemble
from claims.stack_machine.process import Process
from claims.stack_machine.programs import ARTICLE

RUNS = 1_000

# These modes leave branches in the handlers, which then count as dispatch.
GUARDED = ("no-opt", "boundscheck")


@pytest.mark.claim(
    "Every interpreter runs the same 8,000 bytecodes, and ends with 25 in memory and on the stack",
    id="D1",
    article="8,000 bytecodes; result 25",
)
@pytest.mark.parametrize("interpreter", [chain, table, threaded], ids=lambda f: f.__name__)
def test_same_work(jitfold, interpreter):
    article = Process(ARTICLE, interpreter)
    tally = Process(assemble("LOAD 0, PUSH 1, ADD, STORE 0, HALT"), interpreter)
    for process in (article, tally):
        interpreter(process.code, process.state, RUNS)

    # The program has no jumps, so the address of its HALT tells how many bytecodes a run has.
    jitfold.check("bytecodes", (article.pc + 1) * int(tally.memory[0]), exactly=8_000, exact=True)
    jitfold.check("memory[0]", int(article.memory[0]), exactly=25, exact=True)
    jitfold.check("the stack is [25]", article.stack == [25], exactly=True, exact=True)


@pytest.mark.claim(
    "The chain costs 1 to 6 compares, by opcode", id="D2", breaks_in=GUARDED, article="1 for PUSH, 6 for HALT"
)
def test_compares_by_opcode(jitfold, running):
    def branches(source):
        return running(chain, assemble(source), 1).executed.branches

    for compares, statement in enumerate(["PUSH 1", "ADD", "SUB", "LOAD 0", "STORE 0"], start=1):
        extra = branches(f"PUSH 1, PUSH 1, {statement}, HALT") - branches("PUSH 1, PUSH 1, HALT")
        jitfold.check(f"branches for {statement.split()[0]}", extra, exactly=compares, exact=True)
    jitfold.check("branches for HALT", branches("HALT") - 1, exactly=6, exact=True)


@pytest.mark.claim(
    "The chain dispatches with 23,000 conditional branches, and threaded code with 8,000 indirect jumps",
    id="D2",
    breaks_in=GUARDED,
    article="23,000 against 8,000",
)
@pytest.mark.parametrize(
    ("interpreter", "branches", "jumps"),
    [(chain, 23_000, 0), (threaded, 0, 8_000)],
    ids=["chain", "threaded"],
)
def test_dispatch_branches(jitfold, running, interpreter, branches, jumps):
    executed = running(interpreter, ARTICLE, RUNS).executed
    jitfold.check("conditional branches", executed.branches - RUNS, exactly=branches, exact=True)
    jitfold.check("indirect jumps", executed.indirect_jumps, exactly=jumps, exact=True)


@pytest.mark.claim(
    "Left to itself, the compiler turns the chain into a jump table",
    id="D3",
    breaks_in=GUARDED,
    article="it may, so read the code",
)
def test_chain_becomes_a_table(jitfold, running):
    executed = running(table, ARTICLE, RUNS).executed
    jitfold.check("indirect jumps", executed.indirect_jumps, exactly=8_000, exact=True)
    # It keeps a range check, and may test one opcode apart from the table.
    jitfold.check("conditional branches", executed.branches - RUNS, at_most=2 * 8_000, exact=True)


@pytest.mark.claim(
    "A chain has no indirect jump, a table has one for all handlers, and threaded code has one in each",
    id="D3",
    breaks_in="no-opt",
)
def test_where_the_jumps_are(jitfold, running):
    def indirect_jumps(interpreter):
        return running(interpreter, ARTICLE, 1).code.indirect_jumps

    jitfold.check("in the chain", indirect_jumps(chain), exactly=0, exact=True)
    jitfold.check("in the table", indirect_jumps(table), exactly=1, exact=True)
    jitfold.check("in threaded code", indirect_jumps(threaded), at_least=len(Op) - len(HOST_OPS), exact=True)
