"""One pass over the predictions, keeping a few numbers for each and none of the texts."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tdbert.data.reading_predictions import read_predictions
from tdbert.files.columns import find_column, is_blank
from tdbert.files.findings import quote, quote_all
from tdbert.files.tables import Table
from tdbert.modeling.schema import Prediction, named

_ABSENT = "not in the text"
_ROW = ["review", "group", "date"]
_MENTION = ["row", "start", "end", "spelling", "label", "doubtful"]


@dataclass
class Mentions:
    """What a file of predictions holds. The tables have numbers, and the dicts give the number of each value.

    Attributes:
        rows: The review, group and date of each row.
        table: The row, span, spelling, label and doubt of each scored prediction.
        without_target: Rows in which no target was found.
        repeated: Reviews whose text is that of an earlier one.
        absent: Targets that were asked for, and are not in their text.
        unnamed: Opinions that name no target.
        unscored: How many other predictions have no label, by reason.
    """

    rows: pd.DataFrame = field(init=False)
    table: pd.DataFrame = field(init=False)
    spellings: dict[str, int] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    groups: dict[str, int] = field(default_factory=dict)
    dates: dict[str, int] = field(default_factory=dict)
    without_target: int = 0
    repeated: int = 0
    absent: int = 0
    unnamed: int = 0
    unscored: Counter[str] = field(default_factory=Counter)


def read_cells(source: Table, columns: Mapping[str, str | None]) -> Iterator[tuple[dict[str, Any], list[Prediction]]]:
    """Give each row's predictions, and its cell for each flag in `columns`. Some rows of JSON may lack a column."""
    unseen = {flag: name for flag, name in columns.items() if name is not None}
    keys: list[str] = []
    found: dict[str, str | None] = {}
    for row in read_predictions(source):
        if list(row) != keys:
            keys = list(row)
            found = {flag: None if name is None else find_column(keys, name) for flag, name in columns.items()}
            unseen = {flag: name for flag, name in unseen.items() if found[flag] is None}
        if "text_column" in unseen and any(each.get("label") is not None for each in row["predictions"]):
            break
        yield {flag: None if name is None else row[name] for flag, name in found.items()}, row["predictions"]
    if not keys:
        raise ValueError(f"{source.name} has no rows. Give the output of `tdbert predict`.")
    for flag, name in unseen.items():
        others = quote_all(key for key in keys if key != "predictions")
        raise ValueError(f"{source.name}: no column is named {name!r}. Give --{flag} one of: {others}.")


def read_mentions(source: Table, columns: Mapping[str, str | None]) -> Mentions:
    """Read predictions. `columns` has `text_column`, `id_column`, `group_by` and `date_column`."""
    found = Mentions()
    rows, table = array("i"), array("i")
    first_rows: dict[tuple[str, int], int] = {}
    texts: set[int] = set()
    for row, (cells, predictions) in enumerate(read_cells(source, columns)):
        text = "" if cells["text_column"] is None else str(cells["text_column"])
        group = _number(found.groups, _plain(cells["group_by"]))
        review_id = _plain(cells["id_column"])
        review = first_rows.setdefault((review_id, group), row) if review_id else row
        rows.extend((review, group, _number(found.dates, _plain(cells["date_column"]))))
        if review == row and not is_blank(text):
            found.repeated += hash(text) in texts
            texts.add(hash(text))

        targets = named(predictions)
        present = [each for each in targets if each.get("reason") != _ABSENT]
        found.unnamed += len(predictions) - len(targets)
        found.absent += len(targets) - len(present)
        found.without_target += not present
        for each in present:
            if each.get("label") is None:
                found.unscored[_plain(each.get("reason")) or "no reason given"] += 1
                continue
            start, end, target = each.get("start"), each.get("end"), each.get("target")
            if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(text)) or (
                text[start:end] != target
            ):
                raise ValueError(
                    f"{source.name}, row {row + 1}: the target {quote(target)} is not at {quote(start)}:{quote(end)} "
                    f"in the column {columns['text_column']!r}. Name the column that the model read with --text_column "
                    "or, if its texts were edited, run `tdbert predict` again."
                )
            spelling, label = _number(found.spellings, _plain(target)), _number(found.labels, _plain(each["label"]))
            table.extend((row, start, end, spelling, label, bool(each.get("doubtful"))))
    found.rows = pd.DataFrame(np.asarray(rows).reshape(-1, len(_ROW)), columns=_ROW)
    found.table = pd.DataFrame(np.asarray(table).reshape(-1, len(_MENTION)), columns=_MENTION)
    return found


def _number(numbers: dict[str, int], value: str) -> int:
    return numbers.setdefault(value, len(numbers))


def _plain(value: Any) -> str:
    """Give a cell as one line of text. Half an emoji, which JSON allows and UTF-8 does not, becomes "?"."""
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(str(value).split()).encode(errors="replace").decode()
