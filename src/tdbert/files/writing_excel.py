"""Writing Excel workbooks, in which a text is never a formula, a link or a number."""

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from tdbert.options import OptionError, option

from .terminal import display_width
from .value_types import for_text

# Excel's own limits. Its numbers have 15 digits.
MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH, _MAX_NUMBER = 1_048_576, 16_384, 32_767, 10**15
# Column widths are in characters, and are chosen from the first rows.
_MEASURED_ROWS, _NARROWEST, _WIDEST = 200, 9, 60
# LibreOffice may not grow a row to its wrapped text, so we state heights. Each stays in memory, hence the limit.
_FITTED_ROWS, _LINE_HEIGHT, _TALLEST = 20_000, 15, 405


class Sheets:
    """A workbook that is being written, a sheet at a time and a row at a time, in constant memory."""

    def __init__(self, book: Workbook) -> None:
        self.book = book
        self._header = book.add_format({"bold": True, "bg_color": "#DFEAF8", "bottom": 1, "valign": "top"})
        self._dates = {
            datetime.datetime: self._style(num_format="yyyy-mm-dd hh:mm:ss"),
            datetime.date: self._style(num_format="yyyy-mm-dd"),
        }

    def add(
        self,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        numbers: Mapping[int, str] | None = None,
        title_line: str = "",
    ) -> Worksheet:
        """Write a table with a frozen header, filters and widths that suit it. `numbers` has formats, by column."""
        sheet, rows = self.book.add_worksheet(title), iter(rows)
        top, first = list(islice(rows, _MEASURED_ROWS)), 1 if title_line else 0
        if title_line:
            sheet.set_row(0, 48)
            sheet.merge_range(0, 0, 0, len(header) - 1, "")
            sheet.write_string(0, 0, title_line, self._style(text_wrap=True, italic=True))
        wrapped = []
        for column, name in enumerate(header):
            lengths = sorted(8 if isinstance(row[column], float) else len(str(row[column] or "")) for row in top) or [0]
            width = max(_NARROWEST, min(len(name), _WIDEST // 2) + 4, lengths[len(lengths) * 19 // 20] + 2)
            style = self._style(text_wrap=width > _WIDEST, num_format=(numbers or {}).get(column, "General"))
            sheet.set_column(column, column, min(width, _WIDEST), style)
            sheet.write_string(first, column, for_text(name), self._header)
            if width > _WIDEST:
                wrapped.append(column)
        number = first
        for number, row in enumerate(chain(top, rows), first + 1):
            lines = max((_lines(row[column]) for column in wrapped), default=1) if number <= _FITTED_ROWS else 1
            if lines > 1:
                sheet.set_row(number, min(lines * _LINE_HEIGHT, _TALLEST))
            for column, value in enumerate(row):
                if value is None or value != value or value == "":  # Only NaN differs from itself.
                    continue
                if self._write(sheet, number, column, value) != 0:
                    raise OptionError(
                        "output",
                        f"Row {number + 1:,} is past what a sheet holds: {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
                        f"and {MAX_CELL_LENGTH:,} characters in a cell. Choose another format for {option('output')}.",
                    )
        sheet.freeze_panes(first + 1, 0)
        sheet.autofilter(first, 0, number, len(header) - 1)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def add_choices(self, sheet: Worksheet, column: int, rows: int, choices: Sequence[str]) -> None:
        """Add a drop-down list to a column, below the title line and the header.

        The choices go on a hidden sheet, because Excel limits an inline list's length and splits it at commas.
        """
        hidden = self.book.add_worksheet(f"choices{column}")
        for row, choice in enumerate(choices):
            hidden.write_string(row, 0, choice)
        hidden.hide()
        source = f"={hidden.name}!$A$1:$A${len(choices)}"
        sheet.data_validation(2, column, rows, column, {"validate": "list", "source": source})

    def _style(self, **options: str | bool) -> Format:
        return self.book.add_format({"valign": "top", **options})

    def _write(self, sheet: Worksheet, row: int, column: int, value: object) -> int:
        """Write a cell, and return XlsxWriter's status, which is 0 unless the cell does not fit."""
        if isinstance(value, bool):
            return sheet.write_boolean(row, column, value)
        if isinstance(value, int | float) and math.isfinite(value) and abs(value) < _MAX_NUMBER:
            return sheet.write_number(row, column, value)
        is_plain_date = type(value) in self._dates and not getattr(value, "tzinfo", None)
        if is_plain_date and isinstance(value, datetime.date) and value.year >= 1900:
            return sheet.write_datetime(row, column, value, self._dates[type(value)])
        text = for_text(value) or ""
        # The library would take "<r>...</r>" for its own rich text.
        if text.startswith("<r>") and text.endswith("</r>"):
            return sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        return sheet.write_string(row, column, text)


def _lines(value: object) -> int:
    """Estimate the lines of a wrapped cell."""
    return sum(math.ceil(display_width(line) / _WIDEST) or 1 for line in str(value).split("\n"))


@contextmanager
def new_workbook(path: Path) -> Iterator[Sheets]:
    # XlsxWriter buffers rows in temporary files. In the draft folder, any that a killed run leaves get cleaned up.
    options = {"constant_memory": True, "use_zip64": True, "tmpdir": str(path.parent)}
    with path.open("wb") as stream, Workbook(stream, options) as book:
        yield Sheets(book)
