import ctypes
import sys
import tracemalloc

import numpy as np
import pytest
from numba import float64, int64, njit, objmode, typed, types
from numba.experimental import jitclass
from numba.extending import intrinsic

from pytest_jitfold import Call, CannotMeasure, ClaimFailed
from tests import kernels
from tests.kernels import floats

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="C helpers are hooked only on Linux")


@njit
def make(size):
    return np.empty(size)


@njit
def append_all(items, count):
    for i in range(count):
        items.append(i)


@njit
def build(count):
    items = typed.List.empty_list(types.int64)
    append_all(items, count)
    table = typed.Dict.empty(types.int64, types.int64)
    for item in items:
        table[item] = item
    return len(table)


@njit
def leaks_on_error(data):
    doubled = data * 2
    kernels.checked(doubled[0])
    return doubled


@njit
def items_of(data):
    for value in data:  # noqa: UP028
        yield value


@njit
def first_item(data):
    for value in items_of(data):
        return value


def test_unboxing_is_not_counted():
    Call(kernels.add_one, floats(), floats()).assert_no_allocations()
    Call(njit(lambda text, items: len(text) + len(items)), "text", typed.List([1])).assert_no_allocations()


def test_count_has_every_kind_of_bound():
    call = Call(kernels.row_norms, np.ones((50, 8)), np.zeros(50))
    call.assert_allocations(exactly=50)
    call.assert_allocations(at_least=50, at_most=50)
    for bound in ({"exactly": 49}, {"at_most": 49}, {"at_least": 51}):
        with pytest.raises(ClaimFailed, match="made 50 allocations"):
            call.assert_allocations(**bound)


def test_bytes_agree_with_tracemalloc():
    make(1)
    tracemalloc.start()
    kept = make(100_000)
    largest = max(trace.size for trace in tracemalloc.take_snapshot().traces)
    tracemalloc.stop()
    found = Call(make, kept.size).allocations
    assert (found.count, found.bytes, found.leaked) == (1, largest, 0)


@on_linux
def test_growth_of_typed_containers_agrees_with_memray(tmp_path):
    memray = pytest.importorskip("memray")
    build(1)
    with memray.Tracker(tmp_path / "trace"):
        build(100_000)
    records = memray.FileReader(tmp_path / "trace").get_allocation_records()
    sizes = [record.size for record in records if record.size]
    found = Call(build, 100_000).allocations
    assert (found.count, found.bytes, found.leaked) == (len(sizes), sum(sizes), 0)


@on_linux
def test_a_profilers_own_allocations_are_not_the_subjects(tmp_path):
    memray = pytest.importorskip("memray")
    alone = Call(build, 1_000).allocations
    options = {"native_traces": True, "file_format": memray.FileFormat.AGGREGATED_ALLOCATIONS}
    with memray.Tracker(tmp_path / "trace", memory_interval_ms=60_000, **options):
        assert Call(build, 1_000).allocations == alone


@on_linux
def test_growing_an_argument_is_counted_and_is_no_leak():
    found = Call.fresh(append_all, lambda: (typed.List([0]), 10_000)).allocations
    assert found.count > 5
    assert found.bytes > 80_000
    assert found.leaked == 0


@on_linux
def test_an_array_handed_to_a_container_is_no_leak():
    keep = njit(lambda items, data: items.append(data) or items.append(data * 2))
    Call.fresh(keep, lambda: (typed.List([floats()]), floats())).assert_no_leaks()


@on_linux
def test_c_code_is_not_a_blind_spot():
    malloc, strdup = ctypes.CDLL(None).malloc, ctypes.CDLL(None).strdup
    malloc.argtypes, malloc.restype = [ctypes.c_size_t], ctypes.c_size_t
    strdup.argtypes, strdup.restype = [ctypes.c_size_t], ctypes.c_size_t
    direct = Call(njit(lambda size: malloc(size) != 0), 24).allocations
    inside = Call(
        njit(lambda text: strdup(text.ctypes.data) != 0), np.array([65, 66, 0], np.uint8)
    ).allocations
    assert (direct.count, direct.bytes, direct.leaked) == (1, 24, 1)
    assert (inside.count, inside.bytes, inside.leaked) == (1, 3, 1)


def test_more_live_blocks_than_the_first_table_holds():
    found = Call(njit(lambda count: [np.empty(1) for _ in range(count)]), 20_000).allocations
    assert found.count >= 20_000
    assert found.leaked == 0


def test_a_leak_on_the_error_path():
    Call(leaks_on_error, floats()).assert_no_leaks()
    Call(kernels.checked, -1).assert_no_leaks(raises=ValueError)
    with pytest.raises(ClaimFailed, match=r"(?s)leaked 1 block.*doubled = data \* 2"):
        Call(leaks_on_error, -floats()).assert_no_leaks(raises=ValueError)


def test_an_exception_with_run_time_arguments_is_freed():
    @njit
    def complain(x):
        raise ValueError("bad", x)

    Call(complain, 3).assert_no_leaks(raises=ValueError)


def test_an_argument_that_is_never_released_is_a_leak():
    found = Call(first_item, floats()).allocations
    assert (found.count, found.leaked) == (0, 1)


@pytest.mark.parametrize(("value", "raises"), [(1, ValueError), (-1, KeyError)])
def test_the_named_exception_has_to_be_raised(value, raises):
    with pytest.raises(CannotMeasure, match=f"for which it raises {raises.__name__}"):
        Call(kernels.checked, value).assert_no_leaks(raises=raises)


def test_a_callback_into_python_is_refused():
    callback = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: len([0] * 3))
    with pytest.raises(CannotMeasure, match="cannot be seen"):
        Call(njit(lambda: callback())).assert_no_allocations()


def test_python_code_inside_is_refused():
    @njit
    def escapes(x):
        with objmode(y="int64"):
            y = len([0] * x)
        return y

    with pytest.raises(CannotMeasure, match="cannot be seen"):
        Call(escapes, 3).assert_no_allocations()


@intrinsic
def hold(typingctx, value):
    return types.none(value), lambda context, builder, _, args: context.nrt.incref(builder, value, args[0])


@jitclass([("data", float64[:]), ("count", int64)])
class Owner:
    def __init__(self):
        self.data, self.count = np.zeros(3), 0


def table_of(value):
    table = typed.Dict()
    table["key"] = value
    return table


@pytest.mark.filterwarnings("ignore::numba.NumbaPendingDeprecationWarning")
@pytest.mark.parametrize(
    ("inner", "make"),
    [
        (lambda items: items[1], lambda: typed.List([np.ones(2), np.ones(2)])),
        (lambda items: items[0], lambda: [np.ones(2)]),
        (lambda owner: owner.data, Owner),
        (lambda pair: pair[1]["key"].data, lambda: (1, table_of(Owner()))),
    ],
    ids=["typed list", "list", "instance", "deep"],
)
def test_a_reference_kept_to_something_inside_an_argument_is_a_leak(inner, make):
    inner = njit(inner)
    Call(inner, make()).assert_no_leaks()
    with pytest.raises(ClaimFailed, match="leaked 1 block;"):
        Call(njit(lambda value: hold(inner(value))), make()).assert_no_leaks()


def test_moving_items_within_a_fresh_container_is_no_leak():
    @njit
    def overwrite(items):
        items[0] = items[1]

    Call.fresh(overwrite, lambda: (typed.List([np.zeros(2), np.ones(2)]),)).assert_no_leaks()
