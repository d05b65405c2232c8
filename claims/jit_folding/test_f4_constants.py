"""F4: code can ask whether a value is a compile-time constant, and the question costs nothing."""

import pytest

from claims.jit_folding import constants

QUESTIONS = {
    "numba": constants.questions(constants.known_to_numba),
    "llvm": constants.questions(constants.known_to_llvm),
}

askers = pytest.mark.parametrize("asker", QUESTIONS)


def assert_only_branch_left(jitfold, question, branch):
    asking, unconditional = jitfold(question, 5), jitfold(branch, 5)
    asking.assert_same_code(unconditional)
    asking.assert_same_result(unconditional)


@pytest.mark.claim(
    "A literal is a known constant, and the test leaves no code", id="F4", article="true", breaks_in="no-opt"
)
@askers
def test_literal(jitfold, asker):
    assert_only_branch_left(jitfold, QUESTIONS[asker].literal, constants.known_branch)


@pytest.mark.claim(
    "A parameter is no known constant, and the test leaves no code",
    id="F4",
    article="false",
    breaks_in="no-opt",
)
@askers
def test_parameter(jitfold, asker):
    assert_only_branch_left(jitfold, QUESTIONS[asker].parameter, constants.unknown_branch)


@pytest.mark.claim("LLVM also knows `x - x + 7`, which type inference does not", id="F4", breaks_in="no-opt")
def test_simplified(jitfold):
    assert_only_branch_left(jitfold, QUESTIONS["llvm"].cancelled, constants.known_branch)
    assert_only_branch_left(jitfold, QUESTIONS["numba"].cancelled, constants.unknown_branch)
