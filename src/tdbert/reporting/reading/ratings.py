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

    The `likely_codes` are still among the ratings, for `find_codes_at_ends` to judge.
    """

    ratings: dict[str, float]
    is_yes_or_no: bool
    notes: list[str]
    likely_codes: set[float]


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


def find_codes_at_ends(ratings: pd.Series, mood: pd.Series, likely_codes: set[float]) -> list[float]:
    """Give the lowest or highest values if they are codes, which only the texts can tell.

    The `likely_codes`, and 0 or 6 beside 1 to 5, stay only if their reviews continue the scale. On another scale, a
    lowest 0 or -1 goes only if its reviews clearly do not. `mood` is each review's praise less its criticism.
    """
    ratings, codes = ratings.dropna(), list[float]()
    mood = np.sign(mood[ratings.index])
    is_likely = ratings.isin(likely_codes)
    if is_likely.any() and not _continues_scale(ratings.mask(is_likely, max(likely_codes)), mood, max(likely_codes)):
        codes, ratings, mood = list(likely_codes), ratings[~is_likely], mood[~is_likely]
    if ratings.nunique() < 3:
        return codes
    for end in ({ratings.min()} & {0, -1}) | ({ratings.max()} & {6}):
        is_usually_code = ratings.max() in (5, 6) and 2 * (ratings == end).sum() < len(ratings)
        continues = _continues_scale(ratings, mood, end)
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
