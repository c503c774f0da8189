"""What complaints cost: the change in the rating that goes with each topic's, the other topics held equal."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tdbert.data.ratings import Ratings

from .counting import MIN_REVIEWS_TO_COMPARE

# With fewer reviews that complain, or that do not, an interval cannot be trusted.
MIN_COMPLAINTS = 5
_MAX_UNREADABLE_SHARE = 0.1
_LEVEL, _LEAST_EXPLAINED = 0.01, 0.005
COLUMNS = ["effect", "effect_low", "effect_high"]


class Effects(NamedTuple):
    """`table` has `COLUMNS` by topic. With a `warning`, they are not to be acted on. `is_share` is for yes and no."""

    table: pd.DataFrame
    is_share: bool
    rated: int
    warning: str | None
    is_reversed: bool


def read_ratings(counts: Mapping[str, int], column: str) -> tuple[dict[str, float], list[str]]:
    """Give the rating of each value that has one, and notes, from each value's count of rows."""
    read, ratings, faults = Ratings(), {}, {}
    for value in sorted(counts, key=lambda value: -counts[value]):
        try:
            if not math.isnan(rating := read(value)):
                ratings[value] = rating
        except ValueError as error:
            faults[value] = str(error)
    lost, cause = sum(map(counts.__getitem__, faults)), next(iter(faults.values()), "every rating is empty.")
    if not ratings or lost > _MAX_UNREADABLE_SHARE * (lost + sum(map(counts.__getitem__, ratings))):
        raise ValueError(f"In the column {column!r}, {cause} Or name another with --rating_column.")
    return ratings, [f"Rows whose rating cannot be read count as unrated: {lost:,}. In one, {cause}"] * bool(lost)


def find_effects(ratings: pd.Series, complaints: pd.DataFrame, mood: pd.Series, column: str) -> Effects:
    """Regress the reviews' ratings on their complaints, a column of booleans for each topic.

    The errors are HC3's, since ratings vary unequally, or the classical ones if those are larger: HC3 sees no doubt
    where a few who complain all give one rating. `mood` is praise less criticism.
    """
    from scipy import stats
    from statsmodels.regression.linear_model import OLS

    ratings = ratings.dropna()
    given = complaints.loc[ratings.index].astype(float)
    sizes = np.minimum(given.sum(), len(given) - given.sum())
    given = given.loc[:, sizes >= MIN_COMPLAINTS]
    table = pd.DataFrame(np.nan, complaints.columns, COLUMNS)
    is_related = is_reversed = False
    if ratings.nunique() > 1 and mood[ratings.index].nunique() > 1 and len(ratings) > 2:
        link = stats.spearmanr(mood[ratings.index], ratings)
        is_related = link.pvalue < _LEVEL and link.statistic**2 >= _LEAST_EXPLAINED
        is_reversed = is_related and link.statistic < 0
    if ratings.nunique() > 1 and 0 < given.shape[1] < len(given) - 1:
        design = np.column_stack([np.ones(len(given)), given])
        fitted = OLS(ratings.to_numpy(), design).fit()
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = np.maximum(fitted.HC3_se, fitted.bse)[1:] * stats.t.ppf(0.975, sizes[given.columns] - 1)
            is_related |= fitted.f_pvalue < _LEVEL and fitted.rsquared >= _LEAST_EXPLAINED
        found = fitted.params[1:, None] + margins[:, None] * [0, -1, 1]
        # Topics that are always complained of together cannot be told apart.
        is_apart = np.isclose(np.diag(np.linalg.pinv(design.T @ design) @ (design.T @ design))[1:], 1)
        table.loc[given.columns] = np.where((is_apart & np.isfinite(margins))[:, None], found, np.nan)
    warning = None
    if is_reversed:
        warning = f"The column {column!r} is higher where reviews complain more, so it may run from good to bad."
    elif len(ratings) < MIN_REVIEWS_TO_COMPARE or ratings.nunique() < 2:
        warning = f"The column {column!r} has too few ratings, or too much alike, to tell what complaints cost." * (
            not is_related
        )
    elif not is_related:
        warning = (
            f"The column {column!r} bears no clear relation to what the reviews say. Check that it is their rating."
        )
    return Effects(
        table,
        set(ratings) <= {0, 1},
        len(ratings),
        f"{warning} It ranks nothing here." if warning else None,
        is_reversed,
    )
