"""Headers of several rows, as survey tools write them, and headers that are repeated in concatenated files."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from .columns import TEXT_NAMES, Needs, find_column, fold_name, is_blank
from .quoting import quote_all
from .reading_log import REPEATED_HEADER, ReadingLog

HEADER_ROWS = 3
_IMPORT_ID = '{"ImportId"'
_QUALTRICS_IDS = {"StartDate", "EndDate", "RecordedDate", "ResponseId", "IPAddress"}
_ANSWER_KINDS = {"open-ended response", "response"}


class _SurveyColumn(NamedTuple):
    """The names that a column goes by, the usual one first, and the wording of its question."""

    names: list[str]
    wording: str


def join_header(rows: Sequence[Sequence[object]], needs: Needs) -> tuple[list[object], int]:
    """Join the header at the top of `rows` into one row, and return it with the number of rows that it took.

    A survey's column has several names, such as "Q1" and its question. It gets the one in `needs`, or else its first.
    """
    columns, count = _survey_columns(rows)
    wanted = {fold_name(name) for names in needs.values() for name in names}
    header = [next((name for name in names if fold_name(name) in wanted), names[0]) for names, _ in columns]
    return list(header or rows[0]), count


def _survey_columns(rows: Sequence[Sequence[object]]) -> tuple[list[_SurveyColumn], int]:
    """Return the columns, if the rows start with a survey's questions, and how many rows the header takes."""
    top, second, third = (list(map(_text, row)) for row in [*rows, (), ()][:HEADER_ROWS])
    pairs = list(zip_longest(top, second[: len(top)], fillvalue=""))
    # Qualtrics has ids, then the questions' wording, then in CSV its own ids. SurveyMonkey has questions, then choices.
    if any(cell.startswith(_IMPORT_ID) for cell in second):  # One of the first two rows was deleted.
        return [], 2
    has_ids = any(cell.startswith(_IMPORT_ID) for cell in third)
    worded = [(name, words) for name, words in pairs if name in _QUALTRICS_IDS and re.sub("[- ]", "", words).isalpha()]
    is_spelt_out = any(fold_name(name) == fold_name(words).replace(" ", "") for name, words in worded)
    is_qualtrics = has_ids or len(worded) > 1 or is_spelt_out or pairs[:1] == [("V1", "ResponseID")]
    below = [fold_name(lower) for _, lower in pairs]
    is_survey_monkey = "open-ended response" in below and below[0] in ("", *_ANSWER_KINDS)
    if not (is_qualtrics or is_survey_monkey):
        return [], 1
    columns = []
    question = ""
    for upper, lower in pairs:
        question = upper or question
        both = f"{question} - {lower}" if lower and fold_name(lower) not in _ANSWER_KINDS else upper
        if is_qualtrics:
            columns.append(_SurveyColumn([upper, lower], lower))
        else:
            columns.append(_SurveyColumn([upper or both, both, lower], both))
    return columns, 3 if has_ids else 2


class Header:
    """Tracks a table's `columns`. In concatenated files, a repeated header may put them in another order."""

    def __init__(
        self, rows: Sequence[Sequence[object]], columns: list[str], needs: Needs, log: ReadingLog, line: int
    ) -> None:
        if len(rows) > 1:
            log.note(line, "the header ends here, after the further rows that survey tools give it.")
            worded = zip(columns, _survey_columns(rows)[0], strict=False)
            log.wordings = {name: column.wording for name, column in worded}
        self._text_index = columns.index(find_column(columns, *next(iter(needs.values()))) or "")
        self.columns, self._first_columns, self._log = columns, columns, log
        self._first, *self._later = (_trimmed(row) for row in rows)
        self._columns = dict(zip(map(fold_name, self._first), columns, strict=False))
        self._names = set(filter(None, self._columns))

    def is_repeated(self, cells: Sequence[object], line: int) -> bool:
        """Tell whether a row repeats the header, and if so update `columns` to its order.

        In a table of one column no row does, since a text could be the same word as the column's name.
        """
        if len(self._first) < 2 or not any(isinstance(cell, str) and len(cell) < 500 for cell in cells[:3]):
            return False
        if self._later and _trimmed(cells) in self._later:
            return True
        names = [fold_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 500]
        shared = self._names.intersection(names)
        known = len(shared) + len(set(names).intersection(TEXT_NAMES) - shared)
        if not shared or known < 2 or 2 * known <= min(len(self._names), len(list(filter(None, names)))):
            return False
        folded = list(map(fold_name, _trimmed(cells)))
        text = folded[self._text_index] if self._text_index < len(folded) else ""
        if folded == list(map(fold_name, self._first)):
            self.columns = self._first_columns
        elif sorted(folded) == sorted(self._columns) and len(self._columns) == len(self._first):
            self.columns = [self._columns[name] for name in folded]
        elif "" in folded or (" " in text and text not in shared | TEXT_NAMES):
            return False  # A row whose cells happen to be the names of columns.
        else:
            raise ValueError(
                f"{self._log.where(line)}: this is a second header, with other columns ({quote_all(cells)}). Keep "
                "the tables in separate files, and name them all."
            )
        self._log.note(line, REPEATED_HEADER)
        return True


def _text(cell: object) -> str:
    return "" if is_blank(cell) else str(cell).lstrip("\ufeff")


def _trimmed(cells: Sequence[object]) -> list[str]:
    texts = list(map(_text, cells))
    while texts and not texts[-1]:
        texts.pop()
    return texts
