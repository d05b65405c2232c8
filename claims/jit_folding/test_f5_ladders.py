"""F5: a ladder of type tests disappears when the function is compiled for one type."""

from typing import Any, NamedTuple

import numpy as np
import pytest

from claims.jit_folding import ladders

SPEED = "1.62–2.21x"
SPEED_RATIO = 1.62


class Case(NamedTuple):
    value: Any
    tag: int
    width: int
    rungs_tested: int


CASES = {
    "first-rung": Case(np.int8(1), tag=0, width=8, rungs_tested=1),
    "second-rung": Case(np.int16(1), tag=1, width=16, rungs_tested=2),
    "no-match": Case(True, tag=ladders.RUNGS, width=ladders.UNKNOWN, rungs_tested=ladders.RUNGS),
}

cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
sizes = pytest.mark.parametrize("units", [1_000, 10_000, 100_000])


def both_calls(jitfold, case, units):
    return jitfold(ladders.specialised_work, case.value, units), jitfold(ladders.shared_work, case.tag, units)


@pytest.mark.claim(
    "Specialised for one type, twelve type tests fold to their answer",
    id="F5",
    article="21 bytes against 403–445 shared",
    breaks_in="no-opt",
)
@cases
def test_size(jitfold, case):
    specialised, shared = (
        jitfold(ladders.specialised_ladder, case.value),
        jitfold(ladders.shared_ladder, case.tag),
    )
    specialised.assert_same_result(shared)
    specialised.assert_same_code(jitfold(ladders.answer_only(case.width), case.value))
    specialised.assert_smaller_than(shared, by=ladders.RUNGS / 2)


@pytest.mark.claim(
    "Shared code pays for each rung that it tests, and specialised code for none", id="F5", breaks_in="no-opt"
)
@cases
def test_executed(jitfold, case):
    units = 100_000
    specialised, shared = both_calls(jitfold, case, units)
    for name, call in {"specialised": specialised, "shared": shared}.items():
        jitfold.check(f"units of work, {name}", call.result / case.width, exactly=units, exact=True)

    # The loop itself takes one branch a unit, and the last rung may become a conditional move.
    jitfold.check(
        "branches a unit, specialised", specialised.executed.branches // units, at_most=1, exact=True
    )
    jitfold.check(
        "branches a unit, shared", shared.executed.branches // units, at_least=case.rungs_tested, exact=True
    )


@pytest.mark.claim(
    "Specialised code is faster than shared code that finds no match",
    id="F5",
    article=SPEED,
    skip_in="no-opt",
)
@sizes
def test_speed_without_match(jitfold, units):
    specialised, shared = both_calls(jitfold, CASES["no-match"], units)
    specialised.assert_faster_than(shared, by=SPEED_RATIO)


@pytest.mark.claim("Specialised code is faster than shared code that matches early", id="F5", article=SPEED)
@sizes
@pytest.mark.parametrize("rung", ["first-rung", "second-rung"])
def test_speed_with_early_match(jitfold, rung, units):
    specialised, shared = both_calls(jitfold, CASES[rung], units)
    saved = shared.executed.instructions - specialised.executed.instructions
    jitfold.check("instructions saved a unit", saved / units, at_least=CASES[rung].rungs_tested, exact=True)
    with jitfold.observed("a wide CPU hides one or two well-predicted branches"):
        specialised.assert_faster_than(shared, by=SPEED_RATIO)


@pytest.mark.claim(
    "A ladder of plain integer tags needs no specialising: it becomes a table", id="F5", breaks_in="no-opt"
)
def test_plain_tags(jitfold):
    last = ladders.RUNGS - 1
    table = jitfold(ladders.plain_tag_ladder, last)
    table.assert_same_result(jitfold(ladders.specialised_ladder, np.complex128(1)))
    jitfold.check("branches to the last rung", table.executed.branches, at_most=1, exact=True)
