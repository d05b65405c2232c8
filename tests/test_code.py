import ctypes
import ctypes.util
import math
import re
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from numba import njit

from pytest_jitfold import Call, CannotMeasure, ClaimFailed
from pytest_jitfold.engine import loaded
from pytest_jitfold.engine.objects import read_object
from pytest_jitfold.measure.code import Function
from pytest_jitfold.measure.isa import x86_64
from tests import kernels
from tests.kernels import floats


def test_size_is_that_of_the_body_in_numbas_own_object(tmp_path):
    fn = njit(kernels.total.py_func)
    code = Call(fn, np.arange(3)).code
    (result,) = fn.overloads.values()
    (tmp_path / "o").write_bytes(result.library._get_compiled_object())
    with open(tmp_path / "o", "rb") as file:
        (symbol,) = (
            ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(result.fndesc.mangled_name)
        )
    assert code.size == symbol["st_size"]
    assert code.instructions == len(re.findall(r"^    ", code.bare_listing, re.M))


def test_callees_are_included_and_wrappers_are_not():
    code = Call(njit(lambda data: np.sort(data)), floats()).code
    assert len(code.functions) > 1
    assert code.size > 2 * code.functions[0].size
    assert "PyArg_UnpackTuple" not in code.bare_listing
    assert "NRT_decref:" not in code.bare_listing


def test_size_bounds():
    call = Call(kernels.plus_one, 1)
    size = call.code.size
    assert 4 < size < 32
    call.assert_code_size(exactly=size)
    call.assert_code_size(at_least=size, at_most=size + 1)
    for bound in ({"exactly": size + 1}, {"at_most": size - 1}, {"at_least": size + 1}):
        with pytest.raises(ClaimFailed, match=f"is {size} bytes of code"):
            call.assert_code_size(**bound)


def test_smaller_than():
    small, large = Call(kernels.plus_one, 1), Call(kernels.total, np.arange(3))
    small.assert_smaller_than(large, by=2)
    for ours, theirs, by in ((large, small, 1), (small, small, 1), (small, large, 10_000)):
        with pytest.raises(ClaimFailed):
            ours.assert_smaller_than(theirs, by=by)


def test_same_code_looks_past_names_and_addresses():
    Call(njit(lambda x: (x, 1)[0] + 1), 1).assert_same_code(Call(kernels.plus_one, 1))
    for fn, args in ((kernels.row_norms, (np.ones((2, 2)), floats(2))), (kernels.checked, (1,))):
        Call(njit(fn.py_func), *args).assert_same_code(Call(fn, *args))


def table_lookup(values):
    table = np.array(values)
    return lambda x: table[int(x)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: x + 1, lambda x: x - 1),
        (lambda x: x * 2.7, lambda x: x * 3.7),
        (lambda x: math.sin(x), lambda x: math.cos(x)),
        (lambda x: "a.py"[int(x) :], lambda x: "b.py"[int(x) :]),
        (table_lookup([1.0, 2, 3]), table_lookup([1.0, 2, 4])),
    ],
)
def test_code_that_differs_only_in_a_constant_or_a_callee_is_not_the_same(first, second):
    with pytest.raises(ClaimFailed):
        Call(njit(first), 1.0).assert_same_code(Call(njit(second), 1.0))


@pytest.mark.skipif(sys.platform != "linux", reason="needs libm")
def test_code_that_calls_another_ctypes_function_is_not_the_same():
    def caller(name):
        function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(
            (name, ctypes.CDLL(ctypes.util.find_library("m")))
        )
        return Call(njit(lambda x: function(x)), 1.0)

    caller("j0").assert_same_code(caller("j0"))
    with pytest.raises(ClaimFailed):
        caller("j0").assert_same_code(caller("j1"))


CACHED = """
import sys, numpy as np
from numba import njit
from pytest_jitfold import Call
if sys.argv[2] == "kept":
    from pytest_jitfold.engine import loaded
    loaded._debugger_list = lambda: None
POWER = float(sys.argv[1])
@njit("f8(f8[::1])", cache=True)
def f(data):
    return np.sort(data ** POWER)[0]
call = Call(f, np.arange(9.0))
hits = sum(f.stats.cache_hits.values())
print(hits, call.code.size, call.executed.calls.get("pow"), call.allocations.count)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs LLVM's list for debuggers")
def test_a_cache_hit_gives_the_code_that_runs_even_if_the_cache_is_stale(tmp_path):
    (tmp_path / "cached.py").write_text(CACHED)

    def run(power, source="listed"):
        command = [sys.executable, tmp_path / "cached.py", power, source]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    cold, stale = run("1.7", "kept"), run("1.0")
    assert (cold[0], stale[0]) == ("0", "1")
    assert cold[1:] == stale[1:]
    assert cold[2] == "9"


SOURCE = """
declare double @cos(double)
define internal double @helper(double %x) noinline { %y = fmul double %x, 2.7\n ret double %y }
define double @subject(double %x) {
  %a = call double @helper(double %x)\n %b = call double @cos(double %a)
  %c = fadd double %b, %x\n ret double %c
}
"""


@pytest.mark.parametrize(
    ("architecture", "system"),
    [
        ("x86_64", "apple-darwin"),
        ("x86_64", "pc-windows-msvc-elf"),
        ("arm64", "apple-darwin"),
        ("aarch64", "linux-gnu"),
    ],
)
def test_objects_of_other_platforms_are_read(architecture, system):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(f"{architecture}-{system}")
    except RuntimeError:
        pytest.skip(f"this llvmlite has no {architecture} back end")
    machine = target.create_target_machine(reloc="static", jit=True)
    module = llvm.parse_assembly(SOURCE)
    module.triple = machine.triple
    file = read_object(machine.emit_object(module))
    (text,) = [section for section in file.sections if any(symbol.is_function for symbol in section.symbols)]
    symbols = {symbol.name: symbol for symbol in text.symbols}
    assert set(symbols) == {"helper", "subject"}
    subject = symbols["subject"]
    assert "cos" in [ref.name for ref in text.references_in(subject.offset, subject.offset + subject.size)]
    helper = Function(loaded.Routine(file, text, symbols["helper"]))
    assert helper.instructions[-1].mnemonic == "ret"
    texts = " ".join(instruction.text for instruction in helper.instructions)
    assert "mul" in texts
    assert "0x400599999999999a" in texts or "0x999a" in texts  # 2.7, from the constant pool or built inline


def test_bytes_that_capstone_does_not_know_are_refused():
    routine = Call(kernels.plus_one, 1).code.functions[0].routine
    broken = type(routine.section)(".text", b"\xff" * len(routine.section.data), 0)
    with pytest.raises(CannotMeasure, match="capstone does not know"):
        Function(loaded.Routine(routine.file, broken, routine.symbol))


@pytest.mark.skipif(not llvm.get_process_triple().startswith("x86_64"), reason="needs the x86 assembler")
@pytest.mark.parametrize(
    "text",
    [
        "vmovw eax, xmm8",
        "vaddph zmm0, zmm1, [rax + rcx * 2 + 64]",
        "vaddph zmm0, zmm1, [rcx * 2 + 4]",
        "vcmpph k1, ymm1, [r13 + 100001], 3",
        "{vex} vpdpwssd ymm0, ymm1, [rsp]",
        "vpshufd zmm0, [rbp], 1",
    ],
)
def test_newer_vector_instructions_get_the_size_that_llvm_gave_them(text):
    llvm.initialize_native_asmparser()
    module = llvm.parse_assembly(f'module asm ".intel_syntax noprefix; .text; {text}"')
    module.triple = "x86_64-unknown-linux-gnu"
    file = read_object(llvm.Target.from_triple(module.triple).create_target_machine().emit_object(module))
    (data,) = [section.data for section in file.sections if section.name == ".text"]
    assert x86_64.undecoded(data + bytes(8))[0] == len(data)
