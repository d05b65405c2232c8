"""From a profile to the Python lines at fault, the cause and the remedy."""

from __future__ import annotations

import linecache
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pytest_jitfold.engine import names
from pytest_jitfold.engine.dwarf import Line
from pytest_jitfold.errors import CannotMeasure
from pytest_jitfold.measure import remedies
from pytest_jitfold.measure.counting import Site
from pytest_jitfold.measure.execution import CallSite, RanLoop
from pytest_jitfold.measure.flow import Blocks, find_loops
from pytest_jitfold.measure.isa.model import Flow, Work
from pytest_jitfold.measure.probe import Probe
from pytest_jitfold.measure.sources import loop_around, main_line, nearest, place_of, text_of
from pytest_jitfold.measure.vectors import Style, style_of


@dataclass
class Diagnosis:
    evidence: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def line_of(probe: Probe, site: Site, depth: int = 8) -> Line | None:
    """Code from Numba's own library has no lines, and takes that of its busiest caller."""
    function, index = site
    if line := nearest(probe.sources.lines(function), index):
        return line
    callers = [
        call
        for call in probe.executed.call_sites
        if call.callee == function.name and call.site[0] != function
    ]
    return (
        line_of(probe, max(callers, key=lambda call: call.times).site, depth - 1)
        if callers and depth
        else None
    )


def _row(line: Line | None, site: Site, count: int, note: str = "") -> str:
    where, text = (place_of(line), text_of(line)) if line else (f"in {site[0].name}", "")
    return f"{where}  {count:,} x  {text}" + f"  [{note}]" * bool(note)


def of_calls(probe: Probe, calls: Iterable[CallSite], named: bool = True) -> Diagnosis:
    totals: Counter[tuple[Line | None, str]] = Counter()
    first: dict[tuple[Line | None, str], CallSite] = {}
    for call in calls:
        key = (line_of(probe, call.site), call.callee if named else "")
        totals[key] += call.times
        first.setdefault(key, call)
    ranked = totals.most_common()
    return Diagnosis(
        [_row(key[0], first[key].site, count, key[1]) for key, count in ranked],
        [remedies.for_call(first[key].callee, first[key].is_foreign) for key, _ in ranked[:1]],
    )


def of_allocations(probe: Probe) -> Diagnosis:
    calls = [call for call in probe.executed.call_sites if call.is_foreign]
    allocators = [call for call in calls if names.ALLOCATOR.fullmatch(call.callee)]
    helpers = [
        call for call in calls if call not in allocators and not names.SELF_CONTAINED.fullmatch(call.callee)
    ]
    growing = [
        call for call in helpers if any(word in call.callee for word in ("append", "insert", "resize", "add"))
    ]
    found = of_calls(probe, allocators, named=False)
    found.evidence += of_calls(probe, growing if growing or allocators else helpers).evidence
    if not found.evidence:
        found.advice = ["NumPy allocates a ufunc's result. Pass out=."]
    return found


def of_leaks(probe: Probe) -> Diagnosis:
    increfs = [call for call in probe.executed.call_sites if call.callee == "NRT_incref"]
    return Diagnosis(of_allocations(probe).evidence or of_calls(probe, increfs).evidence, [remedies.LEAK])


def of_vectors(probe: Probe, loops: list[RanLoop]) -> Diagnosis:
    found = Diagnosis()
    for loop in sorted(loops, key=lambda loop: -loop.instructions):
        if loop.style is not Style.SIMD:
            cause, remedy, site = _why_not_simd(probe, loop)
            line = line_of(probe, site) if site else _main_line(probe, loop)
            counts = probe.executed.counts[loop.function]
            found.evidence.append(
                _row(line, loop.sites[0], max(counts[index] for _, index in loop.sites), cause)
            )
            found.advice = found.advice or [remedy]
    if not found.evidence:
        found.evidence = of_calls(probe, probe.executed.call_sites).evidence
        outside = "Most instructions ran outside the SIMD loop" if loops else "No loop ran in compiled code"
        found.advice = [f"{outside}. Longer arrays may help; work inside a C library is not counted."]
    return found


def _main_line(probe: Probe, loop: RanLoop) -> Line | None:
    lines = probe.sources.lines(loop.function)
    return main_line(lines[index] for _, index in loop.sites) or line_of(probe, loop.sites[0])


def _why_not_simd(probe: Probe, loop: RanLoop) -> tuple[str, str, Site | None]:
    function, sites = loop.function, set(loop.sites)
    if loop.style is Style.CALLS:
        call = max(
            (call for call in probe.executed.call_sites if call.site in sites), key=lambda call: call.times
        )
        return f"the loop calls {call.callee}", remedies.for_call(call.callee, call.is_foreign), call.site
    if loop.style is Style.GATHERS:
        return "a vector loop of gathers or per-lane inserts", remedies.GATHERS, None
    blocks, counts = Blocks(function), probe.executed.counts[function]
    lines, line = probe.sources.lines(function), _main_line(probe, loop)
    for other in find_loops(blocks.successors, blocks.spans):
        indices = [index for start in other.blocks for index in blocks.spans[start]]
        idle = other.is_innermost and not any(counts[index] for index in indices)
        same_line = not line or line in (lines[index] for index in indices)
        if idle and same_line and style_of(function, [(index, 1) for index in indices]) is Style.SIMD:
            return "its vector loop was skipped", remedies.SKIPPED, None
    starts = {block.start for block in loop.blocks}
    exits = [block[-1] for block in loop.blocks if not blocks.successors[block.start] <= starts]
    untaken = [
        index
        for index in exits
        if function.instructions[index].flow is Flow.BRANCH
        and (at := lines[index])
        and not text_of(at).startswith("for ")
    ]
    if len(exits) > 1 and (untaken or not line):
        return "the loop has a second exit", remedies.SECOND_EXIT, (function, untaken[0]) if untaken else None
    return "a scalar loop", _scalar_remedy(probe, loop, line), None


def _scalar_remedy(probe: Probe, loop: RanLoop, line: Line | None) -> str:
    subject = probe.compiled
    text = "".join(text_of(line._replace(number=number)) for number in loop_around(line)) if line else ""
    is_float = any(function.isa.work(function.instructions[i]) is Work.SCALAR for function, i in loop.sites)
    if is_float and re.search(r"\b\w+ [-+*]= |sum\(", text) and not getattr(subject, "fastmath", False):
        return remedies.FLOAT_ORDER
    if getattr(subject, "allows_any_stride", False) or re.search(r"enumerate\(|\[\w+ [-+] \w+\]", text):
        return remedies.GATHERS
    return remedies.SCALAR


def loops_at(probe: Probe, wanted: int | str) -> list[RanLoop]:
    """The machine loops made from the Python loop at a line number, or at a line with this text."""
    executed = probe.executed
    ran = {line for loop in executed.loops if (line := _main_line(probe, loop))}
    own = probe.compiled.source.__code__.co_filename if probe.compiled.source else ""
    for path in sorted({line.path for line in ran}, key=lambda path: (path != own, path)):
        if isinstance(wanted, int):
            numbers = [wanted]
        else:
            numbers = [n for n, text in enumerate(linecache.getlines(path), 1) if wanted in text]
        spans = {loop_around(Line(path, number)) for number in numbers}
        matches = [
            [
                loop
                for loop in executed.loops
                if (at := _main_line(probe, loop)) and at.path == path and at.number in span
            ]
            for span in spans
        ]
        matches = [loops for loops in matches if loops]
        if len(matches) > 1:
            raise CannotMeasure(
                f"line={wanted!r} matches {len(matches)} loops of {probe.label}. Give a line number."
            )
        if matches:
            return matches[0]
    known = ", ".join(place_of(line) for line in sorted(ran)) or "no line"
    raise CannotMeasure(f"No loop of {probe.label} ran at line={wanted!r}. Loops ran at {known}.")
