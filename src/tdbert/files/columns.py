"""Finding columns by name, and the header among a sheet's first rows."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, takewhile
from typing import Any

from tdbert.options import option

from .quoting import quote_all
from .reading_log import ReadingLog

# A row's cells by column name. A cell is text, a number, a date or, in JSON and Parquet, a list or an object.
Cells = dict[str, object]
Row = tuple[int, Cells]  # With its line number.

# The required columns, as {option: accepted column names}, such as {"target_column": ["target", "aspect"]}. A header
# must have one of each option's names. A repeated option gets a number: "text_column", "text_column 1".
Needs = Mapping[str, Sequence[str]]

# What a column of reviews is often named.
TEXT_NAMES = {"text", "review", "reviews", "review text", "review_text"}
TEXT_NAMES |= {"comment", "comments", "feedback", "body", "content"}

# How far down a header is looked for, below titles and notes.
HEADER_SEARCH_ROWS = 50


class NoTableError(ValueError):
    """A file is not a table with the required columns.

    Attributes:
        cause: The message without its suggested fix, so that a caller can suggest a better one.
        candidates: The rows that were tried as the header.
    """

    def __init__(self, cause: str, cure: str = "", candidates: Sequence[Sequence[object]] = ()) -> None:
        super().__init__(f"{cause} {cure}".strip())
        self.cause, self.candidates = cause, candidates


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """Return the column with the first of `names` that is there, in any letter case and with any spaces around it."""
    return _find_column(tuple(columns), names)


@lru_cache(maxsize=256)  # Nearly every row has the keys of the one before.
def _find_column(columns: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    for name in names:
        matches = [column for column in columns if fold_name(column) == fold_name(name)]
        if len(matches) > 1:
            raise ValueError(f"{len(matches)} columns are named {name!r} ({quote_all(matches)}). Rename all but one.")
        if matches:
            return matches[0]
    return None


def text_needs(names: Sequence[str]) -> dict[str, list[str]]:
    """Return the `Needs` that require each of these text columns."""
    return {f"text_column {number}" if number else "text_column": [name] for number, name in enumerate(names)}


def unmet_needs(columns: Iterable[object], needs: Needs) -> list[str]:
    """Return the options whose column is not among `columns`."""
    present = set(map(fold_name, columns))
    return [need for need, names in needs.items() if present.isdisjoint(map(fold_name, names))]


def check_columns(name: str, columns: Sequence[object], needs: Needs) -> None:
    """Refuse a table that lacks a needed column."""
    if unmet_needs(columns, needs):
        raise missing_columns(f"{name}:", [columns], needs)


def missing_columns(opening: str, candidates: Iterable[Sequence[object]], needs: Needs) -> NoTableError:
    """Make the error that names the missing columns, from the candidate row that looks most like a header."""
    named = [[cell for cell in cells if not is_blank(cell)] for cells in candidates]
    columns = max(named, key=lambda cells: (-len(unmet_needs(cells, needs)), min(len(cells), len(needs))), default=[])
    if not columns:
        return NoTableError(f"{opening} there is nothing in it.", "It needs a header, and rows below it.")
    unmet = unmet_needs(columns, needs)
    names = " or ".join(repr(needs[need][0]) for need in unmet)
    listed = " and ".join(dict.fromkeys(option(need.partition(" ")[0]) for need in unmet))
    return NoTableError(
        f"{opening} no column is named {names}. Found: {quote_all(columns)}.",
        f"Say which to use with {listed}, or add a header row if there is none.",
        named,
    )


def accept_header(rows: Sequence[Sequence[object]], line: int, needs: Needs, log: ReadingLog) -> list[str]:
    """Return the column names in the last of `rows`. Raise if it looks like a data row of a table that starts above."""
    *above, header = rows
    adjoining = list(takewhile(lambda cells: not all(map(is_blank, cells)), reversed(above)))[::-1]
    # A title is narrower than its table, and a space follows its commas.
    width = max(2, sum(not is_blank(cell) for cell in header))
    as_wide = [cells for cells in adjoining if sum(bool(str(cell or "")[:1].strip()) for cell in cells) >= width]
    try:
        if len(needs) == 1 and as_wide:  # Where one column is needed, any cell can happen to hold its name.
            opening = "this looks like a row of the table above it. If it is the header, put an empty row before it."
            raise missing_columns(f"{opening} If not,", as_wide, needs)
        return name_columns(header, needs)
    except ValueError as error:
        raise ValueError(f"{log.where(line)}: {error}") from None


def name_columns(header: Sequence[object], needs: Needs) -> list[str]:
    """Return a unique name for each column. Blank cells at the end of the header are dropped."""
    cells = ["" if cell is None else str(cell) for cell in header]
    for names in needs.values():
        find_column(cells, *names)  # Refuses a needed column that is there twice.
    while not cells[-1].strip():
        cells.pop()
    columns: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        # A repeat differs by a trailing space, so that `find_column` still sees both and will not pick one.
        name = cell if cell.strip() else f"column {number}"
        columns[name + " " * number if name in columns else name] = None
    return list(columns)


def is_blank(value: object) -> bool:
    """Whether a cell is empty. "NA" and "None" are not: only a true null or NaN is."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value != value


def fold_name(name: object) -> str:
    """Normalise a column name for comparison: fold its case and collapse its white space."""
    return "" if name is None else " ".join(unicodedata.normalize("NFC", str(name)).lstrip("\ufeff").split()).casefold()


def with_fields(row: Cells, needs: Needs) -> dict[str, Any]:
    """Add each required nested field, such as "attributes.body", to the row as a column of that name."""
    for name in chain(*needs.values()):
        if "." not in name or find_column(row, name):
            continue
        value: object = row
        for key in name.split("."):
            if not isinstance(value, dict) or (column := find_column(value, key)) is None:
                break
            value = value[column]
        else:
            row = row | {name: value}
    return row
