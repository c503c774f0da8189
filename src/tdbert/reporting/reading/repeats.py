"""Which rows are one review. Some exports repeat a review for each of its sentences, tags or answers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tdbert.data.placeholders import is_missing

# No two people write the same text of this length.
_LONG_TEXT = 100
_NAMES_A_REVIEW = re.compile("review|respon|submission", re.IGNORECASE)
_MAX_TEXTS_OF_A_REVIEW = 10
_EXACT_DIGITS = 15


def join_rows(
    rows: pd.DataFrame, groups: Sequence[str], id_column: str | None, is_given: bool
) -> tuple[pd.Series, bool]:
    """Return the first row of each row's review, and whether any rows were joined by their ids.

    Args:
        rows: The `id`, `text`, `date` and `rating` of each row, as text.
        groups: Further columns of `rows`. A review that is listed under two products counts for each.
        id_column: The name of the ids' column.
        is_given: Whether the user named it. Otherwise it is used only if it behaves like a review's id.
    """
    has_id = pd.Series([not is_missing(cell) and (is_given or not _is_filler(cell)) for cell in rows.id], rows.index)
    cells = rows[["text", "date", "rating", *groups]].assign(id=rows.id.where(has_id))
    codes = pd.DataFrame({name: cells[name].factorize()[0] for name in cells}, rows.index)
    keys = _id_keys(codes[has_id], id_column or "", is_given) if has_id.any() else []
    first = rows.index.to_series()
    parts = [(has_id, keys)] if keys else []
    if not is_given:
        is_long = rows.text.str.len() >= _LONG_TEXT
        parts.append((is_long & ~(has_id & bool(keys)), ["id", "text", "date", "rating"]))
    for chosen, names in parts:
        first[chosen] = first[chosen].groupby([codes[name][chosen] for name in (*names, *groups)]).transform("first")
    return first, bool(keys) and bool((first != rows.index)[has_id].any())


def _is_filler(cell: str) -> bool:
    """Fillers such as "unknown" or 0, and long ids that Excel has rounded, are shared by unrelated rows."""
    is_rounded = "E+" in cell or (cell.isdigit() and len(cell) > _EXACT_DIGITS and cell.endswith("00"))
    return is_rounded or not any(digit in cell for digit in "123456789")


def _id_keys(rows: pd.DataFrame, column: str, is_given: bool) -> list[str]:
    """Return the columns that identify a review, or none if the ids identify something else, such as a product."""
    if is_given:
        return ["id"]
    by_id = rows.assign(place=np.arange(len(rows))).groupby("id")
    texts = by_id.text.nunique()
    if (texts == 1).all():
        return ["id", "date"]
    if texts.max() > _MAX_TEXTS_OF_A_REVIEW:
        return []
    if not _NAMES_A_REVIEW.search(column):
        return [] if column.strip().lower() == "id" else ["id", "text"]
    # Ids may start again in each of several files, so rows with different texts must lie together.
    is_together = by_id.place.max() - by_id.place.min() < by_id.size()
    return ["id", "date"] if (is_together | (texts == 1)).all() and len(texts) > 1 else ["id", "text", "date"]
