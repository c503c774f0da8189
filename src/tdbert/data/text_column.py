"""Telling which column holds the reviews, where that is plain to see."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from statistics import median
from typing import Any

from tdbert.files.columns import TEXT_NAMES, Needs, NoTableError, fold_name, is_blank
from tdbert.files.findings import Findings, quote_all
from tdbert.files.sources import DELIMITED, EXCEL, PLAIN
from tdbert.files.tables import Table
from tdbert.files.terminal import logger

from .texts import Texts

_SAMPLE = 500
_LIKELY_NAME = re.compile(r"(?:^|[ _.]|review)(?:text|body|content|comments?|feedback|reviews?)$")
_UNLIKELY_NAME = re.compile(
    r"reply|(?:owner|developer|seller|business|company).?respon|translat|^question$|^product$|description|address"
    r"|(?:name|author|user|reviewer|location|city)$"
)
_TITLE = re.compile(r"^(?:\w+\.)?(?:review[ _]?)?(?:title|headline|summary|subject)$")
_WORD = re.compile(r"[\u3040-\u9fff\u0e00-\u0e7f]{1,2}|[^\W\d_]{2,}")
_LEAST_WORDS, _CLEAR_LEAD = 2, 3


def sample_rows(table: Table) -> list[dict[str, Any]]:
    """Give a table's first rows, whatever its columns are named."""
    table = table.parts[0] if table.parts else table

    def read(needs: Needs) -> list[dict[str, Any]]:
        return [row for _, row in islice(table.rows(needs, Findings(table.name)), _SAMPLE)]

    if table.suffix not in (*DELIMITED, *PLAIN, *EXCEL):
        return read({})
    try:
        return read({"text_column": ["\0"]})
    except NoTableError as error:
        # A header is the first row that is about as wide as the others. In a sentence, a space follows the comma.
        rows = [[str(cell) for cell in row if not is_blank(cell)] for row in error.candidates]
        wide = [row for row in rows if len(row) > 1 and not any(cell[0] == " " for cell in row[1:])]
        named = [row for row in rows if any(fold_name(cell) in TEXT_NAMES for cell in row)]
        least = median(map(len, wide)) / 2 if len(wide) > 1 else float("inf")
        headers = [row for row in rows if row in named or (row in wide and len(row) > least)] or list(
            filter(None, rows)
        )
        if not headers:
            raise
    return read(
        {"text_column": [min(headers[0], key=lambda cell: list(map(fold_name, headers[0])).count(fold_name(cell)))]}
    )


def choose_text_column(table: Table, taken: Collection[str | None] = ()) -> list[str]:
    """Name the column of reviews, or list the likely ones. Plain text has none. Those `taken` have other uses."""
    if Texts.is_plain(table.parts[0] if table.parts else table):
        return []
    columns: dict[str, list[Any]] = {}
    for row in sample_rows(table):
        for name, cell in _fields(row, ""):
            columns.setdefault(name, []).append(cell)
    others = set(map(fold_name, taken)) - {"text"}
    columns = {name: cells for name, cells in columns.items() if fold_name(name) not in others}
    titles = [name for name, cells in columns.items() if _TITLE.search(fold_name(name)) and any(cells)]
    if not columns or (chosen := next((name for name in columns if fold_name(name) == "text"), None)):
        return _with_titles(chosen, titles, []) if columns and chosen else []
    # Different texts only, so that a column of long product names does not lead.
    texts = {name: {cell for cell in cells if isinstance(cell, str)} for name, cells in columns.items()}
    sizes = {name: sum(map(_count_words, own)) for name, own in texts.items()}
    named = [name for name in columns if _LIKELY_NAME.search(fold_name(name)) and any(map(_WORD.search, texts[name]))]
    likely = [name for name in columns if name in named or 0 < _LEAST_WORDS * len(texts[name]) <= sizes[name]]
    likely.sort(key=lambda name: -sizes[name])
    fitting = [name for name in likely if not _UNLIKELY_NAME.search(fold_name(name))]
    named = [name for name in fitting if name in named]
    leads = len(fitting) == 1 or (len(fitting) > 1 and sizes[fitting[0]] >= _CLEAR_LEAD * sizes[fitting[1]])
    chosen = fitting[0] if leads and (not named or named[0] == fitting[0]) else None
    if len(named) == 1 and (named[0] == fitting[0] or "review" in fold_name(named[0])):
        chosen = named[0]
    # A heading that reads like a review is probably the first of them.
    is_headless = bool(chosen) and _count_words(chosen or "") > _LEAST_WORDS and (chosen or "")[-1] in ".!"
    if chosen is None or (is_headless and not re.search(r"\b(?:please|your?)\b", chosen, re.IGNORECASE)):
        raise ValueError(
            f"{table.name}: name the column of reviews with --text_column, which can be repeated for several. "
            f"{f'The likely ones are {quote_all(likely)}' if likely else f'The columns are {quote_all(columns)}'}. "
            "If the table has no header, add one."
        )
    return _with_titles(chosen, titles, fitting)


def _with_titles(chosen: str, titles: list[str], likely: list[str]) -> list[str]:
    """A review's title is read with it. A bare "title" may be a product's, so that is only pointed out."""
    read = list(dict.fromkeys([*(name for name in titles if "review" in fold_name(name)), chosen]))
    if others := [name for name in dict.fromkeys([*titles, *likely]) if name not in read]:
        logger.warning(
            f"Reading {quote_all(read)}. To read {quote_all(others, limit=3)} too, give --text_column for each."
        )
    return read


def _count_words(text: str) -> int:
    """An address or an id has none."""
    return len(_WORD.findall(text[:2000])) if " " in text or not text.isascii() else 0


def _fields(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, cell in row.items():
        if isinstance(cell, dict):
            yield from _fields(cell, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", cell
