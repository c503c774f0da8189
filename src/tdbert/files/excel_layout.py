"""A sheet's merged cells and formulas without a stored value, which openpyxl's read-only mode does not report."""

import re
from collections import defaultdict
from itertools import chain, pairwise
from typing import IO, Any

from defusedxml.ElementTree import iterparse
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

_MERGE_OR_FORMULA = re.compile(rb"[<:](?:mergeCell |f[ >/])")


class SheetLayout:
    """Rows count from 1, and columns from 0. `uncomputed` has the row and column of each formula without a value."""

    def __init__(self, worksheet: Any) -> None:
        self.uncomputed: list[tuple[int, int]] = []
        self._starts: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # Column and last row, by first row.
        self._open: dict[int, tuple[int, object]] = {}  # Last row and value, by column.
        with worksheet._get_source() as source:  # Search the bytes first, since most sheets need no second parse.
            chunks = pairwise(chain([b""], iter(lambda: source.read(2**20), b"")))
            has_either = any(_MERGE_OR_FORMULA.search(last[-12:] + chunk) for last, chunk in chunks)
        if has_either:
            with worksheet._get_source() as source:
                self._read(source)

    def merged_from_above(self, row: int, cells: list[object]) -> dict[int, object]:
        """Return the value of each cell that is merged with one above it. Call it for every row, in order."""
        values = {column: value for column, (last, value) in self._open.items() if last >= row}
        for column, last in self._starts.get(row, ()):
            self._open[column] = last, cells[column] if column < len(cells) else None
        return values

    def _read(self, source: IO[bytes]) -> None:
        zeros, is_computed, parent = [], False, None
        for event, element in iterparse(source, ("start", "end")):
            tag = element.tag.rpartition("}")[2]
            if event == "start":
                if tag == "sheetData":
                    parent = element
            elif tag == "mergeCell":
                column, first, _, last = range_boundaries(element.get("ref", ""))
                if column and first and last and last > first:
                    self._starts[first].append((column - 1, last))
            elif tag == "c" and element.find("{*}f") is not None and element.get("r"):
                row, column = coordinate_to_tuple(element.get("r", ""))
                value = element.findtext("{*}v")
                if value == "0":
                    zeros.append((row, column - 1))
                elif value or (value is not None and element.get("t") == "str"):
                    is_computed = True
                else:
                    self.uncomputed.append((row, column - 1))
            elif tag == "row" and parent is not None:
                parent.clear()
        if not is_computed:  # Some libraries store 0 for every formula.
            self.uncomputed += zeros
