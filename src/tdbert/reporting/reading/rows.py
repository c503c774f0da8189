"""Each row of a file of predictions as the report shows it: one text, repaired and masked, with its predictions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import add
from typing import Any, NamedTuple

from tdbert.data.placeholders import is_no_answer
from tdbert.data.reading_predictions import read_predictions
from tdbert.files.columns import find_column, fold_name, is_blank, with_fields
from tdbert.files.quoting import quote, quote_all
from tdbert.files.tables import Table
from tdbert.modeling.markup import find_markup, find_mojibake
from tdbert.modeling.rewriting import RewrittenText
from tdbert.modeling.schema import Prediction, is_unnamed, move_spans, span_of
from tdbert.options import OptionError, option
from tdbert.reporting.contacts import find_contacts

_TOTAL = (
    r"(?:grand |overall |sub-? ?)?totals?(?: \(.{0,20}\)| \w+)?|sum|summe|gesamt(?:ergebnis)?|totaal|totale|合计|合計"
)
_IS_TOTAL = re.compile(
    r"(?:(?:grand |sub-? ?)?totals?|(?:average|mean|avg\.?) (?:rating|score|stars))"
    r"[\W\d]*(?:reviews|responses|rows)?\W*",
    re.IGNORECASE,
)
_IS_SUMMARY = re.compile(rf"(?:{_TOTAL}|(?:overall )?(?:average|avg|mean|median)(?: \w+)?|count)[:.]?", re.IGNORECASE)
_NUMBERS_ONLY = re.compile(r"[\d\s.,%]*")
_ID_NAME = re.compile(r"(?:(review|response|respondent|submission|tweet|comment|feedback)[ _.-]?)?id")


class Row(NamedTuple):
    """A row's text as a person sees it, its predictions with offsets into that, and its other cells by column."""

    text: str
    predictions: list[Prediction]
    cells: dict[str, str]
    is_total: bool
    is_repaired: bool
    is_masked: bool
    # The name and the cell of a column that looks like a review's id.
    likely_id: tuple[str, str] | None


def read_rows(
    source: Table, text_columns: Sequence[str], columns: Sequence[tuple[str, str]], keep_contacts: bool
) -> Iterator[Row]:
    """Yield each row, with a line for each of its text columns. Some rows of JSON may lack a column.

    `columns` has the flag and the name of each other column to read.
    """
    wanted = [*(("text_column", name) for name in text_columns), *columns]
    fields = {str(name): [str(name)] for _, name in wanted if "." in str(name)}
    unseen, keys = wanted, list[str]()
    found: dict[str, str | None] = {}
    id_column = None
    for number, row in enumerate(read_predictions(source), 1):
        row = with_fields(row, fields) if fields else row
        if list(row) != keys:
            keys = list(row)
            id_column = _likely_id_column(keys)
            found = {name: find_column(keys, str(name)) for _, name in wanted}
            unseen = [pair for pair in unseen if found[pair[1]] is None]
        texts = {
            name: "" if row.get(found[name] or "") is None else str(row[found[name] or ""]) for name in text_columns
        }
        try:
            text, predictions, steps = _as_shown(texts, row["predictions"], keep_contacts)
        except ValueError as error:
            if any(flag == "text_column" for flag, _ in unseen):
                break
            raise ValueError(f"{source.name}, row {number}: {error}") from None
        cells = {name: plain(row.get(found[name] or "")) for _, name in columns}
        yield Row(
            text,
            predictions,
            cells,
            is_total=is_total_row(text, row.values()),
            is_repaired=find_mojibake in steps,
            is_masked=find_contacts in steps,
            likely_id=(id_column, plain(row[id_column])) if id_column else None,
        )
    if not keys:
        raise OptionError("predictions", f"{source.name} has no rows.", "Give the output of `tdbert predict`.")
    for flag, name in unseen:
        others = quote_all(key for key in keys if key != "predictions")
        raise OptionError(flag, f"{source.name}: no column is named {name!r}. Give {option(flag)} one of: {others}.")


def plain(value: object) -> str:
    """Return a cell as one line of text."""
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _encodable(" ".join(str(value).split()))


def _encodable(text: str) -> str:
    """Replace lone surrogates (half an emoji), which JSON allows and UTF-8 does not, with "?"."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_total_row(text: str, cells: Iterable[object]) -> bool:
    """Whether a row sums up a spreadsheet's others. "Average" as the text itself is somebody's review."""
    if len(text) < 50 and _IS_TOTAL.fullmatch(text.strip()):
        return True
    is_labelled = (isinstance(cell, str) and _IS_SUMMARY.fullmatch(cell.strip()) for cell in cells)
    return bool(_NUMBERS_ONLY.fullmatch(text)) and any(is_labelled)


def _likely_id_column(columns: Sequence[str]) -> str | None:
    """A column such as `review_id`, or else a bare `id`."""
    matches = {column: match for column in columns if (match := _ID_NAME.fullmatch(fold_name(column)))}
    return min(matches, key=lambda column: matches[column][1] is None, default=None)


def _as_shown(
    texts: Mapping[str, str], predictions: list[Any], keep_contacts: bool
) -> tuple[str, list[Prediction], set[object]]:
    """Join a row's texts, and move their predictions there. Also give the steps of rewriting that changed a text."""
    steps = [find_markup, find_mojibake] if keep_contacts else [find_markup, find_mojibake, find_contacts]
    first, whole, moved, changed_by = next(iter(texts)), "", list[Prediction](), set[object]()
    for name, stored in texts.items():
        here = [each for each in predictions if (each.get("column") if each.get("column") in texts else first) == name]
        _check_spans(here, stored, name)
        shown = RewrittenText(stored, *steps)
        if is_no_answer(shown.text):
            continue
        changed_by.update(shown.changed_by)
        here = shown.reveal(here) if shown.is_changed else here
        if whole:
            whole += "\n"
            here = move_spans(here, partial(add, len(whole)))
        moved += here
        whole += shown.text
    return _encodable(whole), moved, changed_by


def _check_spans(predictions: list[Any], stored: str, column: str) -> None:
    for prediction in (each for each in predictions if each["label"] is not None):
        spans = [] if is_unnamed(prediction) else [(prediction, "target", prediction["target"])]
        spans += [(opinion, "opinion", opinion["text"]) for opinion in prediction.get("opinions") or ()]
        for item, kind, words in spans:
            start, end = span_of(item)
            if start is None or end is None or not 0 <= start < end <= len(stored) or stored[start:end] != words:
                raise ValueError(
                    f"the {kind} {quote(words)} is not at {quote(start)}:{quote(end)} in the column {column!r}. Name "
                    f"the column that the model read with {option('text_column')} or, if its texts were edited, "
                    "predict again."
                )
            if (statement := item.get("statement")) and not 0 <= statement["start"] < statement["end"] <= len(stored):
                raise ValueError(f"the statement of {quote(words)} is not within the column {column!r}. Predict again.")
