"""A column of ratings: the number in each cell, and which of those numbers are on its scale."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tdbert.data.rating_scale import Scale, find_codes
from tdbert.data.ratings import Ratings

_MAX_UNREADABLE_SHARE = 0.1
_LEVEL = 0.01
_LEAST_REVIEWS = 5
_MAX_LISTED = 5


class RatingColumn(NamedTuple):
    """The rating of each cell that has one, whether they are yes and no, and notes on the other cells."""

    ratings: dict[str, float]
    is_yes_or_no: bool
    notes: list[str]


def read_ratings(counts: Mapping[str, int], column: str, scale: Scale | None = None) -> RatingColumn:
    """Read a column from each cell's count of rows. Without `scale`, it is told from the values."""
    read, ratings, faults = Ratings(), {}, {}
    for cell in sorted(counts, key=lambda cell: -counts[cell]):
        try:
            if not math.isnan(rating := read(cell)):
                ratings[cell] = rating
        except ValueError as error:
            faults[cell] = str(error)
    lost, cause = sum(map(counts.__getitem__, faults)), next(iter(faults.values()), "every rating is empty.")
    if not ratings or lost > _MAX_UNREADABLE_SHARE * (lost + sum(map(counts.__getitem__, ratings))):
        raise ValueError(f"In the column {column!r}, {cause} Or name another with --rating_column.")
    notes = [f"Rows whose rating cannot be read count as unrated: {lost:,}. In one, {cause}"] if lost else []

    sizes = Counter[float]()
    for cell, rating in ratings.items():
        sizes[rating] += counts[cell]
    codes = {rating for rating in sizes if not scale.holds(rating)} if scale else find_codes(sizes)
    if codes == sizes.keys():
        raise ValueError(
            f"The column {column!r} runs from {min(sizes):g} to {max(sizes):g}, all outside --rating_scale. Correct it."
        )
    if codes:
        notes.append(describe_codes({code: sizes[code] for code in codes}, column))
    on_scale = {cell: rating for cell, rating in ratings.items() if rating not in codes}
    return RatingColumn(on_scale, read.is_yes_or_no or set(on_scale.values()) == {0, 1}, notes)


def describe_codes(counts: Mapping[float, int], column: str) -> str:
    """Say which values are left out, and in how many rows."""
    listed = ", ".join(f"{code:g}" for code in sorted(counts)[:_MAX_LISTED])
    more = ", ..." if len(counts) > _MAX_LISTED else ""
    return f"Values in {column!r} that are off its scale ({listed}{more}) count as unrated: {sum(counts.values()):,}."


def find_codes_at_ends(ratings: pd.Series, mood: pd.Series) -> list[float]:
    """Give the lowest or the highest value if it is a code, which only the texts can tell.

    Beside 1 to 5, both 0 and 6 usually mean "not rated", so they stay only if their reviews continue the scale. On a
    longer scale, 0 goes only if its reviews clearly do not. `mood` is each review's praise less its criticism.
    """
    ratings = ratings.dropna()
    if ratings.nunique() < 3:
        return []
    lowest, highest = ratings.min(), ratings.max()
    codes = []
    for end in {lowest, highest} & {0, 6}:
        if (end == 6 and end != highest) or (end == 0 and end != lowest):
            continue
        is_usually_code = highest in (5, 6) and 2 * (ratings == end).sum() < len(ratings)
        continues = _continues_scale(ratings, np.sign(mood[ratings.index]), end)
        if continues is False or (continues is None and is_usually_code):
            codes.append(float(end))
    return codes


def _continues_scale(ratings: pd.Series, mood: pd.Series, end: float) -> bool | None:
    """Whether the reviews at one end read like their neighbours or like any review, or `None` if that is not clear."""
    from scipy import stats

    at_end, others = mood[ratings == end], mood[ratings != end]
    distances = (ratings[others.index] - end).abs()
    if min(len(at_end), len(others)) < _LEAST_REVIEWS or others.nunique() < 2:
        return None
    neighbours = others[distances <= distances.nsmallest(_LEAST_REVIEWS).max()]
    outward = np.sign(neighbours.mean() - others.mean())

    def is_clearly_beyond(first: pd.Series, second: pd.Series) -> bool:
        return stats.mannwhitneyu(outward * first, outward * second, alternative="greater").pvalue < _LEVEL

    if abs(at_end.mean() - others.mean()) < abs(at_end.mean() - neighbours.mean()):
        if is_clearly_beyond(neighbours, at_end):
            return False
        if not is_clearly_beyond(at_end, neighbours):
            return None
    return True if is_clearly_beyond(at_end, others) else None
