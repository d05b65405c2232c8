"""Do fewer branches make a faster interpreter?

The article finds that they do not. Its program repeats every eight bytecodes, which any branch
predictor learns, so each question is also put to a long program of the same opcodes in random order.
"""

from functools import partial

import pytest

from claims.dispatch import counters
from claims.dispatch.interpreters import chain, table, threaded
from claims.platforms import AARCH64
from claims.stack_machine.process import Process
from claims.stack_machine.programs import ARTICLE, unpredictable

pytestmark = pytest.mark.claim(skip_in=("no-opt", "boundscheck"))

RIVALS = pytest.mark.parametrize("rival", [chain, table], ids=lambda f: f.__name__)


@pytest.mark.claim("A switch runs about as many instructions as threaded code", id="D4", article="close")
@RIVALS
@pytest.mark.parametrize(
    ("program", "runs"), [(ARTICLE, 1_000), (unpredictable(8_000), 1)], ids=["article", "unpredictable"]
)
def test_instruction_counts_stay_close(jitfold, running, rival, program, runs):
    theirs, ours = (running(each, program, runs).executed.instructions for each in (rival, threaded))
    reason = "a handler is a few instructions, and a switch spends as many again to reach it"
    with jitfold.refuted(reason, when=not (AARCH64 and rival is chain)):
        jitfold.check("instructions, switch over threaded", theirs / ours, at_most=1.25, exact=True)


def judge_the_tie(jitfold, running, rival, program, runs):
    ours, theirs = running(threaded, program, runs), running(rival, program, runs)
    jitfold.check("bytecodes", ours.executed.indirect_jumps, exactly=len(program) * runs, exact=True)
    with jitfold.observed("which is cheaper, compares or an indirect jump, is up to the branch predictor"):
        ours.assert_as_fast_as(theirs, within=0.05)


@pytest.mark.claim("On the article's program, threaded code ties with a switch", id="D4", article="a tie")
@RIVALS
@pytest.mark.parametrize("runs", [1_000, 4_000, 16_000])
def test_tie_on_the_articles_program(jitfold, running, rival, runs):
    judge_the_tie(jitfold, running, rival, ARTICLE, runs)


@pytest.mark.claim("On an unpredictable program, threaded code ties with a switch", id="D4", article="a tie")
@RIVALS
@pytest.mark.parametrize("length", [25_000, 50_000, 100_000])
def test_tie_on_an_unpredictable_program(jitfold, running, rival, length):
    judge_the_tie(jitfold, running, rival, unpredictable(length), 1)


@pytest.mark.claim("Threaded code does not even halve the branch misses", id="D5", article="little change")
def test_branch_misses(jitfold):
    """On the article's own program a modern CPU misses next to nothing, which leaves only noise to divide."""

    def misses(interpreter):
        process = Process(unpredictable(100_000), interpreter)
        run = partial(interpreter, process.code, process.state.copy(), 10)
        process.run()  # compiles
        return counters.count(counters.BRANCH_MISSES, run)

    try:
        of_chain, of_threaded = misses(chain), misses(threaded)
    except counters.NoCounter as reason:
        pytest.skip(f"this machine has no hardware counter for branch misses ({reason})")
    if not of_chain:
        pytest.skip("this machine's counter for branch misses does not count")
    jitfold.check("branch misses of the chain", of_chain, at_least=1_000)
    jitfold.check("branch misses, threaded over chain", of_threaded / of_chain, at_least=0.5)
