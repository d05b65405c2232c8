"""What differs between instruction sets: one module each, with the functions of `Isa`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Protocol

from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure.isa import aarch64, x86_64
from pytest_jitfold.measure.isa.model import Flow, Instruction, Work


class Isa(Protocol):
    CAPSTONE: tuple[int, int]
    SETS_STATUS: re.Pattern[str]  # an instruction that writes the register in which Numba returns its status
    RAISED: str  # the one that says "an exception"
    SOFT_STATUS: re.Pattern[str]  # a test for Numba's statuses -2 (None) and -3 (a generator's end)

    def flow(self, mnemonic: str, operands: str) -> Flow: ...

    def undecoded(self, data: bytes) -> tuple[int, str]:
        """The size and text of an instruction that capstone does not know. Zero unless it is harmless."""

    def work(self, instruction: Instruction) -> Work: ...

    def branches_on_failure(self, after_call: Sequence[Instruction]) -> bool | None:
        """Whether the branch that ends these is taken on a status other than zero. None if it tests none."""

    def track(self, instruction: Instruction, known: dict[str, str]) -> str | None:
        """Update which symbol each register or stack slot holds. Returns the one called or jumped to."""

    # The rest writes the assembly of a counting copy. `state` is the label of its data.

    def prelude(self, slot_bits: int) -> list[str]:
        """The routine that counts an indirect transfer and finds its destination in the copy."""

    def counter(self, block: Sequence[Instruction], offset: int) -> tuple[int, list[str]]:
        """Code that adds one to the word at `state + offset`, and before which instruction it goes."""

    def landing(self, label: str) -> list[str]:
        """A label that indirect transfers may arrive at."""

    def jump(self, label: str) -> list[str]: ...

    def relocate(self, instruction: Instruction, live: bytes, label: str, site: int) -> list[str]:
        """The instruction for its new address. `label` is a local branch's target."""


def for_architecture(name: str) -> Isa:
    if name not in ("x86_64", "aarch64"):
        raise CannotMeasure(f"Machine code for {name} cannot be read; only x86-64 and AArch64 can.")
    return x86_64 if name == "x86_64" else aarch64
