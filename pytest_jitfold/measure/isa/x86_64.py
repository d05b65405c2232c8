"""x86-64, in Intel syntax."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import capstone

from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.isa import model
from pytest_jitfold.measure.isa.model import Flow, Instruction, Work

CAPSTONE = (capstone.CS_ARCH_X86, capstone.CS_MODE_64)
SETS_STATUS = re.compile(r"(?!cmp|test|push|pop)\w+ ([er]ax|al)\b")
RAISED = "mov eax, 1"
SOFT_STATUS = re.compile(r"cmp (e..|r\d+d), -[23]$")

_STACK = re.compile(r"\[rsp\b|\[rbp - ")
_LANE = re.compile(r"v?(pinsr[bwdq]|pextr[bwdq]|insertps|extractps|movhp[sd])$")
_SCALAR_FLOAT = re.compile(r"(?!v?(mov|broadcast|p))\w+s[sdh]$|v?cvtt?s[sdh]2u?si$")
# Scalar code uses these on xmm registers too, for copies, signs, masks and selects.
_PLUMBING = re.compile(r"v?p?(mov(?![sz]x)|and|or|xor|cmp|blend|ternlog|zero)")
_SHUFFLE = re.compile(
    r"v?p?(broadcast|shuf|perm|unpck|insert|extract|align|movs[hl]dup|movddup|mov[hl][lh]ps)"
)
_SETS_FLAGS = frozenset({"cmp", "test", "add", "sub", "and", "or", "xor", "neg", "ucomisd", "vucomisd"})
_KEPT_BY_CALLS = ("rbx", "rbp", "r12", "r13", "r14", "r15", "[")


def flow(mnemonic: str, operands: str) -> Flow:
    mnemonic = mnemonic.rpartition(" ")[2]  # without a prefix such as notrack
    if mnemonic == "jmp":
        return Flow.JUMP if operands[0].isdigit() else Flow.INDIRECT_JUMP
    if mnemonic[0] == "j":
        return Flow.BRANCH
    if mnemonic == "call":
        return Flow.CALL
    return Flow.STOP if mnemonic in ("ret", "ud2", "int3", "hlt") else Flow.NEXT


def undecoded(data: bytes) -> tuple[int, str]:
    """Capstone lacks the newer vector extensions, such as VNNI and FP16, which LLVM uses on recent CPUs.

    VEX and EVEX instructions never branch, and have one layout: enough to count and to copy them.
    """
    evex = data[0] == 0x62
    at = 5 if evex else 4  # of the ModRM byte
    if data[0] not in (0x62, 0xC4) or len(data) <= at:
        return 0, ""
    table, mode, base = data[1] & (7 if evex else 31), data[at] >> 6, data[at] & 7
    if table not in (1, 2, 3, 5, 6) or (mode, base) == (0, 5):  # not for vectors, or relative to its address
        return 0, ""
    indexed = mode != 3 and base == 4
    displacement = 4 if indexed and not mode and data[at + 1] & 7 == 5 else (0, 1, 4, 0)[mode]
    immediate = table == 3 or (table == 1 and data[at - 1] in b"\x70\x71\x72\x73\xc2\xc4\xc5\xc6")
    size = at + 1 + indexed + displacement + immediate
    wide = data[3] & 0x60 if evex else data[2] & 4  # a narrow one might be scalar
    operands = f"{'wide' if wide else 'narrow'} {'register' if mode == 3 else 'memory'} operands"
    return size, f"{data[:size].hex(' ')} ; {operands}"


def work(instruction: Instruction) -> Work:
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic == model.UNDECODED:
        kinds = (
            (Work.PACKED, Work.PACKED_MEMORY) if "wide" in operands else (Work.NEUTRAL, Work.SCALAR_MEMORY)
        )
        return kinds["memory" in operands]
    if "gather" in mnemonic or "scatter" in mnemonic:
        return Work.GATHER
    if _LANE.match(mnemonic):
        return Work.LANE
    if _SCALAR_FLOAT.match(mnemonic):
        return Work.SCALAR
    memory = "ptr [" in operands and mnemonic != "nop" and not _STACK.search(operands)
    if "mm" not in operands:
        return Work.SCALAR_MEMORY if memory else Work.NEUTRAL
    if memory and ("mmword ptr" in operands or re.match(r"v?pmov", mnemonic)):
        return Work.PACKED_MEMORY
    if re.match(r"v?mov(s[sd]|[dq])$", mnemonic):
        return Work.SCALAR_MEMORY if memory else Work.NEUTRAL
    registers = set(operands.split(", "))
    narrow = "ymm" not in operands and "zmm" not in operands
    if _SHUFFLE.match(mnemonic) or (
        _PLUMBING.match(mnemonic) and (narrow or len(registers) == 1 or "mov" in mnemonic)
    ):
        return Work.NEUTRAL
    return Work.PACKED


def branches_on_failure(after_call: Sequence[Instruction]) -> bool | None:
    known, tested = {"rax": "status"}, False
    for each in after_call[:-1]:
        if not each.mnemonic.startswith(("mov", "vmov", "lea")):  # these leave the flags alone
            test = re.fullmatch(r"test (e..|r\d+d), \1", each.text)
            tested = test is not None and known.get(_place(test[1])) == "status"
        track(each, known)
    return {"jne": True, "je": False}.get(after_call[-1].mnemonic) if tested else None


@cache
def _place(operand: str) -> str:
    operand = operand.rpartition("ptr ")[2]
    return re.sub(r"^e(..)$", r"r\1", re.sub(r"^(r\d+)[dwb]$", r"\1", operand))


def track(instruction: Instruction, known: dict[str, str]) -> str | None:
    first, _, second = instruction.operands.partition(", ")
    first = _place(first)
    if instruction.flow is not Flow.NEXT:
        return model.track_transfer(instruction, first, known, _KEPT_BY_CALLS)
    value = instruction.symbol or (instruction.mnemonic == "mov" and known.get(_place(second)))
    if value:
        known[first] = value
    elif instruction.mnemonic not in ("cmp", "test", "push"):
        known.pop(first, None)
    return None


def prelude(slot_bits: int) -> list[str]:
    # In: r10 is the site, shifted, and r11 the target. Out: r11 is the destination.
    return f""".intel_syntax noprefix
    Lkeep_flags: push rax; lahf; seto al; call Llookup; add al, 127; sahf; pop rax; ret
    Llookup: push rax; push rcx; or r10, r11
      movabs rax, {model.GOLDEN}; imul rax, r10; shr rax, {64 - slot_bits}; shl eax, 5
    Lprobe: lea rcx, [rip + state + {model.TABLE_OFFSET}]; add rcx, rax; cmp [rcx], r10; jne Lmiss
    Lhit: inc qword ptr [rcx + 16]; mov r11, [rcx + 8]; pop rcx; pop rax; ret
    Lmiss: cmp qword ptr [rcx], 0; je Linsert; add eax, 32; and eax, {(32 << slot_bits) - 1}; jmp Lprobe
    Linsert: mov [rcx + 8], r11; lea rax, [rip + Lpairs]
    Lscan: cmp qword ptr [rax], 0; je Lclaim; add rax, 16; cmp [rax - 16], r11; jne Lscan
      mov rax, [rax - 8]; mov [rcx + 8], rax
    Lclaim: dec qword ptr [rip + state + {model.ROOM_OFFSET}]; js Lhit; mov [rcx], r10; jmp Lhit
    """.splitlines()


def counter(block: Sequence[Instruction], offset: int) -> tuple[int, list[str]]:
    cell = f"qword ptr [rip + state + {offset}]"
    for position, instruction in enumerate(block):
        if instruction.mnemonic in _SETS_FLAGS or instruction.flow in (Flow.CALL, Flow.STOP):
            return position, [f"inc {cell}"]  # the flags are about to be overwritten anyway
        if instruction.mnemonic in ("inc", "dec"):  # overwrites exactly the flags that we do
            return position, [f"inc {cell}"]
    add = f"mov rax, {cell}; lea rax, [rax + 1]; mov {cell}, rax"
    return 0, [f"mov [rip + state], rax; {add}; mov rax, [rip + state]"]


def landing(label: str) -> list[str]:
    return [f"{label}:"]


def jump(label: str) -> list[str]:
    return [f"jmp {label}"]


def relocate(instruction: Instruction, live: bytes, label: str, site: int) -> list[str]:
    kind, operands = instruction.flow, instruction.operands
    if label:
        return [f"{instruction.mnemonic} {label}"]
    if "rip" in operands:
        return _absolute(instruction, live)
    if kind in (Flow.NEXT, Flow.STOP):
        return [model.as_bytes(live)]
    key = f"movabs r10, {site << model.SITE_SHIFT}"
    target = f"mov r11, {instruction.target or operands}"
    if kind is Flow.CALL:  # r10, r11 and the flags are dead at a call
        return [target, key, "call Llookup; call r11"]
    jump = [
        "mov [rip + state], r11; mov [rip + state + 8], r10",
        target,
        key,
        "lea rsp, [rsp - 128]; call Lkeep_flags; lea rsp, [rsp + 128]",  # leaf functions use the red zone
        "mov [rip + state + 16], r11; mov r11, [rip + state]; mov r10, [rip + state + 8]",
        "jmp qword ptr [rip + state + 16]",
    ]
    if kind is Flow.BRANCH:
        raise CannotMeasure(f"`{instruction.text}` is a conditional tail call, which cannot be counted.")
    return jump


def _absolute(instruction: Instruction, live: bytes) -> list[str]:
    """Position-independent code takes addresses relative to itself."""
    register = instruction.operands.partition(",")[0]
    if instruction.mnemonic not in ("lea", "mov") or not re.fullmatch(r"r(\d+|[a-z]{2})", register):
        raise CannotMeasure(f"`{instruction.text}` depends on its own address, so it cannot be counted.")
    address = instruction.address + instruction.size + int.from_bytes(live[-4:], "little", signed=True)
    load = [f"mov {register}, [{register}]"] if instruction.mnemonic == "mov" else []
    return [f"movabs {register}, {address}", *load]
