"""AArch64, with NEON and SVE."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

import capstone

from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.isa import model
from pytest_jitfold.measure.isa.model import Flow, Instruction, Work

CAPSTONE = (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
SETS_STATUS = re.compile(r"(?!cmp|tst|st)\w+ [wx]0\b")
RAISED = "mov w0, #1"
SOFT_STATUS = re.compile(r"cmn w\d+, #[23]$")

_VECTOR = re.compile(r"\bv\d+\.\d+[bhsd]|\bz\d+")
_LANE = re.compile(r"\bv\d+\.[bhsd] ?}?\[[1-9]")
_STACK = re.compile(r"\[(sp|x29)\b")
# Scalar code uses these on vector registers too, for copies, constants and signs.
_PLUMBING = re.compile(r"(mov|movi|mvni|fmov|dup|ext|zip.|uzp.|trn.|tbl|bif|bit|bsl|fneg|ld1r.*|cnt|uaddlv)$")
_KEPT_BY_CALLS = (*(f"x{number}" for number in range(19, 30)), "[")
_SAVE, _RESTORE = "stp x16, x17, [sp, #-16]!", "ldp x16, x17, [sp], #16"


def flow(mnemonic: str, operands: str) -> Flow:
    if mnemonic.startswith("b.") or mnemonic in ("cbz", "cbnz", "tbz", "tbnz"):
        return Flow.BRANCH
    if mnemonic in ("ret", "brk", "udf"):
        return Flow.STOP
    return {"b": Flow.JUMP, "br": Flow.INDIRECT_JUMP, "bl": Flow.CALL, "blr": Flow.CALL}.get(
        mnemonic, Flow.NEXT
    )


def undecoded(data: bytes) -> tuple[int, str]:
    return 0, ""


def work(instruction: Instruction) -> Work:
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic.startswith(("ld", "st")):
        if re.search(r"\[[^\]]*\bz\d", operands):
            return Work.GATHER
        if _STACK.search(operands) or mnemonic.startswith("ld1r"):
            return Work.NEUTRAL
        if _LANE.search(operands):
            return Work.LANE
        return Work.PACKED_MEMORY if operands[0] in "q{z" else Work.SCALAR_MEMORY
    if mnemonic in ("mov", "ins", "umov", "smov") and _LANE.search(operands):
        return Work.LANE
    if _PLUMBING.match(mnemonic):
        return Work.NEUTRAL
    if _VECTOR.search(operands):
        return Work.PACKED
    return Work.SCALAR if mnemonic[0] == "f" or mnemonic.endswith("cvtf") else Work.NEUTRAL


def branches_on_failure(after_call: Sequence[Instruction]) -> bool | None:
    known = {"x0": "status"}
    for each in after_call[:-1]:
        track(each, known)
    test = re.match(r"cb(n?)z w(\d+),", after_call[-1].text)
    return bool(test[1]) if test and known.get(f"x{test[2]}") == "status" else None


def track(instruction: Instruction, known: dict[str, str]) -> str | None:
    first, _, rest = re.sub(r"\bw(\d+)", r"x\1", instruction.operands).partition(", ")
    mnemonic = instruction.mnemonic
    if instruction.flow is not Flow.NEXT:
        return model.track_transfer(instruction, first, known, _KEPT_BY_CALLS)
    if mnemonic in ("str", "stur"):
        first, rest = rest, first
    value = instruction.symbol or (mnemonic in ("mov", "ldr", "ldur", "str", "stur") and known.get(rest))
    if value:
        known[first] = value
    elif mnemonic not in ("cmp", "tst", "stp"):
        known.pop(first, None)
    return None


def _address(register: str, label: str) -> str:
    if sys.platform == "darwin":
        return f"adrp {register}, {label}@PAGE\nadd {register}, {register}, {label}@PAGEOFF"
    return f"adrp {register}, {label}\nadd {register}, {register}, :lo12:{label}"


def _constant(register: str, value: int) -> list[str]:
    parts = [f"movk {register}, #{value >> shift & 0xFFFF}, lsl #{shift}" for shift in (16, 32, 48)]
    return [f"movz {register}, #{value & 0xFFFF}", *parts]


def prelude(slot_bits: int) -> list[str]:
    # In: x17 is the site, shifted, and x16 the target. Out: x16 is the destination, and x17 is zero
    # if that is the target itself. No instruction here sets the flags.
    golden = " | ".join(_constant("x0", model.GOLDEN))
    source = f"""Llookup: stp x0, x1, [sp, #-32]! | stp x2, x3, [sp, #16] | orr x17, x17, x16
      {golden} | mul x0, x0, x17 | lsr x0, x0, #{64 - slot_bits} | {_address("x3", "state")}
    Lprobe: add x1, x3, x0, lsl #5 | add x1, x1, #{model.TABLE_OFFSET} | ldr x2, [x1] | cbz x2, Linsert
      eor x2, x2, x17 | cbz x2, Lhit | add x0, x0, #1 | and x0, x0, #{(1 << slot_bits) - 1} | b Lprobe
    Linsert: str x16, [x1, #8] | {_address("x0", "pairs")}
    Lscan: ldr x2, [x0], #16 | cbz x2, Lclaim | eor x2, x2, x16 | cbnz x2, Lscan
      ldur x2, [x0, #-8] | str x2, [x1, #8]
    Lclaim: ldr x2, [x3, #{model.ROOM_OFFSET}] | sub x2, x2, #1 | str x2, [x3, #{model.ROOM_OFFSET}]
      tbnz x2, #63, Lhit | str x17, [x1]
    Lhit: ldr x2, [x1, #16] | add x2, x2, #1 | str x2, [x1, #16]
      ldr x2, [x1, #8] | eor x17, x2, x16 | mov x16, x2
      ldp x2, x3, [sp, #16] | ldp x0, x1, [sp], #32 | ret"""
    return source.replace("|", "\n").splitlines()


def counter(block: Sequence[Instruction], offset: int) -> tuple[int, list[str]]:
    high, low = divmod(offset, 4096)
    address = [*_address("x16", "state").splitlines(), *[f"add x16, x16, #{high}, lsl #12"] * bool(high)]
    return 0, [
        _SAVE,
        *address,
        f"ldr x17, [x16, #{low}]",
        "add x17, x17, #1",
        f"str x17, [x16, #{low}]",
        _RESTORE,
    ]


def landing(label: str) -> list[str]:
    # An indirect jump needs a register for its destination. It arrives one instruction early, to get it back.
    return [f"b {label}", _RESTORE, f"{label}:"]


def jump(label: str) -> list[str]:
    return [f"b {label}"]


def relocate(instruction: Instruction, live: bytes, label: str, site: int) -> list[str]:
    kind, operands, word = instruction.flow, instruction.operands, int.from_bytes(live, "little")
    if kind is Flow.BRANCH:  # these reach too short a way for the longer copy
        condition = operands.rpartition("#")[0]
        return [f"{instruction.mnemonic} {condition}1f", "b 2f", f"1: b {label}", "2:"]
    if label:
        return jump(label)
    if instruction.mnemonic in ("adr", "adrp"):
        distance = ((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3) - (word >> 23 & 1) * (1 << 21)
        page = (instruction.address & -4096) + distance * 4096
        return _constant(f"x{word & 31}", page if word >> 31 else instruction.address + distance)
    if word & 0x3B000000 == 0x18000000:
        raise CannotMeasure(f"`{instruction.text}` depends on its own address, so it cannot be counted.")
    if kind in (Flow.NEXT, Flow.STOP):
        return [model.as_bytes(live)]
    target = _constant("x16", instruction.target) if instruction.target else [f"mov x16, {operands}"]
    lookup = [*target, f"movz x17, #{site}, lsl #{model.SITE_SHIFT}"]
    if kind is Flow.CALL:  # x16, x17 and the link register are dead at a call
        return [*lookup, "bl Llookup", "blr x16"]
    lookup += ["str x30, [sp, #-16]!", "bl Llookup", "ldr x30, [sp], #16"]
    if kind is Flow.TAIL_CALL:
        return [*lookup, "br x16"]
    return [_SAVE, *lookup, "cbz x17, 1f", "sub x16, x16, #4", "br x16", "1:", _RESTORE, f"br {operands}"]
