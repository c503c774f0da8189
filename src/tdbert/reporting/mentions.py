"""One pass over the predictions, keeping a few numbers for each, and of the texts only the clauses that topics need."""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdbert.data.reading_predictions import read_predictions
from tdbert.files.columns import find_column, is_blank, with_fields
from tdbert.files.findings import quote, quote_all
from tdbert.files.tables import Table
from tdbert.modeling.clauses import clause_at, clauses_of
from tdbert.modeling.head_tags import whole_contractions
from tdbert.modeling.markup import see
from tdbert.modeling.schema import Prediction, Span, is_unnamed, move_spans, span_of

from .wording import NEGATION, negation_before

_ABSENT = "not in the text"
_ROW = ["review", "group", "date", "rating", "text"]
_MENTION = ["row", "start", "end", "spelling", "label", "doubtful"]
_ITEM = [*_MENTION, "mention", "words_start", "words_end", "wording", "clause"]
NONE = -1


class Review(NamedTuple):
    """A row's text as a person sees it, its predictions with offsets into that, and its cell for each other flag."""

    text: str
    predictions: list[Prediction]
    cells: dict[str, Any]


@dataclass
class Mentions:
    """What a file of predictions holds. The tables have numbers, and the dicts give the number of each value.

    Attributes:
        rows: The review, group, date and rating of each row, and the first row that has its text.
        table: The row, span, spelling, label and doubt of each scored prediction of a named target.
        items: The same for each opinion, and each target that has none, with its score, words and clause.
        without_target: Rows in which no target was found.
        repeated: Reviews whose text is that of an earlier one.
        absent: Targets that were asked for, and are not in their text.
        unnamed: Opinions that name no target.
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
    without_target: int = 0
    repeated: int = 0
    absent: int = 0
    unnamed: int = 0
    unscored: Counter[str] = field(default_factory=Counter)


def read_reviews(source: Table, text_columns: Sequence[str], columns: Mapping[str, str | None]) -> Iterator[Review]:
    """Give each row, with a line for each of its text columns. Some rows of JSON may lack a column."""
    wanted = [*(("text_column", name) for name in text_columns), *(own for own in columns.items() if own[1])]
    fields = {str(name): [str(name)] for _, name in wanted if "." in str(name)}
    unseen, keys = wanted, list[str]()
    found: dict[Any, str | None] = {}
    for number, row in enumerate(read_predictions(source), 1):
        row = with_fields(row, fields) if fields else row
        if list(row) != keys:
            keys = list(row)
            found = {name: find_column(keys, str(name)) for _, name in wanted}
            unseen = [own for own in unseen if found[own[1]] is None]
        texts = {
            name: "" if row.get(found[name] or "") is None else str(row[found[name] or ""]) for name in text_columns
        }
        try:
            text, predictions = _as_seen(texts, row["predictions"])
        except ValueError as error:
            if any(flag == "text_column" for flag, _ in unseen):
                break
            raise ValueError(f"{source.name}, row {number}: {error}") from None
        yield Review(text, predictions, {flag: row.get(found.get(name) or "") for flag, name in columns.items()})
    if not keys:
        raise ValueError(f"{source.name} has no rows. Give the output of `tdbert predict`.")
    for flag, name in unseen:
        others = quote_all(key for key in keys if key != "predictions")
        raise ValueError(f"{source.name}: no column is named {name!r}. Give --{flag} one of: {others}.")


def _as_seen(texts: Mapping[str, str], predictions: list[Any]) -> tuple[str, list[Prediction]]:
    """Check that every span slices its words, and move it into the one text that the page shows."""
    first, whole, moved = next(iter(texts)), "", list[Prediction]()
    for name, stored in texts.items():
        own = [each for each in predictions if (each.get("column") if each.get("column") in texts else first) == name]
        for each in (each for each in own if each["label"] is not None):
            spans = [(opinion, "opinion", opinion["text"]) for opinion in each.get("opinions") or ()]
            for item, kind, words in [(each, "target", each["target"])] * (not is_unnamed(each)) + spans:
                start, end = span_of(item)
                if start is None or end is None or not 0 <= start < end <= len(stored) or stored[start:end] != words:
                    raise ValueError(
                        f"the {kind} {quote(words)} is not at {quote(start)}:{quote(end)} in the column {name!r}. Name "
                        "the column that the model read with --text_column or, if its texts were edited, run `tdbert "
                        "predict` again."
                    )
        seen = see(stored)
        own = seen.reveal(own) if seen.has_markup else own
        whole += "\n" * bool(whole and seen.text)
        moved += move_spans(own, len(whole).__add__) if whole else own
        whole += seen.text
    return whole, moved


def read_mentions(reviews: Iterator[Review], with_items: bool) -> Mentions:
    """Read the rows, whose cells are those of `id_column`, `group_by`, `date_column` and `rating_column`."""
    found = Mentions()
    rows, table, items, scores = array("i"), array("i"), array("i"), array("d")
    first_rows: dict[tuple[str, str], int] = {}
    texts: dict[int, int] = {}
    for row, (text, predictions, cells) in enumerate(reviews):
        group = _number(found.groups, name := _plain(cells["group_by"]))
        review_id = _plain(cells["id_column"])
        review = first_rows.setdefault((review_id, group_key(name)), row) if review_id else row
        date, rating = _number(found.dates, _plain(cells["date_column"])), _plain(cells["rating_column"])
        first = texts.setdefault(hash(text), row)
        rows.extend((review, group, date, _number(found.ratings, rating), first))
        found.repeated += review == row and first != row and not is_blank(text)

        present = [each for each in predictions if each.get("reason") != _ABSENT]
        found.absent += len(predictions) - len(present)
        found.without_target += not present
        clauses = (clauses_of(text) or [(0, len(text))]) if with_items and present else []
        for each in present:
            if each["label"] is not None and each["target"] is not None and is_blank(each["target"]):
                each |= {"label": None, "reason": "it lies within markup"}
            if each["label"] is None:
                found.unscored[_plain(each.get("reason")) or "no reason given"] += 1
                continue
            place, mention = (row, NONE, NONE, NONE), NONE
            if is_unnamed(each):
                found.unnamed += 1
            else:
                place = row, *span_of(each), _number(found.spellings, _plain(each["target"]))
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


def group_key(name: str) -> str:
    """Give what the spellings of one group share: "Kettle" is "KETTLE", however its accents are stored."""
    return unicodedata.normalize("NFKC", name).casefold()


def _judgement(found: Mentions, item: Any) -> tuple[int, bool]:
    return _number(found.labels, _plain(item["label"])), bool(item.get("doubtful"))


def _said(found: Mentions, text: str, clauses: list[Span], opinion: Any, target: Span) -> tuple[int, int, int, int]:
    """Give an opinion's span with any negation before it, and the numbers of those words and of its clause."""
    start, end = span_of(opinion) if opinion else target
    first, last = clauses[clause_at(clauses, start)], clauses[clause_at(clauses, end - 1)]
    clause = _number(found.clauses, _plain(text[min(first[0], start) : max(last[1], end)]))
    if not opinion:
        return NONE, NONE, NONE, clause
    start, end = whole_contractions(text, start, end)
    is_emoji = not any(map(str.isalnum, text[start:end]))  # Nothing negates one.
    if not (is_emoji or NEGATION.search(text, start, end)):
        # A negation before the target is not the opinion's, as in "no legroom, seat cramped".
        reach = max(first[0], target[1] if target[1] is not None and target[1] <= start else 0)
        start -= len(negation_before(text[reach:start]))
    return start, end, _number(found.wordings, _plain(text[start:end])), clause


def _number(numbers: dict[str, int], value: str) -> int:
    return numbers.setdefault(value, len(numbers))


def _plain(value: Any) -> str:
    """Give a cell as one line of text. Half an emoji, which JSON allows and UTF-8 does not, becomes "?"."""
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(str(value).split()).encode(errors="replace").decode()
