"""A column of ratings: the number in each cell, and which of those numbers are on its scale."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tdbert.data.placeholders import is_missing
from tdbert.data.rating_scale import SHORT_SCALE_CODES, Scale, find_codes
from tdbert.data.ratings import Ratings
from tdbert.files.quoting import quote_all
from tdbert.options import OptionError, option

_MAX_UNREADABLE_SHARE = 0.1
_LEVEL = 0.01
_LEAST_REVIEWS = 5
_MAX_LISTED = 5


class RatingColumn(NamedTuple):
    """The rating of each cell that has one, whether they are yes and no, and notes on the other cells.

    A code is a value off the scale, such as 99 for "don't know". The `likely_codes` (7, 8 or 9 beside a short scale)
    are still among the ratings, for `find_codes_at_ends` to judge.
    """

    ratings: dict[str, float]
    is_yes_or_no: bool
    notes: list[str]
    likely_codes: set[float]


def read_ratings(counts: Mapping[str, int], column: str, scale: Scale | None = None) -> RatingColumn:
    """Read a column from each cell's count of rows. Without `scale`, the scale is inferred from the values."""
    read, ratings, faults = Ratings(), {}, {}
    for cell in sorted(counts, key=lambda cell: -counts[cell]):
        try:
            if not math.isnan(rating := read(cell)):
                ratings[cell] = rating
        except ValueError as error:
            faults[cell] = str(error)
    lost = sum(counts[cell] for cell in faults)
    cause = next(iter(faults.values()), "every rating is empty.")
    if not ratings or lost > _MAX_UNREADABLE_SHARE * (lost + sum(counts[cell] for cell in ratings)):
        cure = f"Or name another with {option('rating_column')}."
        raise OptionError("rating_column", f"In the column {column!r}, {cause}", cure)
    notes = [f"Rows whose rating cannot be read count as unrated: {lost:,}. In one, {cause}"] if lost else []

    if declined := [cell for cell in counts if cell not in ratings and cell not in faults and not is_missing(cell)]:
        rows = sum(counts[cell] for cell in declined)
        notes.append(f"Rows whose {column!r} is {quote_all(declined, limit=3)} count as unrated: {rows:,}.")

    sizes = Counter[float]()
    for cell, rating in ratings.items():
        sizes[rating] += counts[cell]
    codes = {rating for rating in sizes if not scale.holds(rating)} if scale else find_codes(sizes)
    if codes == sizes.keys():
        cause = f"The column {column!r} runs from {min(sizes):g} to {max(sizes):g}"
        raise OptionError("rating_scale", f"{cause}, all outside {option('rating_scale')}. Correct it.")
    likely_codes = set() if scale else codes & SHORT_SCALE_CODES
    if codes := codes - likely_codes:
        notes.append(describe_codes({code: sizes[code] for code in codes}, column))
    on_scale = {cell: rating for cell, rating in ratings.items() if rating not in codes}
    return RatingColumn(on_scale, read.is_yes_or_no, notes, likely_codes)


def describe_codes(counts: Mapping[float, int], column: str) -> str:
    """Say which values are left out, and in how many rows."""
    listed = ", ".join(f"{code:g}" for code in sorted(counts)[:_MAX_LISTED])
    more = ", ..." if len(counts) > _MAX_LISTED else ""
    return f"Values in {column!r} that are off its scale ({listed}{more}) count as unrated: {sum(counts.values()):,}."


def find_codes_at_ends(ratings: pd.Series, sentiment: pd.Series, likely_codes: set[float]) -> list[float]:
    """Return the lowest or highest values if they are codes, which only the texts can tell.

    The `likely_codes`, and 0 or 6 beside 1 to 5, count as codes unless their reviews' net `sentiment` continues the
    scale's trend. On any other scale, a lowest value of 0 or -1 is a code only if it clearly breaks that trend.
    """
    ratings, codes = ratings.dropna(), list[float]()
    sentiment = np.sign(sentiment[ratings.index])
    is_likely = ratings.isin(likely_codes)
    if is_likely.any() and not _continues_scale(
        ratings.mask(is_likely, max(likely_codes)), sentiment, max(likely_codes)
    ):
        codes, ratings, sentiment = list(likely_codes), ratings[~is_likely], sentiment[~is_likely]
    if ratings.nunique() < 3:
        return codes
    suspects = {ratings.min()} & {0, -1}
    if ratings.max() == 6:
        suspects.add(6)
    for end in suspects:
        is_usually_code = ratings.max() in (5, 6) and 2 * (ratings == end).sum() < len(ratings)
        continues = _continues_scale(ratings, sentiment, end)
        if continues is False or (continues is None and is_usually_code):
            codes.append(float(end))
    return codes


def _continues_scale(ratings: pd.Series, sentiment: pd.Series, end: float) -> bool | None:
    """True if the reviews rated `end` read like the nearest ratings, false if like average reviews, else `None`."""
    from scipy import stats

    at_end, others = sentiment[ratings == end], sentiment[ratings != end]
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
