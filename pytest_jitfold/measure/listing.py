"""A listing with source lines and counts, for a terminal or a notebook."""

from __future__ import annotations

import html
from collections.abc import Mapping

from pytest_jitfold.measure.code import Code, Function
from pytest_jitfold.measure.sources import Sources, place_of, text_of

_Row = tuple[int | None, str, str]  # count, instruction, source


class Listing(str):
    """Text that a notebook shows as a table, with the hot instructions shaded."""

    rows: list[_Row]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        hottest = max(count or 0 for count, _, _ in self.rows) or 1
        cell = '<td style="text-align:{};padding:0 .7em;white-space:pre">{}</td>'
        body = []
        for count, instruction, source in self.rows:
            style = (
                "opacity:.45"
                if count == 0
                else f"background:rgba(255,140,0,{(count or 0) / hottest * 0.35:.2f})"
            )
            cells = [("right", f"{count:,}" if count else ""), ("left", instruction), ("left", source)]
            body.append(
                f'<tr style="{style}">{"".join(cell.format(a, html.escape(t)) for a, t in cells)}</tr>'
            )
        return f'<table style="font-family:monospace;border-collapse:collapse">{"".join(body)}</table>'


def annotate(code: Code, sources: Sources, counts: Mapping[Function, list[int]]) -> Listing:
    rows: list[_Row] = []
    for function in code.functions:
        rows.append((None, f"{function.name}:  ; {function.size} bytes", ""))
        previous = None
        for index, ((label, text), line) in enumerate(
            zip(code.rows(function), sources.lines(function), strict=True)
        ):
            if label:
                rows.append((None, f"{label}:", ""))
                previous = None
            source = f"{place_of(line)}  {text_of(line)}" if line and line != previous else ""
            rows.append((counts[function][index] if counts else None, f"    {text}", source))
            previous = line or previous
    width = max(len(f"{count:,}  ") if count is not None else 0 for count, _, _ in rows)
    shown = [
        (f"{count:,}  " if count else "").rjust(width) + f"{text:56} {source}" for count, text, source in rows
    ]
    listing = Listing("\n".join(row.rstrip() for row in shown) + "\n")
    listing.rows = rows
    return listing
