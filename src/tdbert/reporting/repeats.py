"""Which rows are one review. Some exports repeat a review for each of its sentences, tags or answers."""

import re

import numpy as np
import pandas as pd

# No two people write the same text of this length.
LONG_TEXT = 100
_NAMES_A_REVIEW = re.compile("review|respon|submission", re.IGNORECASE)
_MAX_TEXTS_OF_A_REVIEW = 10


def join_rows(rows: pd.DataFrame, id_column: str | None, is_given: bool) -> tuple[np.ndarray, bool]:
    """Give the first row of each row's review, and whether the ids had a part in that.

    Args:
        rows: The number of each row's `id` (-1 for none), `text`, `group`, `date` and `rating`, and `is_long`.
        id_column: The name of the ids' column.
        is_given: Whether the user named it. Otherwise it is trusted only as far as the rows bear it out.
    """
    has_id = rows.id >= 0
    keys = _id_keys(rows[has_id], id_column or "", is_given) if has_id.any() else []
    first = pd.Series(np.arange(len(rows)), rows.index)
    parts = [(has_id, keys)] if keys else []
    if not is_given:
        parts.append((rows.is_long.astype(bool) & ~(has_id & bool(keys)), ["id", "text", "date", "rating"]))
    for chosen, names in parts:
        # A review that is listed under two products counts for each.
        first[chosen] = first[chosen].groupby([rows[name][chosen] for name in (*names, "group")]).transform("first")
    return first.to_numpy(), bool(keys) and bool((first != rows.index)[has_id].any())


def _id_keys(rows: pd.DataFrame, column: str, is_given: bool) -> list[str]:
    """Give what the rows of one review share, or nothing if these ids are a product's or the like."""
    by_id = rows.assign(place=np.arange(len(rows))).groupby("id")
    if is_given:
        return ["id"]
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
