"""One pass over the predictions, keeping a few numbers for each, and of the texts only the clauses that topics need."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from tdbert.data.placeholders import is_missing
from tdbert.files.columns import is_blank
from tdbert.modeling.clauses import clause_at, clauses_of
from tdbert.modeling.decoding import whole_contractions
from tdbert.modeling.schema import Prediction, Span, is_unnamed, span_of
from tdbert.runtime.languages import language_of

from .group_names import merge_groups
from .repeats import LONG_TEXT, join_rows
from .reviews import Review
from .wording import NEGATION, negation_before

_ABSENT = "not in the text"
_ROW = ["id", "group", "date", "rating", "language", "text", "is_long", "answers", "has_target", "left_out"]
_MENTION = ["row", "start", "end", "spelling", "label", "doubtful"]
_ITEM = [*_MENTION, "mention", "words_start", "words_end", "wording", "clause"]
NONE = -1
_EXACT_DIGITS = 15


class LeftOut(IntEnum):
    """Why a row is not counted."""

    NO = 0
    TOTAL = 1
    NO_TEXT = 2
    LANGUAGE = 3
    REPEAT = 4


@dataclass
class Mentions:
    """What a file of predictions holds. The tables have numbers, and the dicts give the number of each value.

    Attributes:
        rows: The review, group, date, rating and language of each row, why it is `left_out`, and the first row
            that has its `text`.
        table: The row, span, spelling, label and doubt of each scored prediction of a named target.
        items: The same for each opinion, and each target that has none, with its score, words and clause.
        repaired: Rows with garbled characters.
        masked: Rows with contact details.
        id_column: The column that tells which rows are one review, if it joined any.
        absent: Targets that were asked for, and are not in their text.
        unscored: How many other predictions have no label, by reason.
    """

    rows: pd.DataFrame = field(init=False)
    table: pd.DataFrame = field(init=False)
    items: pd.DataFrame = field(init=False)
    spellings: dict[str, int] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    groups: dict[str, int] = field(default_factory=dict)
    dates: dict[str, int] = field(default_factory=dict)
    ratings: dict[str, int] = field(default_factory=dict)
    wordings: dict[str, int] = field(default_factory=dict)
    clauses: dict[str, int] = field(default_factory=dict)
    languages: dict[str, int] = field(default_factory=dict)
    repaired: int = 0
    masked: int = 0
    id_column: str | None = None
    absent: int = 0
    unscored: Counter[str] = field(default_factory=Counter)
    # Rows that name no target are among `items` only where topics are wanted.
    unnamed_rows: list[int] = field(default_factory=list)


def read_mentions(
    reviews: Iterator[Review], with_items: bool, id_column: str | None, languages: Collection[str] | None
) -> Mentions:
    """Read the rows, whose cells are those of `id_column`, `group_by`, `date_column` and `rating_column`.

    Texts that are clearly in none of `languages` are left out.
    """
    found = Mentions(id_column=id_column)
    rows, table, items, scores = array("q"), array("i"), array("i"), array("d")
    ids: dict[str, int] = {}
    texts: dict[int, int] = {}
    for row, review in enumerate(reviews):
        text, cells, review_id = review.text, review.cells, review.cells["id_column"]
        if not id_column and review.likely_id:
            found.id_column, review_id = review.likely_id
        language = language_of(text) or ""
        left_out = LeftOut.TOTAL if review.is_total else LeftOut.NO if text else LeftOut.NO_TEXT
        if not left_out and language and languages and language not in languages:
            left_out = LeftOut.LANGUAGE
        present = [each for each in review.predictions if each.get("reason") != _ABSENT]
        review_id = plain(review_id)
        has_id = not is_missing(review_id) and bool(id_column or not _is_no_id(review_id))
        rows.append(_number(ids, review_id) if has_id else NONE)
        for numbers, flag in (
            (found.groups, "group_by"),
            (found.dates, "date_column"),
            (found.ratings, "rating_column"),
        ):
            rows.append(_number(numbers, plain(cells[flag])))
        rows.extend((_number(found.languages, language), texts.setdefault(hash(text), row), len(text) >= LONG_TEXT))
        rows.extend((hash(tuple((*span_of(each), each["label"]) for each in present)), bool(present), left_out))
        if left_out:
            continue
        found.repaired += review.is_repaired
        found.masked += review.is_masked
        found.absent += len(review.predictions) - len(present)
        clauses = (clauses_of(text) or [(0, len(text))]) if with_items and present else []
        for each in _scored(found, present):
            place, mention = (row, NONE, NONE, NONE), NONE
            if is_unnamed(each):
                found.unnamed_rows.append(row)
            else:
                place = row, *span_of(each), _number(found.spellings, plain(each["target"]))
                mention = len(table) // len(_MENTION)
                table.extend((*place, *_judgement(found, each)))
            opinions: Any = each.get("opinions") or [None]
            for opinion in opinions if with_items else ():
                said = _said(found, text, clauses, opinion, span_of(each))
                items.extend((*place, *_judgement(found, opinion or each), mention, *said))
                scores.append(np.nan if (score := (opinion or each)["score"]) is None else score)
    found.rows, found.table, found.items = (
        pd.DataFrame(np.asarray(values).reshape(-1, len(names)), columns=names)
        for values, names in ((rows, _ROW), (table, _MENTION), (items, _ITEM))
    )
    found.items["score"] = np.asarray(scores)
    return found


def join_groups(found: Mentions, column: str, keep_contacts: bool) -> list[str]:
    """Make one group of the values that mean the same, and give notes on that."""
    groups, notes = merge_groups(name_counts(found.rows.group, found.groups), column, keep_contacts)
    names = [groups[value] for value in found.groups]
    found.groups = {name: number for number, name in enumerate(dict.fromkeys(names))}
    found.rows["group"] = np.array([found.groups[name] for name in names])[found.rows.group]
    return notes


def join_reviews(found: Mentions, is_id_given: bool) -> None:
    """Give each row its `review`, and leave out the rows that add nothing to theirs."""
    rows = found.rows
    rows["review"], has_joined = join_rows(rows, found.id_column, is_id_given)
    found.id_column = found.id_column if has_joined else None
    is_repeat = rows.duplicated(["review", "text", "answers"]) & (rows.left_out == LeftOut.NO)
    rows.loc[is_repeat, "left_out"] = LeftOut.REPEAT
    is_repeat = is_repeat.to_numpy()
    # `items.mention` holds labels of `table`'s rows, which stay as they are.
    found.table, found.items = (marks[~is_repeat[marks.row]] for marks in (found.table, found.items))
    found.unnamed_rows = [row for row in found.unnamed_rows if not is_repeat[row]]


def name_counts(column: pd.Series, numbers: dict[str, int]) -> dict[str, int]:
    """Count the rows that have each value."""
    counts = column.value_counts().to_dict()
    return {value: counts[number] for value, number in numbers.items() if number in counts}


def _is_no_id(cell: str) -> bool:
    """Fillers such as "unknown" or 0, and long ids that Excel has rounded, are shared by unrelated rows."""
    is_rounded = "E+" in cell or (cell.isdigit() and len(cell) > _EXACT_DIGITS and cell.endswith("00"))
    return is_rounded or not any(digit in cell for digit in "123456789")


def _scored(found: Mentions, predictions: list[Prediction]) -> Iterator[Prediction]:
    """Give those that have a label, and count the others."""
    for each in predictions:
        if each["label"] is None:
            found.unscored[plain(each.get("reason")) or "no reason given"] += 1
        elif each["target"] is not None and is_blank(each["target"]):
            found.unscored["it lies within markup"] += 1
        else:
            yield each


def _judgement(found: Mentions, item: Any) -> tuple[int, bool]:
    return _number(found.labels, plain(item["label"])), bool(item.get("doubtful"))


def _said(found: Mentions, text: str, clauses: list[Span], opinion: Any, target: Span) -> tuple[int, int, int, int]:
    """Give an opinion's span with any negation before it, and the numbers of those words and of its clause."""
    start, end = span_of(opinion) if opinion else target
    first, last = clauses[clause_at(clauses, start)], clauses[clause_at(clauses, end - 1)]
    clause = _number(found.clauses, plain(text[min(first[0], start) : max(last[1], end)]))
    if not opinion:
        return NONE, NONE, NONE, clause
    start, end = whole_contractions(text, start, end)
    is_emoji = not any(map(str.isalnum, text[start:end]))  # Nothing negates one.
    if not (is_emoji or NEGATION.search(text, start, end)):
        # A negation before the target is not the opinion's, as in "no legroom, seat cramped".
        reach = max(first[0], target[1] if target[1] is not None and target[1] <= start else 0)
        start -= len(negation_before(text[reach:start]))
    return start, end, _number(found.wordings, plain(text[start:end])), clause


def _number(numbers: dict[str, int], value: str) -> int:
    return numbers.setdefault(value, len(numbers))


def plain(value: Any) -> str:
    """Give a cell as one line of text. Half an emoji, which JSON allows and UTF-8 does not, becomes "?"."""
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(str(value).split()).encode(errors="replace").decode()
