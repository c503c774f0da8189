"""Rows of Excel workbooks."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import openpyxl
from defusedxml import DefusedXmlException
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._read_only import ReadOnlyWorksheet

from tdbert.options import OptionError, option

from .columns import HEADER_SEARCH_ROWS, Needs, Row, accept_header, find_column, is_blank, missing_columns, unmet_needs
from .excel_layout import SheetLayout
from .headers import HEADER_ROWS, Header, join_header
from .quoting import first_line, quote_all
from .reading_log import LOW_HEADER, ReadingLog

_UNCOMPUTED = "formulas with no stored value"
_RECALCULATE = "Open the workbook in Excel or LibreOffice and save it again, which stores their values."
_ERROR_CELLS = "texts that are one of Excel's errors, such as #NAME?, and are read as empty: {count}."
_MERGED_TEXT = (
    "rows whose text is merged with the one above, and so is one review. Their other cells are left out: {count}."
)
# What openpyxl lets through from a file that is damaged, locked or something else. XML errors are SyntaxErrors.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    SyntaxError,
    DefusedXmlException,
    LookupError,
    TypeError,
    NotImplementedError,
)


class _FoundTable(NamedTuple):
    sheet: ReadOnlyWorksheet
    top: list[list[object]]  # The rows above the header, and then the header as one row.
    header_rows: list[list[object]]


def read_excel(
    path: Path, needs: Needs, log: ReadingLog, sheet: str | None, every_row: bool, targets: Sequence[str]
) -> Iterator[Row]:
    """Yield the rows below the header, from `sheet` or else from the one visible sheet with the needed columns."""
    log.unit = "row"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # These are about styles, which are not read.
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (*_DAMAGE, ValueError) as error:
        raise _unreadable(log, error) from None
    with closing(workbook):
        try:
            yield from _rows(_find_table(workbook.worksheets, needs, log, sheet), needs, log, every_row, targets)
        except _DAMAGE as error:
            raise _unreadable(log, error) from None


def _rows(table: _FoundTable, needs: Needs, log: ReadingLog, every_row: bool, targets: Sequence[str]) -> Iterator[Row]:
    first = len(table.top) + len(table.header_rows)
    last = first - 1
    header = Header(table.header_rows, accept_header(table.top, len(table.top), needs, log), needs, log, last)
    if every_row and len(table.top) > 1:
        log.note(len(table.top), LOW_HEADER)
    layout = SheetLayout(table.sheet)
    _check_formulas(layout, header.columns, first, needs, log)
    texts = [find_column(header.columns, *needs[need]) or "" for need in needs if need.startswith("text_column")]
    target = find_column(header.columns, *targets) or ""
    for number, cells in _cells(table.sheet):
        merged, is_empty = layout.merged_from_above(number, cells), all(map(is_blank, cells))
        if number < first or (is_empty and not (merged and every_row)):
            continue
        columns = header.columns
        above = {columns[index]: value for index, value in merged.items() if index < len(columns)}
        is_lower_half_of_header = number == first and any(above.get(name) == name for name in texts)
        if header.is_repeated(cells, number) or is_lower_half_of_header:
            last = number
            continue
        row = dict.fromkeys(columns) | dict(zip(columns, cells, strict=False))
        for name in texts:
            if row[name] in ERROR_CODES:
                log.note(number, _ERROR_CELLS)
                row[name] = None
        if every_row:  # Only the blank rows above a filled one: formatting can reach to the sheet's end.
            yield from ((blank, dict.fromkeys(columns)) for blank in range(last + 1, number))
        last = number
        continues_text = any(name in above for name in texts) and all(is_blank(row[name]) for name in texts)
        if not (every_row and continues_text and is_blank(row.get(target))):
            yield number, row | above
        elif not is_empty:
            log.note(number, _MERGED_TEXT)


def _check_formulas(layout: SheetLayout, columns: list[str], first: int, needs: Needs, log: ReadingLog) -> None:
    """Refuse formulas without values in a column that is needed, and note those in the others."""
    needed = {find_column(columns, name) for name in chain(*needs.values(), ("label", "target", "targets"))}
    cells = [(row, column) for row, column in layout.uncomputed if row >= first and column < len(columns)]
    if names := [f"{get_column_letter(column + 1)}{row}" for row, column in cells if columns[column] in needed]:
        more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
        raise ValueError(f"{log.name}: the cells {', '.join(names[:10])}{more} hold {_UNCOMPUTED}. {_RECALCULATE}")
    for row, _ in cells:
        log.note(row, f"{_UNCOMPUTED}, in columns that are only carried along: {{count}}. {_RECALCULATE}")


def _find_table(sheets: list[Any], needs: Needs, log: ReadingLog, title: str | None) -> _FoundTable:
    if title is None:
        chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (chosen := [sheet for sheet in sheets if sheet.title.casefold() == title.casefold()]):
        cure = f"Give {option('sheet')} one of: {quote_all(sheet.title for sheet in sheets)}."
        raise OptionError("sheet", f"{log.name} has no sheet named {title!r}. {cure}")
    tables, candidates = [], []
    for sheet in chosen:
        sheet.reset_dimensions()  # Some programs state too small a size, which would cut the sheet short.
        top = [cells for _, cells in islice(_cells(sheet), HEADER_SEARCH_ROWS + HEADER_ROWS)]
        for above in range(min(len(top), HEADER_SEARCH_ROWS)):
            cells, count = join_header(top[above : above + HEADER_ROWS], needs)
            if not unmet_needs(cells, needs):
                tables.append(_FoundTable(sheet, [*top[:above], cells], top[above : above + count]))
                break
            candidates.append(cells)
    if not tables:
        raise missing_columns(f"{log.name}:", candidates, needs)
    if len(tables) > 1:
        cause = f"{log.name} has several sheets with these columns: {quote_all(table.sheet.title for table in tables)}."
        raise OptionError("sheet", f"{cause} Choose one with {option('sheet')}.")
    return tables[0]


def _cells(sheet: ReadOnlyWorksheet) -> Iterator[tuple[int, list[object]]]:
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_unescaped(cell) if isinstance(cell, str) and "_x" in cell else cell for cell in cells]


def _unescaped(text: str) -> str:
    """Decode the escapes that openpyxl leaves: "_x000D_" for a carriage return, and surrogate pairs for emoji."""
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unreadable(log: ReadingLog, error: Exception) -> ValueError:
    cause = first_line(error.__cause__ or error)
    return ValueError(
        f"{log.name} cannot be read as an Excel workbook ({cause}). Save it again as .xlsx, with no password."
    )
