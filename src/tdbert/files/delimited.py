"""Rows of CSV and TSV files.

This uses the `csv` module because pandas and `datasets` turn "NA" into a null and "007" into 7, shift the columns when
a row has one comma too many, and do not tell which line a row is on.
"""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict

from tdbert.modeling.spans import MAX_TEXT_LENGTH

from .columns import HEADER_SEARCH_ROWS, Needs, Row, accept_header, find_column, missing_columns, unmet_needs
from .headers import HEADER_ROWS, Header, join_header
from .reading_log import LOW_HEADER, ReadingLog
from .stray_quotes import could_be_rows, joins_rows, shape_of
from .text_files import open_text, read_lines

_DELIMITERS = ",;\t|"
# For a single column, whose commas belong to its texts: Excel leaves them unquoted where its delimiter is ";".
_NO_DELIMITER = "\x1f"
# A cell may hold a text of the greatest length, or its targets as JSON.
_MAX_CELL_LENGTH = 4 * MAX_TEXT_LENGTH
_MAX_HEADER_LENGTH = _MAX_CELL_LENGTH // HEADER_SEARCH_ROWS
_QUOTING_CURE = 'Put the whole cell in double quotes, and write each quote inside it twice ("").'
_LONGER_ROW = (
    "this row has more cells than the header and other rows, and ends in an empty one. If a text in it holds the "
    "delimiter, it has been cut there: put it in double quotes."
)
_STRAY_QUOTE = "a quote here opens a cell that would swallow the rows below. It is read as part of the text."
_SEVERAL_LINES = "quoted cells that run over several lines, each of which is read as one text: {count}."


class _Dialect(TypedDict):
    delimiter: str
    skipinitialspace: bool


def read_delimited(path: Path, needs: Needs, log: ReadingLog, encoding: str | None, every_row: bool) -> Iterator[Row]:
    """Yield the rows below the header. The delimiter is detected from the header."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    with open_text(path, log.name, encoding) as stream:
        lines = read_lines(stream, log.name)
        top = list(islice(lines, HEADER_SEARCH_ROWS))
        # A survey's questions may run over many lines.
        if top and "ResponseId" in top[0]:
            top += islice(lines, 10 * HEADER_SEARCH_ROWS)
        above, header_line, header, dialect = _find_header(top, needs, log)
        columns = accept_header([*csv.reader(above, **dialect), header], header_line, needs, log)
        headers = Header(list(csv.reader(top[len(above) : header_line], **dialect)), columns, needs, log, header_line)
        width, min_cells = len(columns), _min_cells(columns, needs)
        body = chain(top[header_line:], lines)
        if len(header) == 1:
            dialect["delimiter"] = _NO_DELIMITER
        if every_row and above:
            log.note(header_line, LOW_HEADER)
        blank_lines: list[int] = []
        first_line_by_width: dict[int, int] = {}
        row_above: list[str] = []  # The last that was as wide as the header.
        for line, cells in _split(body, header_line + 1, len(header), dialect, log):
            is_blank = not "".join(cells).strip()
            if headers.is_repeated(cells, line):
                columns, min_cells = headers.columns, _min_cells(headers.columns, needs)
                blank_lines.clear()
                continue
            if not every_row and (is_blank or [cells[0].lstrip("\ufeff"), *cells[1:]] == header):
                continue
            # Blank rows count only above a filled one, since spreadsheets leave some at the end. An empty line is a
            # row only in a single column, where it is how they write an empty cell.
            if not cells or (is_blank and len(header) > 1):
                if len(cells) > 1 or len(header) == 1:
                    blank_lines.append(line)
                continue
            for number in blank_lines:
                yield number, dict.fromkeys(columns, "")
            blank_lines.clear()
            # A comma in an unquoted text pushes the row's last cell past the header's, and that cell may be empty.
            is_shifted = len(cells) > len(header) and _is_shifted(cells[:width], row_above)
            if len(cells) < min_cells or is_shifted or "".join(cells[width:]).strip():
                cause = f"the row has {len(cells)} cell{'s' if len(cells) > 1 else ''}, and the header has {width}."
                quoting = f"double quotes around any that holds {dialect['delimiter']!r} or a line break"
                log.bad(line, f"{cause} Give it one for each column, with {quoting}.")
            else:
                first_line_by_width.setdefault(len(cells), line)
                if len(cells) == len(header):
                    row_above = cells
                yield line, dict(zip(columns, cells + [""] * (width - len(cells)), strict=False))
        if len(header) in first_line_by_width and max(first_line_by_width) > len(header):
            log.note(first_line_by_width[max(first_line_by_width)], _LONGER_ROW)
        if blank_lines:
            log.note(blank_lines[0], "this and all later rows are blank, and are taken for the end of the table.")


def _is_shifted(cells: list[str], row_above: list[str]) -> bool:
    """Whether a comma seems to have cut a text: the rest starts with a space, or is in a column of numbers."""
    shapes = zip(map(shape_of, cells), map(shape_of, row_above), strict=False)
    return any(cell.startswith(" ") for cell in cells[1:]) or ("word", "number") in shapes


def _min_cells(columns: list[str], needs: Needs) -> int:
    """Count the cells up to the last required column. People who type a file leave out empty cells after that."""
    return 1 + max(columns.index(find_column(columns, *names) or "") for names in needs.values())


def _find_header(top: list[str], needs: Needs, log: ReadingLog) -> tuple[list[str], int, list[object], _Dialect]:
    """Return the lines above the header, its last line (a heading may be wrapped), its cells and the dialect."""
    candidates = []
    top = [line if len(line) <= _MAX_HEADER_LENGTH else "\n" for line in top]
    for above, line in enumerate(top[:HEADER_SEARCH_ROWS]):
        for delimiter in _DELIMITERS:
            # Spaces after a delimiter belong to the text, unless the whole header is typed that way too.
            later = [cell for cell in next(csv.reader([line], delimiter=delimiter))[1:] if cell]
            is_spaced = bool(later) and all(cell.startswith(" ") for cell in later)
            dialect = _Dialect(delimiter=delimiter, skipinitialspace=is_spaced)
            reader = csv.reader(top[above:], **dialect)
            rows = [(cells, reader.line_num) for cells in islice(reader, HEADER_ROWS)]
            cells, count = join_header([row for row, _ in rows], needs)
            if not unmet_needs(cells, needs):
                _, header_lines = rows[count - 1]
                return top[:above], above + header_lines, cells, dialect
            candidates.append(cells)
    raise missing_columns(f"{log.name}:", candidates, needs)


def _split(
    lines: Iterable[str], line: int, width: int, dialect: _Dialect, log: ReadingLog
) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row, with the line that it starts on."""
    taken: list[str] = []  # The lines that the reader has consumed for the current row.

    def take() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    def is_full_row(text: str) -> bool:
        return text.count(delimiter) == width - 1 or text.isspace()

    delimiter = dialect["delimiter"]
    has_quoted_cells = False  # Correct quoting in an earlier row suggests that a program wrote the file.
    reader = csv.reader(take(), strict=True, **dialect)
    while True:
        line += len(taken)
        taken.clear()
        try:
            cells, fault = next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            cells, fault = [], str(error)
        is_joined = not fault and len(taken) > 1 and joins_rows(taken, cells, dialect, has_quoted_cells)
        if is_joined and width == 1:
            raise ValueError(
                f"{log.where(line, line + len(taken) - 1)}: a quote opens a cell on the first of these lines and "
                "closes it on the last, so they may be one text or many. If they are many, take out one of the two "
                "quotes. If they are one, add a second column to the table."
            )
        # People, and many programs that write TSV, do not quote, so a text may well start with a quote of its own.
        unquoted = fault or is_joined or (delimiter == "\t" and len(taken) > 1)
        if unquoted and "field limit" not in fault and all(map(is_full_row, taken)):
            if len(taken) > 1:
                log.note(line, _STRAY_QUOTE)
            yield from ((number, _split_line(text, dialect)) for number, text in enumerate(taken, line))
        elif is_joined:
            raise ValueError(
                f"{log.where(line, line + len(taken) - 1)}: two stray quotes, on the first and the last of these "
                f"lines, join the rows between them into one cell. {_QUOTING_CURE}"
            )
        elif not fault:
            if len(taken) > 1 and could_be_rows(taken, len(cells), dialect):
                log.note(line, _SEVERAL_LINES)
            has_quoted_cells = has_quoted_cells or "".join(taken).count('"') > "".join(cells).count('"')
            yield line, cells
        elif "field limit" in fault:
            stray = (
                " If it is not meant to be so long, the quote that opens it is never closed." if len(taken) > 1 else ""
            )
            raise ValueError(
                f"{log.where(line)}: a cell is far past the limit of {MAX_TEXT_LENGTH:,} characters for a text. "
                f"Split it into shorter texts.{stray}"
            )
        elif len(taken) > 1:
            # Not a row to skip: there is no telling where the next one starts.
            raise ValueError(
                f"{log.where(line)}: a quote opens a cell here, and by line {line + len(taken) - 1} it has not "
                f"been closed properly ({fault}). {_QUOTING_CURE}"
            )
        else:
            log.bad(line, f"a cell starts with a quote, but does not end with one. {_QUOTING_CURE}")


def _split_line(line: str, dialect: _Dialect) -> list[str]:
    try:
        return next(csv.reader([line], strict=True, **dialect))
    except csv.Error:
        return line.rstrip("\r\n").split(dialect["delimiter"])
