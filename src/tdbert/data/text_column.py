"""Detecting which column holds the reviews. If it is ambiguous, the user is asked to name it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from statistics import median

from tdbert.files.columns import TEXT_NAMES, Cells, Needs, NoTableError, fold_name, is_blank
from tdbert.files.quoting import quote_all
from tdbert.files.reading_log import ReadingLog
from tdbert.files.sources import DELIMITED, EXCEL, PLAIN
from tdbert.files.tables import Table
from tdbert.options import OptionError, option

from .texts import Texts

_SAMPLE = 500
_LIKELY_NAME = re.compile(r"(?:^|[ _.]|review)(?:text|body|content|comments?|feedback|reviews?)$|^review.?description$")
_BUSINESS = "owner|developer|seller|business|company|manage(?:r|ment)|host|merchant|vendor|agent|admin|official|our"
_UNLIKELY_NAME = re.compile(
    rf"repl(?:y|ie)|(?<![a-z])(?:{_BUSINESS})(?:'?s)?.?(?:respon|comment|answer|note|text|feedback)"
    rf"|(?:respon|comment|answer)\w*.(?:from|by).(?:the.)?(?:{_BUSINESS})"
    r"|translat|^question$|^product$|(?:product|item|job|app|listing).?description|address|(?:name|author|user|reviewer|location|city)$"
)
# In a survey these hold the answers, and beside reviews the replies.
_ANSWER_NAME = re.compile(r"respon|answer|antwo|réponse|reponse|respuesta|resposta|risposta|reactie")
_REPLY = re.compile(
    r"thanks? (?:you )?(?:\w+ ){0,2}for (?:your|taking|sharing|choosing|staying|leaving)"
    r"|thank you for the (?:\w+ )?(?:review|feedback)"
    r"|we(?: are|['’]re) (?:\w+ )?(?:sorry|glad|delighted|thrilled)|sorry to (?:hear|read|learn)|we apologi|regards",
    re.IGNORECASE,
)
_TITLE = re.compile(r"^(?:\w+\.)?(?:review[ _]?)?(?:title|headline|summary|subject)$")
_DATE_NAME = re.compile(r"date|time|when|posted")
_WORD = re.compile(r"[\u3040-\u9fff\u0e00-\u0e7f]{1,2}|[^\W\d_]{2,}")
_LEAST_WORDS, _SENTENCE_WORDS, _CLEAR_LEAD = 2, 6, 3


def sample_rows(table: Table) -> list[Cells]:
    """Return a table's first rows, whatever its columns are named."""
    table = table.parts[0] if table.parts else table

    def read(needs: Needs) -> list[Cells]:
        return [row for _, row in islice(table.rows(needs, ReadingLog(table.name)), _SAMPLE)]

    if table.suffix not in (*DELIMITED, *PLAIN, *EXCEL):
        return read({})
    try:
        # No column has this name, so the read fails with an error that lists the rows that could be the header.
        return read({"text_column": ["\0"]})
    except NoTableError as error:
        # A header is the first row that is about as wide as the others. In a sentence, a space follows the comma.
        rows = [[str(cell) for cell in row if not is_blank(cell)] for row in error.candidates]
        wide = [row for row in rows if len(row) > 1 and not any(cell[0] == " " for cell in row[1:])]
        named = [row for row in rows if any(fold_name(cell) in TEXT_NAMES for cell in row)]
        least = median(map(len, wide)) / 2 if len(wide) > 1 else float("inf")
        headers = [row for row in rows if row in named or (row in wide and len(row) > least)]
        header = next(filter(None, headers or rows), None)
        if not header:
            raise
    # Any of its names finds that header again, but a repeated one would be refused.
    counts = Counter(map(fold_name, header))
    return read({"text_column": [min(header, key=lambda cell: counts[fold_name(cell)])]})


def choose_text_column(table: Table, taken: Collection[str | None] = ()) -> list[str]:
    """Return the column of reviews, after any column of their titles, or [] for a plain text file.

    Columns in `taken` have other uses, and are skipped. If the choice is unclear, the error lists the likely ones.
    """
    if not (texts := _sample_texts(table, taken)):
        return []
    if chosen := next((name for name in texts if fold_name(name) == "text"), None):
        return _with_titles(chosen, texts)
    sizes = _word_counts_of_likely_columns(texts)
    fitting = [name for name in sizes if _could_be_reviews(name, texts[name])]
    named = [name for name in fitting if _LIKELY_NAME.search(fold_name(name))]
    # A rival has over half as many distinct texts as the leading column, so it could hold the reviews too.
    rivals = [name for name in fitting[1:] if 2 * len(texts[name]) > len(texts[fitting[0]])]
    rivals = [name for name in rivals if name not in _titles(texts) and not _DATE_NAME.search(fold_name(name))]
    is_unrivalled = not rivals or fold_name(fitting[0]) in TEXT_NAMES
    if len(named) == 1 and ((named[0] == fitting[0] and is_unrivalled) or "review" in fold_name(named[0])):
        chosen = named[0]
    elif len(fitting) == 1:
        chosen = fitting[0]
    elif fitting and sizes[fitting[0]] >= _CLEAR_LEAD * sizes[fitting[1]]:
        # Replies run longer than reviews, so length alone does not choose between two columns of comments.
        is_named_best = not named or (named[0] == fitting[0] and fold_name(named[0]) in TEXT_NAMES)
        if is_named_best and is_unrivalled and not _ANSWER_NAME.search(fold_name(fitting[0])):
            chosen = fitting[0]
    # A heading that reads like a review is probably the first of them.
    is_headless = chosen is not None and _count_words(chosen) > _LEAST_WORDS and chosen.endswith((".", "!"))
    if chosen is None or (is_headless and not re.search(r"\b(?:please|your?)\b", chosen, re.IGNORECASE)):
        cure = f"name the column of reviews with {option('text_column')}, which can be repeated for several."
        listed = f"The likely ones are {quote_all(sizes)}" if sizes else f"The columns are {quote_all(texts)}"
        raise OptionError("text_column", f"{table.name}: {cure} {listed}. If the table has no header, add one.")
    return _with_titles(chosen, texts)


def other_text_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    """Name the columns that hold sentences or titles, besides those `taken`."""
    texts = _sample_texts(table, taken)
    texts = {name: cells for name, cells in texts.items() if fold_name(name) not in map(fold_name, taken)}
    sizes = _word_counts_of_likely_columns(texts)
    prose = [name for name, size in sizes.items() if size >= _SENTENCE_WORDS * len(texts[name])]
    return list(dict.fromkeys([*_titles(texts), *prose]))


def _sample_texts(table: Table, taken: Collection[str | None]) -> dict[str, set[str]]:
    """Return each column's different texts in the first rows, so that a column of long product names does not lead."""
    if Texts.is_plain(table.parts[0] if table.parts else table):
        return {}
    texts: dict[str, set[str]] = {}
    for row in sample_rows(table):
        for name, cell in _fields(row, ""):
            distinct = texts.setdefault(name, set())
            if isinstance(cell, str) and cell:
                distinct.add(cell)
    others = set(map(fold_name, taken)) - {"text"}
    return {name: cells for name, cells in texts.items() if fold_name(name) not in others}


def _word_counts_of_likely_columns(texts: dict[str, set[str]]) -> dict[str, int]:
    """Count the words of each column that has a likely name or several words to a cell, the most first."""
    sizes = Counter[str]()
    for name, cells in texts.items():
        size = sum(map(_count_words, cells))
        is_named = _LIKELY_NAME.search(fold_name(name)) and any(map(_WORD.search, cells))
        if is_named or 0 < _LEAST_WORDS * len(cells) <= size:
            sizes[name] = size
    return dict(sizes.most_common())


def _could_be_reviews(name: str, cells: set[str]) -> bool:
    replies = sum(bool(_REPLY.search(cell[:2000])) for cell in cells)
    return not _UNLIKELY_NAME.search(fold_name(name)) and 2 * replies <= len(cells)


def _titles(texts: dict[str, set[str]]) -> list[str]:
    return [name for name, cells in texts.items() if cells and _TITLE.search(fold_name(name))]


def _with_titles(chosen: str, texts: dict[str, set[str]]) -> list[str]:
    """A review's title is read with it. A bare "title" may be a product's."""
    return list(dict.fromkeys([*(name for name in _titles(texts) if "review" in fold_name(name)), chosen]))


def _count_words(text: str) -> int:
    """Count a text's words. ASCII without a space, such as a URL or an id, counts as none."""
    return len(_WORD.findall(text[:2000])) if " " in text or not text.isascii() else 0


def _fields(row: Cells, prefix: str) -> Iterator[tuple[str, object]]:
    for name, cell in row.items():
        if isinstance(cell, dict):
            yield from _fields(cell, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", cell
