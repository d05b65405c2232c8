"""Markdown in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from tabulate import tabulate

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# Marks that do nothing where they stand, such as the _ in a name, are left alone for those who grep.
_ACTIVE = re.compile(
    r"[\\`*|~$#<>&]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|\[(?=[\^!])"
    r"|^[-+=]|:(?=//)|(?<=www)\."
)


def text(raw: object) -> str:
    flat = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(raw)).split())
    escaped = _ACTIVE.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), flat)
    return re.sub(r"^\d+(?=[.)]( |$))", r"\g<0>\\", escaped)  # or it would start a list


def link(label: str, path: str) -> str:
    return f"[{text(label).replace('[', '&#91;').replace(']', '&#93;')}]({quote(path)})"


def block(raw: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", raw))])
    return f"{fence}{language}\n{raw.rstrip()}\n{fence}"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells are Markdown already. Columns with nothing in them are left out."""
    cells = [[str(cell) for cell in row] for row in rows]
    used = [index for index in range(len(headers)) if any(row[index] for row in cells)]
    kept = [[row[index] for index in used] for row in cells]
    # Without padding, one changed figure is one changed line in a diff.
    return tabulate(kept, [headers[i] for i in used], "github", disable_numparse=True, stralign=None)


def page(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
