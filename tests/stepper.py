"""An oracle for executed counts: single-step an ordinary call from Python under ptrace.

It shares nothing with the plugin. It runs Numba's own code at its own address, and tells
instructions apart by their opcode bytes.
"""

import ctypes
import os
import platform
import signal
import sys
from collections import Counter

import pytest
from numba.core.runtime import rtsys

TRACEME, POKETEXT, CONT, SINGLESTEP, GETREGSET = 0, 4, 7, 9, 0x4204
IS_X86 = platform.machine() == "x86_64"
PC, SP, LINK = (16, 19, None) if IS_X86 else (32, 31, 30)


def classify(code):
    if not IS_X86:
        word = int.from_bytes(code[:4], "little")
        if word & 0xFF000010 == 0x54000000 or word & 0x7C000000 == 0x34000000:
            return "branches"
        if word & 0xFC000000 == 0x94000000 or word & 0xFFFFFC1F == 0xD63F0000:
            return "calls"
        return "indirect_jumps" if word & 0xFFFFFC1F == 0xD61F0000 else None
    code = code[1:] if 0x40 <= code[0] <= 0x4F else code
    if 0x70 <= code[0] <= 0x7F or (code[0] == 0x0F and 0x80 <= code[1] <= 0x8F):
        return "branches"
    if code[0] == 0xE8 or (code[0] == 0xFF and code[1] >> 3 & 7 == 2):
        return "calls"
    return "indirect_jumps" if code[0] == 0xFF and code[1] >> 3 & 7 == 4 else None


def is_linker_stub(address):
    """On AArch64 the linker sends a far call through four moves into x16 and a jump. It is in no function."""
    words = (ctypes.c_uint32 * 5).from_address(address)
    return not IS_X86 and words[0] & 0xFFE0001F == 0xD2E00010 and words[4] == 0xD61F0200


def single_step(fn, make_args):
    if sys.platform != "linux":
        pytest.skip("the oracle needs Linux's ptrace")
    fn(*make_args())
    (result,) = fn.overloads.values()
    entry = result.library.get_pointer_to_function(result.fndesc.mangled_name)
    helpers = {
        rtsys.library.get_pointer_to_function(f.name): f.name for f in rtsys.library.get_defined_functions()
    }
    with open("/proc/self/maps") as maps:
        rows = [line.split() for line in maps]
    libraries = [
        [int(end, 16) for end in row[0].split("-")] for row in rows if len(row) > 5 and "x" in row[1]
    ]
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes, ptrace.restype = (
        [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p],
        ctypes.c_long,
    )
    args = make_args()
    child = os.fork()
    if not child:
        if ptrace(TRACEME, 0, None, None) == 0:
            os.kill(os.getpid(), signal.SIGSTOP)
            fn(*args)
        os._exit(0)
    if not os.WIFSTOPPED(os.waitpid(child, 0)[1]):
        pytest.skip("ptrace is not allowed here")
    registers = (ctypes.c_uint64 * (27 if IS_X86 else 34))()
    vector = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))

    def go(request):
        ptrace(request, child, None, None)
        assert os.WIFSTOPPED(os.waitpid(child, 0)[1])
        ptrace(GETREGSET, child, 1, vector)
        return registers[PC]

    def return_address():
        return ptrace(1, child, registers[SP], None) if IS_X86 else registers[LINK]

    def run_to(address):
        """Stepping would never end inside a loop of exclusive loads and stores."""
        original = ctypes.c_uint64.from_address(address).value
        trap = original & ~0xFF | 0xCC if IS_X86 else original >> 32 << 32 | 0xD4200000
        ptrace(POKETEXT, child, address, trap)
        go(CONT)
        ptrace(POKETEXT, child, address, original)
        registers[PC] = address
        ptrace(GETREGSET + 1, child, 1, vector)
        return address

    try:
        pc = run_to(entry)
        end, counts = return_address(), Counter()
        while pc != end:
            if pc in helpers or any(low <= pc < high for low, high in libraries):
                counts["refcounts"] += helpers.get(pc) in ("NRT_incref", "NRT_decref")
                pc = run_to(return_address())
                continue
            if is_linker_stub(pc):
                for _ in range(5):
                    pc = go(SINGLESTEP)
                continue
            counts.update(["instructions", classify(ctypes.string_at(pc, 4))])
            pc = go(SINGLESTEP)
        return counts
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
