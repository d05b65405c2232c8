"""Instructions, as far as the instruction sets agree."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

# The start of a counting copy's data: three scratch words, and how many transfer slots are free.
ROOM_OFFSET = 24
TABLE_OFFSET = 32
SLOT_WORDS = 4  # site and target, destination, count, unused
SITE_SHIFT = 48
GOLDEN = 0x9E3779B97F4A7C15

UNDECODED = ".bytes"  # the mnemonic of an instruction that capstone does not know


class Flow(Enum):
    NEXT = auto()
    BRANCH = auto()  # conditional
    JUMP = auto()
    INDIRECT_JUMP = auto()
    CALL = auto()
    TAIL_CALL = auto()  # a direct jump out of the function
    STOP = auto()  # return or trap


class Work(Enum):
    """What an instruction says about the loop around it."""

    NEUTRAL = auto()  # addresses, control, spills, shuffles
    PACKED = auto()
    PACKED_MEMORY = auto()
    SCALAR = auto()  # floating point on one lane
    SCALAR_MEMORY = auto()
    LANE = auto()  # one element moved into or out of a vector
    GATHER = auto()


@dataclass(slots=True)
class Instruction:
    address: int
    size: int
    mnemonic: str
    operands: str
    flow: Flow
    text: str = ""  # without addresses, so the same in every process
    target: int = 0  # of a direct branch, jump or call
    symbol: str = ""  # the function whose address it mentions


def track_transfer(
    instruction: Instruction, through: str, known: dict[str, str], kept: tuple[str, ...]
) -> str | None:
    """The symbol that control goes to. A call overwrites every place that does not start as in `kept`."""
    target = instruction.symbol or known.get(through)
    if instruction.flow is Flow.CALL:
        for place in [place for place in known if not place.startswith(kept)]:
            del known[place]
    return target


def as_bytes(code: bytes) -> str:
    return ".byte " + ",".join(map(str, code))
