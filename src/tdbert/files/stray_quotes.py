"""Telling a text of several lines from rows that two stray quotes have joined. Both are valid CSV."""

import re
from collections.abc import Mapping, Sequence

# A size such as 15.6", whose inch mark can close a cell that a stray quote opened.
_INCHES = re.compile(r'(?<![\w/.,:$£€-])(?:1[1-9]|[2-9]\d)(?:\.\d+)?"')
_MAX_LINES_IN_SINGLE_COLUMN = 30


def could_be_rows(lines: Sequence[str], width: int, dialect: Mapping[str, object]) -> bool:
    """Whether the first and the last of a row's lines each have cells enough to be a row."""
    return all(len(_split(line, dialect)) >= width for line in (lines[0], lines[-1]))


def joins_rows(
    lines: Sequence[str], cells: Sequence[str], dialect: Mapping[str, object], has_quoted_cells: bool
) -> bool:
    """Whether a row that runs over several lines is more likely many rows.

    Args:
        lines: The row as the file has it.
        cells: The row as CSV's rules read it.
        dialect: The options of `csv.reader`.
        has_quoted_cells: Whether other cells were quoted correctly, so that a program probably wrote the file.
    """
    filled = [line for line in lines if not line.isspace()]
    ends_in_inches = bool(_INCHES.search(lines[-1]))
    if len(cells) == 1:
        return not has_quoted_cells and (ends_in_inches or len(lines) == len(filled) > _MAX_LINES_IN_SINGLE_COLUMN)
    # The other cells of a row look like those of its neighbours: a date where they have a date, a word for a word.
    position = next((index for index, cell in enumerate(cells) if "\n" in cell or "\r" in cell), 0)
    following = len(cells) - position - 1

    def other_shapes(row: Sequence[str]) -> list[str]:
        return [shape_of(cell) for cell in (*row[:position], *row[len(row) - following :])]

    def is_row(line: str) -> bool:
        if len(row := _split(line, dialect)) < len(cells) or not row[position].strip(' "'):
            return False
        pairs = [pair for pair in zip(other_shapes(row), other_shapes(cells), strict=True) if any(pair)]
        return 2 * sum(shape == expected for shape, expected in pairs) >= max(len(pairs), 1)

    are_rows = list(map(is_row, filled))
    if not (are_rows[0] and are_rows[-1] and 2 * sum(are_rows) > len(are_rows)):
        return False
    if ends_in_inches or len(cells) > 2 or (len(filled) > 2 and all(are_rows)):
        return True
    # With only two columns, a line or two such as "good,cheap" or "4,5 stars" are weak evidence.
    has_one_delimiter = all(len(_split(line, dialect)) == 2 for line in filled)
    return len(filled) > 4 or (has_one_delimiter and not has_quoted_cells and other_shapes(cells) != ["word"])


def _split(line: str, dialect: Mapping[str, object]) -> list[str]:
    """Split a line into likely cells, ignoring quotes. A comma before a space, or in "1,000", is not a delimiter."""
    delimiter = re.escape(str(dialect["delimiter"]))
    between_cells = delimiter if dialect["skipinitialspace"] else rf"{delimiter}(?! |000\b)"
    return re.split(between_cells, line.rstrip("\r\n"))


def shape_of(cell: str) -> str:
    """Tell whether a cell holds a "number", a "code" or a "word", or give "" if it is empty."""
    cell = cell.strip(' "')
    if not cell:
        return ""
    if not any(map(str.isdigit, cell)):
        return "word"
    return "code" if any(map(str.isalpha, cell)) else "number"
