"""F8: a function starts slow and gets faster as its code moves up a tier."""

from statistics import median

import pytest
from numba import njit

from claims.jit_folding import tiers

ARTICLE = "8.7–9.5x"
RATIO = 8.7
START = 27


def settled(batches):
    return median(batches[-5:])


@pytest.mark.claim("The first batch of calls is much slower than the last", id="F8", article=ARTICLE)
def test_first_batch(jitfold):
    """It holds, though for another reason than the article's: the first call compiles."""
    batches = jitfold.warmup(njit(tiers.collatz_steps), START)
    jitfold.check("first batch over the last", batches[0] / settled(batches), at_least=RATIO)


@pytest.mark.claim("Once it runs, the code moves up a tier", id="F8", article=ARTICLE)
def test_later_batches(jitfold):
    """An interruption can only slow a batch down, so the best of the early ones is compared."""
    batches = jitfold.warmup(njit(tiers.collatz_steps), START)
    with jitfold.refuted("Numba has one tier: the first call compiles the final code"):
        jitfold.check(
            "best of batches 2 to 5 over the last", min(batches[1:5]) / settled(batches), at_least=RATIO
        )


@pytest.mark.claim("Model: interpreting until a function is hot gives two tiers", id="F8", article=ARTICLE)
def test_two_tier_model(jitfold):
    two_tiers = tiers.tiered(tiers.collatz_steps, hot_after=500)
    batches = jitfold.warmup(two_tiers, START, batches=20, calls=100)
    jitfold.check("steps once hot", two_tiers(START), exactly=tiers.collatz_steps(START), exact=True)
    jitfold.check("best of batches 1 to 5 over the last", min(batches[:5]) / settled(batches), at_least=RATIO)
