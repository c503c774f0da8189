"""Keeping a spreadsheet from running a CSV cell as a formula."""

import re

# A text that looks guarded already is guarded again, so that `unguard` can tell the two apart.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@－＝＋＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before a cell that could be taken for a formula. A negative number stays a number."""
    return f"'{text}" if _needs_guard(text) else text


def unguard(cell: str) -> str:
    """Give the text that `guard` made this cell from."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)
