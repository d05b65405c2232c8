"""Every way of using Numba, through every measurement."""

import math
from collections import namedtuple

import numba
import numpy as np
import pytest
from numba import cfunc, guvectorize, njit, prange, stencil, typed, vectorize
from numba.experimental import jitclass
from numba.extending import overload, register_jitable

from pytest_jitfold import Call, ClaimFailed
from tests.kernels import floats

pytestmark = pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")
SIZE = 64
DATA = floats(SIZE)
Pair = namedtuple("Pair", "data scale")


def sines(data):
    result = 0.0
    for i in range(len(data)):
        result += math.sin(data[i])
    return result


@njit
def with_defaults(data, scale=1.0, shift=0):
    return compiled(data) * scale + shift


@njit
def with_stars(first, *rest):
    return compiled(rest[0]) * first


@njit(parallel=True)
def parallel(data):
    result = 0.0
    for i in prange(len(data)):
        result += math.sin(data[i])
    return result


def sine(x):
    return math.sin(x)


def sines_into(data, out):
    out[0] = 0
    for i in range(len(data)):
        out[0] += math.sin(data[i])


@cfunc("float64(CPointer(float64), intp)")
def callback(pointer, size):
    result = 0.0
    for i in range(size):
        result += math.sin(pointer[i])
    return result


@jitclass([("data", numba.float64[::1])])
class Holder:
    def __init__(self, data):
        self.data = data

    def sines(self, scale=1.0):
        result = 0.0
        for value in self.data:
            result += math.sin(value)
        return result * scale


def stub(data):
    raise NotImplementedError


@overload(stub)
def _stub(data):
    return sines


@register_jitable
def jitable(data):
    result = 0.0
    for value in data:
        result += math.sin(value)
    return result


@njit
def generator(data):
    for value in data:
        yield math.sin(value)


@njit
def recursive(data, i):
    if i == len(data):
        return 0.0
    return math.sin(data[i]) + recursive(data, i + 1)


@njit
def mapped(function, data):
    result = 0.0
    for value in data:
        result += function(value)
    return result


@njit
def literal(data, scale):
    return compiled(data) * numba.literally(scale)


compiled = njit(sines)
KINDS = {
    "lazy": lambda: Call(compiled, DATA),
    "eager, with a conversion": lambda: Call(njit("f8(f8[:])")(sines), DATA),
    "defaults": lambda: Call(with_defaults, DATA),
    "keywords": lambda: Call(with_defaults, shift=0, data=DATA),
    "stars": lambda: Call(with_stars, 1, DATA, DATA),
    "literal": lambda: Call(literal, DATA, 1),
    "parallel": lambda: Call(parallel, DATA),
    "lazy vectorize": lambda: Call(vectorize(sine), DATA),
    "eager vectorize": lambda: Call(vectorize(["f4(f4)", "f8(f8)"])(sine), DATA, out=DATA * 0),
    "parallel vectorize": lambda: Call(vectorize(["f8(f8)"], target="parallel")(sine), DATA),
    "guvectorize": lambda: Call(guvectorize(["(f8[:], f8[:])"], "(n)->()")(sines_into), DATA.reshape(2, -1)),
    "lazy guvectorize": lambda: Call(guvectorize("(n)->()")(sines_into), DATA.reshape(2, -1), np.zeros(2)),
    "cfunc": lambda: Call(callback, DATA, SIZE),
    "jitclass method": lambda: Call(Holder(DATA).sines),
    "jitclass argument": lambda: Call(njit(lambda holder: holder.sines()), Holder(DATA)),
    "overload": lambda: Call(stub, DATA),
    "register_jitable": lambda: Call(jitable, DATA),
    "generator": lambda: Call(generator, DATA),
    "recursion": lambda: Call(recursive, DATA, 0),
    "typed list": lambda: Call(compiled, typed.List(DATA)),
    "named tuple": lambda: Call(njit(lambda pair: compiled(pair.data) * pair.scale), Pair(DATA, 1)),
    "dispatcher argument": lambda: Call(mapped, njit(sine), DATA),
    "cfunc argument": lambda: Call(mapped, cfunc("f8(f8)")(sine), DATA),
}
ALLOCATE = {"parallel", "lazy vectorize", "parallel vectorize", "guvectorize"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_measurement_sees_the_loop(kind):
    call = KINDS[kind]()
    answer = call._probe.outcome.outputs[1] if call.result is None else call.result
    assert np.sum(answer) == pytest.approx(np.sin(DATA).sum())
    assert "sin" in call.code.bare_listing
    assert call.executed.calls["sin"] == SIZE
    assert (call.allocations.count > 0, call.allocations.leaked) == (kind in ALLOCATE, 0)
    with pytest.raises(ClaimFailed) as caught:
        call.assert_no_calls(in_loops=True)
    if kind not in (
        "parallel vectorize",
        "cfunc argument",
    ):  # no Python function, or one that we cannot recompile
        assert "math.sin(" in str(caught.value)
    speedup = call.using(budget=0.05).speedup_over(call)
    assert speedup.low < 1.5
    assert speedup.high > 1 / 1.5
    assert speedup.from_python == ("vectorize" in kind)


def test_parallel_figures_do_not_depend_on_the_thread_count():
    figures = []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        call = Call(parallel, floats())
        figures.append((call.executed.instructions, call.allocations))
        assert numba.get_num_threads() == threads
    assert figures[0] == figures[1]


def test_the_loop_of_a_ufunc_is_what_is_judged():
    Call(
        vectorize(["f4(f4, f4)"])(lambda a, b: a * b), *[floats().astype("f4") for _ in "ab"]
    ).assert_vectorized()


def test_a_parallel_loop_is_seen_where_llvm_splits_off_the_one_thread_case():
    neighbours = stencil(lambda data: data[-1] + data[1])
    executed = Call(njit(lambda data: neighbours(data), parallel=True), floats(16_384)).executed
    assert sum(loop.instructions for loop in executed.loops) > 0.9 * executed.instructions


@pytest.mark.filterwarnings("ignore::numba.NumbaPendingDeprecationWarning")
def test_a_set_can_be_an_argument():
    call = Call(njit(lambda items: 2 in items), {1, 2}).using(budget=0.02)
    call.assert_no_allocations()
    assert not call.speedup_over(call).from_python


def test_the_thread_pools_own_loop_is_a_loop():
    @guvectorize(["float64, float64[:]"], "()->()", target="parallel")
    def each(x, out):
        out[0] = math.sin(x)

    with pytest.raises(ClaimFailed, match=f"made {SIZE} calls in loops"):
        Call(each, DATA).assert_no_calls(in_loops=True)
