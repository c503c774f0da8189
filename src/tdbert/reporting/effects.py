"""What complaints cost: the change in the rating that goes with each topic's, the other topics held equal."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tdbert.data.rating_scale import Scale

from .counting import MIN_REVIEWS_TO_COMPARE

# With fewer reviews that complain, or that do not, an interval cannot be trusted.
MIN_COMPLAINTS = 5
_LEVEL, _LEAST_EXPLAINED = 0.01, 0.005
COLUMNS = ["effect", "effect_low", "effect_high"]


class Rating(NamedTuple):
    """A column of ratings: its name, whether it holds yes and no, and its scale if the user has stated that."""

    column: str
    is_share: bool = False
    scale: Scale | None = None


class Effects(NamedTuple):
    """What goes with each topic's complaints.

    Attributes:
        table: `COLUMNS` by topic, in the column's own units.
        warning: Why the effects are not to be acted on, if so.
        direction: 1 if a higher rating is better, -1 if it is worse, and 0 if that is not known.
    """

    table: pd.DataFrame
    is_share: bool
    rated: int
    warning: str | None
    direction: int


def find_effects(ratings: pd.Series, complaints: pd.DataFrame, mood: pd.Series, rating: Rating) -> Effects:
    """Regress the reviews' ratings on their complaints, a column of booleans for each topic.

    `mood` is praise less criticism, and tells which end of the scale is best.
    """
    from scipy import stats

    ratings = ratings.dropna()
    given = complaints.loc[ratings.index].astype(float)
    given = given.loc[:, np.minimum(given.sum(), len(given) - given.sum()) >= MIN_COMPLAINTS]
    table = pd.DataFrame(np.nan, complaints.columns, COLUMNS)
    direction = 0
    if ratings.nunique() > 1 and mood[ratings.index].nunique() > 1 and len(ratings) > 2:
        link = stats.spearmanr(mood[ratings.index], ratings)
        if link.pvalue < _LEVEL and link.statistic**2 >= _LEAST_EXPLAINED:
            direction = int(np.sign(link.statistic))
    if ratings.nunique() > 1 and 0 < given.shape[1] < len(given) - 1:
        table.loc[given.columns], is_explained = _regress(ratings, given)
        if is_explained and not direction:
            direction = -int(np.sign((table.effect * given.sum()).sum()))

    stated = int(np.sign(rating.scale.best - rating.scale.worst)) if rating.scale else 0
    cause = None
    if stated and direction == -stated:
        cause, stated, direction = "is better where reviews complain more, by the scale that was given", 0, 0
    elif not direction and (len(ratings) < MIN_REVIEWS_TO_COMPARE or ratings.nunique() < 2):
        cause = "has too few ratings, or too much alike, to tell what complaints cost"
    elif not direction:
        cause = "bears no clear relation to what the reviews say"
    uses = "ranks nothing" if stated else "ranks nothing, and gives no verdict"
    warning = cause and f"The column {rating.column!r} {cause}. Here it {uses}."
    return Effects(table, rating.is_share, len(ratings), warning, direction or stated)


def _regress(ratings: pd.Series, complaints: pd.DataFrame) -> tuple[np.ndarray, bool]:
    """Give each topic's effect with its interval, and whether the topics explain the ratings at all.

    The errors are HC3's, since ratings vary unequally, or the classical ones if those are larger: HC3 sees no doubt
    where a few who complain all give one rating.
    """
    from scipy import stats
    from statsmodels.regression.linear_model import OLS

    design = np.column_stack([np.ones(len(complaints)), complaints])
    fitted = OLS(ratings.to_numpy(), design).fit()
    weights = fitted.model.pinv_wexog  # [1 + topics, reviews]
    # A review that alone tells two topics apart has a leverage of 1, at which statsmodels' HC3 spoils every error.
    slack = 1 - np.einsum("rt,tr->r", design, weights)
    has_residual = slack > 1e-8
    variances = np.where(has_residual, (fitted.resid / np.where(has_residual, slack, 1)) ** 2, fitted.scale)
    errors = np.maximum(np.sqrt(weights**2 @ variances), fitted.bse)[1:]
    sizes = np.minimum(complaints.sum(), len(complaints) - complaints.sum())
    margins = errors * stats.t.ppf(0.975, sizes - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        is_explained = fitted.f_pvalue < _LEVEL and fitted.rsquared >= _LEAST_EXPLAINED
    # Topics that are always complained of together cannot be told apart.
    is_apart = np.isclose(np.diag(weights @ design)[1:], 1)
    found = fitted.params[1:, None] + margins[:, None] * [0, -1, 1]
    return np.where((is_apart & np.isfinite(margins))[:, None], found, np.nan), bool(is_explained)
