"""Leaving compiled code by a side door skips the clean-up."""

import numpy as np
import pytest

from claims.numba_cliffs import leaks
from claims.numba_cliffs.pairs import agreeing


@pytest.mark.claim(
    "Returning from the middle of a loop frees what it iterated over", id="abandoned_generator"
)
def test_abandoned_generator(jitfold):
    tide = np.sin(np.linspace(0, 6, 500))
    natural, rewritten = agreeing(jitfold, leaks.first_drop_by_generator, leaks.first_drop_by_array, tide)
    rewritten.assert_no_leaks()
    with jitfold.refuted("a generator releases its arrays only when it runs to its end"):
        natural.assert_no_leaks()


@pytest.mark.claim("An exception frees the arrays that were alive", id="callee_raise_leaks_temporary")
def test_callee_raise_leaks_temporary(jitfold):
    balances, affordable, ruinous = np.linspace(10, 90, 300), 5.0, 50.0
    agreeing(jitfold, leaks.charge_then_check, leaks.check_then_charge, balances, affordable)
    jitfold(leaks.check_then_charge, balances, ruinous).assert_no_leaks(raises=ValueError)
    with jitfold.refuted("the caller passes the exception on without releasing its arrays"):
        jitfold(leaks.charge_then_check, balances, ruinous).assert_no_leaks(raises=ValueError)
