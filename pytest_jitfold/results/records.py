"""What a run found. These classes are the stored format; docs/format.md describes it."""

from __future__ import annotations

import hashlib
import re
from typing import Literal

import msgspec

FORMAT = 1

Verdict = Literal["holds", "refuted", "inconclusive", "differs", "unmeasurable", "skipped", "measured"]
# Why a verdict other than "holds" did not fail the test.
Allowance = Literal["", "refuted", "observed", "mode", "report"]
Outcome = Literal["passed", "failed", "skipped", "crashed"]


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Check(Record):
    """One assertion."""

    what: str
    subject: str
    bound: str
    verdict: Verdict
    value: float | int | None = None
    unit: str = ""
    timed: bool = False
    exact: bool = True
    worse: Literal["", "higher", "lower", "either"] = ""  # for a number of the test's own
    low: float | None = None
    high: float | None = None  # None is also an interval without an upper end
    limits: list[float] = []  # the bound of a ratio, for charts
    allowance: Allowance = ""
    note: str = ""
    listings: list[str] = []
    series: dict[str, list[float]] = {}  # seconds, by batch or by quantile
    stopwatch: float | None = None  # the same ratio from a plain loop in Python


class Figures(Record):
    """The exact figures that a test measured of one subject."""

    values: dict[str, float | int] = {}
    listing: str = ""
    hashes_strings: bool = False  # its counts can move with the hash seed
    cached_callees: bool = False  # it ran its own copies of callees, as after a cache hit


class Spot(Record, order=True):
    """A loop, or something that happens inside one."""

    kind: Literal["vector loop", "gather loop", "scalar loop", "allocation", "refcount", "call"]
    place: str
    text: str
    callee: str = ""
    gain: float = 0.0  # a guess at the share of its loop's time that it costs
    remedy: str = ""
    minor: bool = False  # a loop beside deeper ones, or a cost on only some iterations of an outer loop

    def __str__(self) -> str:
        return f"{self.place}  {self.text}" + f"  [{self.callee}]" * bool(self.callee)


class Kernel(Record):
    """One specialisation in an audit: what its code holds, not what ran."""

    size: int = 0
    spots: list[Spot] = []
    error: str = ""
    fastmath: bool = False  # as declared
    inherits_fastmath: list[str] = []  # it, or callees, took the flag from whichever caller came first


class Audit(Record):
    selection: str  # a digest of pytest's arguments. The same selection replaces, another one adds
    kernels: dict[str, Kernel] = {}

    def add(self, name: str, kernel: Kernel) -> None:
        """Closures can share a name. Keep the same one in whatever order they come."""
        rivals = [kernel, self.kernels.get(name, kernel)]
        self.kernels[name] = max(rivals, key=lambda k: (bool(k.error), len(k.spots), k.size, k.spots))


class Claim(Record):
    """One test."""

    outcome: Outcome
    id: str = ""
    text: str = ""
    article: str = ""
    message: str = ""
    tolerance: float | None = None
    checks: list[Check] = []
    figures: dict[str, Figures] = {}

    @property
    def verdict(self) -> str:
        """One word for the whole test, taken from its worst check."""
        judged = [check for check in self.checks if check.allowance != "observed"]
        if self.outcome == "failed":
            last = judged[-1] if judged else None
            stopped = last and not last.allowance and last.verdict in ("unmeasurable", "inconclusive")
            return last.verdict if last and stopped else "failed"
        if self.outcome != "passed":
            return self.outcome
        if any(check.allowance == "mode" for check in judged):
            return "broken by mode"
        seen = {"refuted" if check.verdict == "differs" else check.verdict for check in judged}
        for verdict in ("refuted", "inconclusive", "unmeasurable"):
            if verdict in seen:
                return verdict
        if "skipped" in seen:
            only_timings = all(check.timed for check in judged if check.verdict == "skipped")
            return "timing skipped" if only_timings else "partly judged"
        if self.observations:
            return "observed"
        return "holds" if seen - {"measured"} or self.figures else "unchecked"

    @property
    def observations(self) -> list[Check]:
        """Its timings, if all of them depend on the CPU. To say that it holds would then say too much."""
        timings = [check for check in self.checks if check.limits]
        return timings if all(check.allowance == "observed" for check in timings) else []


class Environment(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    cpu: str
    architecture: str
    system: str
    cores: int
    threads: int
    python: str
    numba: str
    llvm: str
    numpy: str
    compiles_for: str  # LLVM's name for the CPU
    features: str  # a digest of the CPU features that the compiler may use
    target: str = "host"
    mode: str = "default"
    hash_seed: str = ""
    settings: str = ""  # NUMBA_* variables that change the code, beyond those of the mode

    @property
    def versions(self) -> str:
        return f"py{'.'.join(self.python.split('.')[:2])}-numba{self.numba}"

    @property
    def key(self) -> str:
        """What tells one stored run of a machine from another."""
        extras = [part for part in (self.target, self.mode) if part not in ("host", "default")]
        return re.sub(r"[^\w.-]", "_", "-".join([self.versions, *extras]))

    @property
    def order(self) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple(map(int, re.findall(r"\d+", version)[:3])) for version in (self.numba, self.python)
        )

    def same_compiler_target(self, other: Environment) -> bool:
        """Whether both compile for one CPU. Only one LLVM version can say so of the host's features."""
        if (self.architecture, self.target, self.settings) != (
            other.architecture,
            other.target,
            other.settings,
        ):
            return False
        if self.target != "host":
            return True
        if self.llvm == other.llvm:
            return (self.compiles_for, self.features) == (other.compiles_for, other.features)
        return self.cpu == other.cpu


class Run(Record, omit_defaults=False):
    format: int
    environment: Environment
    topics: dict[str, str] = {}  # folder to its introduction
    claims: dict[str, Claim] = {}  # by test id
    audits: dict[str, Audit] = {}  # by package


def topic_of(test: str) -> str:
    """The folder of a test id."""
    return test.partition("::")[0].rpartition("/")[0]


def listing_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Side(Record):
    """The samples of one timed side, for pytest-benchmark. Not stored."""

    name: str
    seconds: list[float]
    from_python: bool


class Message(Record):
    """What a test process tells the process that stores results."""

    environment: Environment | None = None
    topics: dict[str, str] = {}
    claims: dict[str, Claim] = {}
    listings: dict[str, str] = {}
    sides: list[Side] = []
    audits: dict[str, Audit] = {}
    interrupted: list[str] = []  # tests that did not end, and did not crash either
    whole_files: list[str] = []  # collected in full, so a stored claim that is not in `collected` is gone
    collected: list[str] = []
    uncollected: dict[str, Claim] = {}  # files and folders that failed or were skipped as a whole
