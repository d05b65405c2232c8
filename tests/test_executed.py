import math
import re

import numpy as np
import pytest
from numba import cfunc, njit, typed

from pytest_jitfold import Call
from pytest_jitfold.measure.arguments import Arguments
from pytest_jitfold.measure.shape import shapes_of
from tests import kernels
from tests.kernels import floats, shuffled
from tests.stepper import single_step


@njit
def interpreter(program):
    x = 1
    for op in program:
        if op == 0:
            x += 3
        elif op == 1:
            x *= 5
        elif op == 2:
            x ^= x >> 3
        elif op == 3:
            x = x // 7 + 1
        elif op == 4:
            program[0] = x & 1
        elif op == 5:
            x = -x
        elif op == 6:
            x = x * x % 1001
        elif op == 7:  # AArch64 makes no table of fewer than thirteen cases
            x = x << 2 | 1
        elif op == 8:
            x = x % 13
        elif op == 9:
            x = abs(x) + 2
        elif op == 10:
            x = min(x, 77)
        elif op == 11:
            x = ~x & 4095
        elif op == 12:
            x += x >> 5
        elif op == 13:
            x = x // 3 - 9
    return x


@njit
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@njit
def is_even(n):
    if n == 0:
        return True
    return is_odd(n - 1)


@njit
def is_odd(n):
    if n == 0:
        return False
    return is_even(n - 1)


@njit
def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@njit
def words(text):
    return len(text.replace("a", "bb").split(" "))


@njit
def histogram(data):
    counts = {0: 0}
    for value in data:
        counts[value % 5] = counts.get(value % 5, 0) + 1
    return len(counts)


@cfunc("float64(float64)")
def halve(x):
    return x / 2


@cfunc("float64(float64)")
def grow(x):
    return math.exp(-x)


@njit
def apply_all(functions, x):
    for _ in range(5):
        for function in functions:
            x = function(x)
    return x


def copy_of(dispatcher):
    return njit(dispatcher.py_func)


CASES = {
    "scalar": (copy_of(kernels.plus_one), lambda: (1,)),
    "vector with remainder": (copy_of(kernels.total), lambda: (np.arange(1003),)),
    "library calls": (copy_of(kernels.sines), lambda: (floats(20), floats(20))),
    "temporaries": (copy_of(kernels.row_norms), lambda: (np.ones((6, 5)), np.zeros(6))),
    "nested data-dependent loops": (copy_of(kernels.insertion_sort), lambda: (shuffled(40),)),
    "tight loop with a branch": (collatz, lambda: (27,)),
    "jump table": (interpreter, lambda: (shuffled(200) % 8,)),
    "recursion": (fibonacci, lambda: (9,)),
    "mutual recursion": (is_even, lambda: (21,)),
    "library sort": (njit(lambda data: np.sort(data)), lambda: (shuffled(100),)),
    "strings": (words, lambda: ("a banana and a papaya",)),
    "typed dict": (histogram, lambda: (np.arange(20),)),
    "function pointers": (apply_all, lambda: ((halve, grow), 1.0)),
}


@pytest.mark.filterwarnings(
    "ignore::numba.NumbaExperimentalFeatureWarning", "ignore:.*fork:DeprecationWarning"
)
@pytest.mark.parametrize("case", CASES)
def test_counts_equal_those_of_single_stepping(case):
    fn, make_args = CASES[case]
    expected = single_step(fn, lambda: Arguments(make_args(), {}).copy().args)  # placed as ours are
    ran = Call(fn, *make_args()).executed
    assert expected["instructions"] > 0
    assert (
        ran.instructions,
        ran.branches,
        ran.indirect_jumps,
        ran.refcounts,
        sum(ran.calls.values()),
    ) == tuple(
        expected[name] for name in ("instructions", "branches", "indirect_jumps", "refcounts", "calls")
    )


@pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")
@pytest.mark.parametrize("case", CASES)
def test_what_ran_without_raising_is_no_error_path_to_the_audit(case):
    fn, make_args = CASES[case]
    ran = Call(fn, *make_args()).executed
    for shape in shapes_of(ran.code).values():
        counts = ran.counts[shape.function]
        assert {start for start, span in shape.blocks.spans.items() if counts[span[-1]]} <= shape.normal


def test_a_jump_table_is_counted_as_indirect_jumps():
    assert Call(interpreter, np.arange(700) % 7).executed.indirect_jumps == 700
    Call(interpreter, np.arange(7)).assert_same_code(Call(njit(interpreter.py_func), np.arange(7)))


@pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")
def test_calls_are_named_through_registers_and_pointers():
    assert Call(kernels.sines, floats(33), floats(33)).executed.calls == {"sin": 33}
    calls = Call(apply_all, (halve, grow), 1.0).executed.calls
    assert (calls["halve"], calls["grow"], calls["exp"]) == (5, 5, 5)


@pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")
def test_code_behind_a_pointer_in_a_container_is_found_and_counted():
    functions = typed.List.empty_list(halve._sig.as_type())
    functions.append(halve)
    assert Call.fresh(apply_all, lambda: (functions, 1.0)).executed.calls["halve"] == 5


def test_counts_repeat_and_leave_the_arguments_alone():
    data = shuffled(300)
    assert (
        Call(kernels.insertion_sort, data).executed.instructions
        == Call(kernels.insertion_sort, data).executed.instructions
    )
    assert (data == shuffled(300)).all()


def test_listing_has_counts_and_lines_and_escapes_html():
    listing = Call(kernels.insertion_sort, shuffled(2000)).code.listing()
    assert re.search(r"^ *\d+,\d{3} +cmp", listing, re.M)
    assert "while j and data[j - 1] > value:" in listing
    assert "data[j - 1] &gt; value" in listing._repr_html_()
