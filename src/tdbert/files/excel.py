"""Rows of Excel workbooks."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from defusedxml import DefusedXmlException

from tdbert.extras import require_extra

from .columns import HEADER_SEARCH_ROWS, Needs, Row, accept_header, is_blank, missing_columns, unmet_needs
from .findings import LOW_HEADER, REPEATED_HEADER, Findings, quote_all

# What openpyxl lets through from a file that is damaged, locked or something else. XML errors are SyntaxErrors.
_DAMAGE = (BadZipFile, zlib.error, KeyError, SyntaxError, DefusedXmlException)


def read_excel(path: Path, needs: Needs, findings: Findings, sheet: str | None, every_row: bool) -> Iterator[Row]:
    """Give the rows below the header, from `sheet` or else from the one visible sheet with the needed columns."""
    require_extra("excel", "openpyxl")
    import openpyxl

    findings.unit = "row"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # These are about styles, which are not read.
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (*_DAMAGE, ValueError) as error:
        raise _unreadable(findings, error) from None
    with closing(workbook):
        try:
            worksheet, header_row, header = _find_table(workbook.worksheets, needs, findings, sheet)
            top = [cells for _, cells in islice(_cells(worksheet), header_row)]
            columns = accept_header(top, header_row, needs, findings)
            if every_row and header_row > 1:
                findings.note(header_row, LOW_HEADER)
            last = header_row
            for number, cells in islice(_cells(worksheet), header_row, None):
                if (every_row or cells != header) and not all(map(is_blank, cells)):
                    if every_row:  # Only the blank rows above a filled one: formatting can reach to the sheet's end.
                        yield from ((blank, dict.fromkeys(columns)) for blank in range(last + 1, number))
                    if cells == header:
                        findings.note(number, REPEATED_HEADER)
                    last = number
                    yield number, dict.fromkeys(columns) | dict(zip(columns, cells, strict=False))
        except _DAMAGE as error:
            raise _unreadable(findings, error) from None


def _find_table(worksheets: list[Any], needs: Needs, findings: Findings, sheet: str | None) -> tuple[Any, int, Any]:
    if sheet is None:
        chosen = [each for each in worksheets if each.sheet_state == "visible"]
    elif not (chosen := [each for each in worksheets if each.title.casefold() == sheet.casefold()]):
        titles = quote_all(each.title for each in worksheets)
        raise ValueError(f"{findings.name} has no sheet named {sheet!r}. Give --sheet one of: {titles}.")
    tables, candidates = [], []
    for worksheet in chosen:
        worksheet.reset_dimensions()  # Some programs state too small a size, which would cut the sheet short.
        for number, cells in islice(_cells(worksheet), HEADER_SEARCH_ROWS):
            if not unmet_needs(cells, needs):
                tables.append((worksheet, number, cells))
                break
            candidates.append(cells)
    if not tables:
        raise missing_columns(f"{findings.name}:", candidates, needs)
    if len(tables) > 1:
        titles = quote_all(worksheet.title for worksheet, _, _ in tables)
        raise ValueError(f"{findings.name} has several sheets with these columns: {titles}. Choose one with --sheet.")
    return tables[0]


def _cells(worksheet: Any) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.utils.escape import unescape

    for number, cells in enumerate(worksheet.iter_rows(values_only=True), 1):
        # Excel stores a carriage return as "_x000D_", and openpyxl leaves it so.
        yield number, [unescape(cell) if isinstance(cell, str) else cell for cell in cells]


def _unreadable(findings: Findings, error: Exception) -> ValueError:
    cause = str(error.__cause__ or error).partition("\n")[0]
    return ValueError(
        f"{findings.name} cannot be read as an Excel workbook ({cause}). Save it again as .xlsx, with no password."
    )
