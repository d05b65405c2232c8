"""F3: a comparison with a literal is unrolled into a few instructions, however it is spelled."""

import sys

import pytest

from claims.jit_folding import strings
from claims.platforms import AARCH64

SIZE = "134–158 against 453–482 bytes"
SIZE_RATIO = 453 / 158
SPEED = "1.48–2.38x"
SPEED_RATIO = 1.48

DATA = {
    "equal": lambda literal: literal,
    "common-prefix": lambda literal: literal[:-1] + "?",
    "first-differs": lambda literal: "?" + literal[1:],
    "empty": lambda literal: "",
}

data_sets = pytest.mark.parametrize("data", DATA)
*SHORT, LONG = "json", "application/json", "application/vnd.example.api+json"
literals = pytest.mark.parametrize("literal", [*SHORT, LONG], ids=len)
# SSE2 takes two compares for 32 bytes.
NEEDS_AVX = pytest.mark.claim(breaks_in=("no-opt",) if AARCH64 else ("no-opt", "generic-cpu"))


def both_calls(jitfold, comparisons, literal, data="equal"):
    with_literal, with_parameter = comparisons(literal)
    text = DATA[data](literal)
    return jitfold(with_literal, text), jitfold(with_parameter, text, literal)


@pytest.mark.claim("Comparing with a literal takes a third of the code", id="F3", article=SIZE)
@literals
def test_stock_size(jitfold, literal):
    folded, general = both_calls(jitfold, strings.stock_comparisons, literal)
    with jitfold.refuted("`==` hands the literal to the same general routine"):
        folded.assert_smaller_than(general, by=SIZE_RATIO)


@pytest.mark.claim("The literal comparison starts from more bytecode", id="F3", article="12 against 8 bytes")
def test_bytecode(jitfold):
    literal, general = (len(f.__code__.co_code) for f in (strings.empty_by_literal, strings.same_text))
    reason = "before 3.13 fused the loads of two parameters, a constant cost Python no more than one"
    with jitfold.refuted(reason, when=sys.version_info < (3, 13)):
        jitfold.check("further bytes of bytecode", literal - general, at_least=1, exact=True)


@pytest.mark.claim("Comparing with a literal is faster", id="F3", article=SPEED)
@literals
@data_sets
def test_stock_speed(jitfold, literal, data):
    folded, general = both_calls(jitfold, strings.stock_comparisons, literal, data)
    saved = general.executed.refcounts - folded.executed.refcounts
    jitfold.check("reference counts saved", saved, at_least=1, exact=True)
    with jitfold.observed("nothing is folded, so the gain is what atomic reference counts cost on this CPU"):
        folded.assert_faster_than(general, by=SPEED_RATIO)


@pytest.mark.claim(
    "Model: an inlined comparison with a literal takes less code", id="F3", article=SIZE, breaks_in="no-opt"
)
@pytest.mark.parametrize("literal", [*SHORT, pytest.param(LONG, marks=NEEDS_AVX)], ids=len)
def test_model_size(jitfold, literal):
    folded, general = both_calls(jitfold, strings.model_comparisons, literal)
    folded.assert_no_calls()
    long_on_arm = AARCH64 and literal == LONG
    with jitfold.refuted("AArch64 takes four instructions to spell eight bytes of it", when=long_on_arm):
        folded.assert_smaller_than(general)


@pytest.mark.claim(
    "Model: an inlined comparison with a literal saves a call", id="F3", article=SPEED, skip_in="no-opt"
)
@literals
@data_sets
def test_model_speed(jitfold, literal, data):
    folded, general = both_calls(jitfold, strings.model_comparisons, literal, data)
    jitfold.check("agrees with Python", folded.result == (data == "equal"), exactly=True, exact=True)
    saved = sum(general.executed.calls.values()) - sum(folded.executed.calls.values())
    with jitfold.refuted("both stop at the lengths, before any text is compared", when=data == "empty"):
        jitfold.check("calls saved", saved, at_least=1, exact=True)
    with jitfold.observed("both take a few cycles, and the gap depends on the CPU and its C library"):
        folded.assert_faster_than(general, by=SPEED_RATIO)


@pytest.mark.claim('Every spelling of "is empty" gives the same code', id="F3", skip_in="no-opt")
@pytest.mark.parametrize("spelling", [strings.empty_by_truth, strings.empty_by_literal])
def test_empty_spellings(jitfold, spelling):
    for text in ("", "json"):
        spelled, by_length = jitfold(spelling, text), jitfold(strings.empty_by_length, text)
        spelled.assert_same_result(by_length)
    with jitfold.refuted('`== ""` calls the general routine', when=spelling is strings.empty_by_literal):
        spelled.assert_same_code(by_length)


@pytest.mark.claim(
    'Model: comparing with "" folds to a test of the length', id="F3", breaks_in=("no-opt", "no-refprune")
)
def test_empty_model(jitfold):
    folded, _ = both_calls(jitfold, strings.model_comparisons, "")
    folded.assert_same_code(jitfold(strings.empty_by_length, ""))


@pytest.mark.claim('Either spelling of "starts with" folds to code without calls', id="F3")
@pytest.mark.parametrize("spelling", [strings.rooted_by_method, strings.rooted_by_index])
def test_prefix_spellings(jitfold, spelling):
    with jitfold.refuted("both go through Numba's general string routines"):
        jitfold(spelling, "/index").assert_no_calls()


@pytest.mark.claim('Model: an inlined "starts with" folds to code without calls', id="F3")
@pytest.mark.parametrize("text", ["/index", "index", ""], ids=["rooted", "relative", "empty"])
def test_prefix_model(jitfold, text):
    folded = jitfold(strings.rooted_by_model, text)
    folded.assert_same_result(jitfold(strings.rooted_by_method, text))
    folded.assert_same_result(jitfold(strings.rooted_by_index, text))
    folded.assert_no_calls()
