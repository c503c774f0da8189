"""Writing CSV files that are safe from formula injection when they are opened in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from .value_types import for_text

# A text that looks guarded already is guarded again, so that `unguard` can tell the two apart.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@－＝＋＠])")
# In much of Europe, Excel splits a line at semicolons and so misses the quotes: a cell can then start within a text.
# A dash there is nearly always a list's bullet, so it is guarded only before a function call or a "|" (a DDE command).
_INNER_FORMULA = r"""(?='*[ \t"]*(?:[=＝]|[-+@－＋＠][^;\r\n]*(?:\w\(|\|)))"""
_UNGUARDED = re.compile(rf"(?<=[;\r\n]){_INNER_FORMULA}")
_GUARDED = re.compile(rf"(?<=[;\r\n])'{_INNER_FORMULA}")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


def write_csv(path: Path, rows: Iterable[Iterable[object]], line_end: str = "\r\n") -> None:
    """Write rows, the header among them. Without the byte-order mark, Excel reads UTF-8 as the local code page."""
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, lineterminator=line_end)
        writer.writerows([guard(for_text(cell) or "") for cell in row] for row in rows)


def guard(text: str) -> str:
    """Put an apostrophe before what could be taken for a formula. A negative number stays a number."""
    text = _UNGUARDED.sub("'", text)
    return f"'{text}" if _needs_guard(text) else text


def unguard(cell: str) -> str:
    """Return the text that `guard` made this cell from."""
    return _GUARDED.sub("", cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell)


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)
