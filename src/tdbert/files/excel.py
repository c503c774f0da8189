"""Rows of Excel workbooks."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl
from defusedxml import DefusedXmlException
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from tdbert.options import OptionError, option

from .columns import HEADER_SEARCH_ROWS, Needs, Row, accept_header, find_column, is_blank, missing_columns, unmet_needs
from .excel_layout import SheetLayout
from .headers import HEADER_ROWS, Header, join_header
from .quoting import quote_all
from .reading_log import LOW_HEADER, ReadingLog

_UNCOMPUTED = "formulas with no stored value"
_RECALCULATE = "Open the workbook in Excel or LibreOffice and save it again, which stores their values."
_MERGED_TEXT = (
    "rows whose text is merged with the one above, and so is one review. Their other cells are left out: {count}."
)
# What openpyxl lets through from a file that is damaged, locked or something else. XML errors are SyntaxErrors.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    KeyError,
    SyntaxError,
    EOFError,
    IndexError,
    TypeError,
    NotImplementedError,
    DefusedXmlException,
)


def read_excel(
    path: Path, needs: Needs, log: ReadingLog, sheet: str | None, every_row: bool, targets: Sequence[str]
) -> Iterator[Row]:
    """Give the rows below the header, from `sheet` or else from the one visible sheet with the needed columns."""
    log.unit = "row"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # These are about styles, which are not read.
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (*_DAMAGE, ValueError) as error:
        raise _unreadable(log, error) from None
    with closing(workbook):
        try:
            worksheet, top, header_rows = _find_table(workbook.worksheets, needs, log, sheet)
            columns, last = accept_header(top, len(top), needs, log), len(top) + len(header_rows) - 1
            headers = Header(header_rows, columns, needs, log, last)
            if every_row and len(top) > 1:
                log.note(len(top), LOW_HEADER)
            yield from _body(worksheet, headers, last + 1, needs, log, every_row, targets)
        except _DAMAGE as error:
            raise _unreadable(log, error) from None


def _body(
    worksheet: Any,
    headers: Header,
    first: int,
    needs: Needs,
    log: ReadingLog,
    every_row: bool,
    targets: Sequence[str],
) -> Iterator[Row]:
    layout, last = SheetLayout(worksheet), first - 1
    _check_formulas(layout, headers.columns, first, needs, log)
    texts = [find_column(headers.columns, *names) for flag, names in needs.items() if flag.startswith("text_column")]
    target = find_column(headers.columns, *targets)
    for number, cells in _cells(worksheet):
        merged = layout.merged_from_above(number, cells)
        if number < first or (all(map(is_blank, cells)) and not (merged and every_row)):
            continue
        if headers.comes_again(cells, number):
            last = number
            continue
        columns = headers.columns
        row = dict.fromkeys(columns) | dict(zip(columns, cells, strict=False))
        above = {columns[at]: value for at, value in merged.items() if at < len(columns)}
        if any(name in above and above[name] == name for name in texts) and number == last + 1 == first:
            last = number  # The lower half of a header.
            continue
        for name in (name for name in texts if name and row[name] in ERROR_CODES):
            log.note(number, "texts that are one of Excel's errors, such as #NAME?, and are read as empty: {count}.")
            row[name] = None
        if every_row:  # Only the blank rows above a filled one: formatting can reach to the sheet's end.
            yield from ((blank, dict.fromkeys(columns)) for blank in range(last + 1, number))
        last = number
        goes_on = any(name in above for name in texts) and all(is_blank(row[name or ""]) for name in texts)
        if every_row and goes_on and is_blank(row.get(target or "")):
            if not all(map(is_blank, cells)):
                log.note(number, _MERGED_TEXT)
        else:
            yield number, row | above


def _check_formulas(layout: SheetLayout, columns: list[str], first: int, needs: Needs, log: ReadingLog) -> None:
    """Refuse formulas without values in a column that is needed, and note those in the others."""
    needed = {
        find_column(columns, name) for names in (*needs.values(), ("label", "target", "targets")) for name in names
    }
    cells = [(row, at) for row, own in layout.uncomputed.items() for at in own if row >= first and at < len(columns)]
    if names := [f"{get_column_letter(at + 1)}{row}" for row, at in cells if columns[at] in needed]:
        listed = ", ".join(names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)
        raise ValueError(f"{log.name}: the cells {listed} hold {_UNCOMPUTED}. {_RECALCULATE}")
    for row, _ in cells:
        log.note(row, f"{_UNCOMPUTED}, in columns that are only carried along: {{count}}. {_RECALCULATE}")


def _find_table(worksheets: list[Any], needs: Needs, log: ReadingLog, sheet: str | None) -> tuple[Any, Any, Any]:
    """Give the sheet, its rows down to the header, and the rows that the header takes."""
    if sheet is None:
        chosen = [each for each in worksheets if each.sheet_state == "visible"]
    elif not (chosen := [each for each in worksheets if each.title.casefold() == sheet.casefold()]):
        titles = quote_all(each.title for each in worksheets)
        raise OptionError("sheet", f"{log.name} has no sheet named {sheet!r}. Give {option('sheet')} one of: {titles}.")
    tables, candidates = [], []
    for worksheet in chosen:
        worksheet.reset_dimensions()  # Some programs state too small a size, which would cut the sheet short.
        top = [cells for _, cells in islice(_cells(worksheet), HEADER_SEARCH_ROWS + HEADER_ROWS)]
        for above in range(min(len(top), HEADER_SEARCH_ROWS)):
            cells, count = join_header(top[above : above + HEADER_ROWS], needs)
            if not unmet_needs(cells, needs):
                tables.append((worksheet, [*top[:above], cells], top[above : above + count]))
                break
            candidates.append(cells)
    if not tables:
        raise missing_columns(f"{log.name}:", candidates, needs)
    if len(tables) > 1:
        titles = quote_all(worksheet.title for worksheet, _, _ in tables)
        raise OptionError(
            "sheet", f"{log.name} has several sheets with these columns: {titles}. Choose one with {option('sheet')}."
        )
    return tables[0]


def _cells(worksheet: Any) -> Iterator[tuple[int, list[Any]]]:
    for number, cells in enumerate(worksheet.iter_rows(values_only=True), 1):
        yield number, [_unescaped(cell) if isinstance(cell, str) and "_x" in cell else cell for cell in cells]


def _unescaped(text: str) -> str:
    """Excel stores a carriage return as "_x000D_", and some emoji as two such halves. openpyxl leaves them so."""
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unreadable(log: ReadingLog, error: Exception) -> ValueError:
    cause = str(error.__cause__ or error).partition("\n")[0]
    return ValueError(
        f"{log.name} cannot be read as an Excel workbook ({cause}). Save it again as .xlsx, with no password."
    )
