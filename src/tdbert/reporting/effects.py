"""What a complaint costs: the difference in rating that goes with it, other things held equal."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betainc, stdtrit

from tdbert.data.rating_scale import Scale

from .result import Estimate
from .significance import MIN_REVIEWS

# With fewer reviews that make a point, or that do not, an interval cannot be trusted.
_MIN_CASES = 5
_MAX_CAUSES, _REVIEWS_PER_CAUSE = 400, 5
_LEVEL, _LEAST_EXPLAINED = 0.01, 0.005
_BLOCK = 10_000


class Orientation(NamedTuple):
    """Which end of a scale is best (1 the top, -1 the bottom, 0 unknown), and whether the ratings follow the texts."""

    direction: int
    ranks: bool
    warning: str | None


def orient_ratings(ratings: pd.Series, mood: pd.Series, column: str, scale: Scale | None) -> Orientation:
    """Check the ratings against each review's `mood`, its praise less its criticism."""
    ratings = ratings.dropna()
    mood, found = mood[ratings.index], 0
    if ratings.nunique() > 1 and mood.nunique() > 1 and len(ratings) > 2:
        # Ranks withstand a stray value, and the values themselves see more where many ratings are tied.
        link = max(mood.rank().corr(ratings.rank()), mood.corr(ratings), key=abs)
        # The two-sided test of Spearman's and Pearson's correlations. `scipy.stats` takes half a second to import.
        p_value = betainc(len(ratings) / 2 - 1, 0.5, 1 - link**2)
        if p_value < _LEVEL and link**2 >= _LEAST_EXPLAINED:
            found = int(np.sign(link))
    stated = int(np.sign(scale.best - scale.worst)) if scale else 0
    if found and found != -stated:
        why = "as was stated" if stated else "since it is higher where reviews complain"
        return Orientation(
            found, True, f"In the column {column!r}, lower is read as better, {why}." if found < 0 else None
        )
    if found:
        cause, stated = "is better where reviews complain more, by the scale that was given", 0
    elif len(ratings) < MIN_REVIEWS or ratings.nunique() < 2:
        cause = "has too few ratings, or too much alike, to tell what complaints cost"
    else:
        cause = "bears no clear relation to what the reviews say"
    return Orientation(stated, False, f"The column {column!r} {cause}. Problems are ranked by their number of reviews.")


def find_effects(ratings: pd.Series, reviews: pd.Series, causes: pd.Series) -> dict[str, Estimate]:
    """Regress the ratings on some causes, such as reasons. Rare causes, and those that never occur apart, get nothing.

    Args:
        ratings: The rating of each review, by its index.
        reviews: With `causes`, which reviews have which cause. No pair occurs twice.
        causes: Names.
    """
    ratings = ratings.dropna()
    is_rated = reviews.isin(ratings.index)
    counts = causes[is_rated].value_counts()
    cases = np.minimum(counts, len(ratings) - counts)
    cases = cases[cases >= _MIN_CASES].head(min(_MAX_CAUSES, len(ratings) // _REVIEWS_PER_CAUSE))
    if cases.empty:
        return {}
    used = is_rated & causes.isin(cases.index)
    places = ratings.index.get_indexer(reviews[used]), pd.Index(list(cases.index)).get_indexer(causes[used].tolist())
    has_cause = sparse.csr_array((np.ones(used.sum()), places), (len(ratings), len(cases)))
    design = sparse.hstack([np.ones((len(ratings), 1)), has_cause], format="csr")
    effects, errors = (values[1:] for values in _regress(design, ratings.to_numpy()))
    margins = errors * stdtrit(cases.to_numpy() - 1, 0.975)
    return {
        name: Estimate(effect, effect - margin, effect + margin)
        for name, effect, margin in zip(cases.index, (effects.round(10) + 0).tolist(), margins.tolist(), strict=True)
        if np.isfinite(margin)
    }


def _regress(design: sparse.csr_array, ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the least-squares coefficients and their standard errors, which are NaN where columns cannot be told apart.

    The errors are HC3's, since ratings vary unequally, or the classical ones if those are larger: HC3 sees no doubt
    where a few who complain all give one rating. The design is sparse because a dense one can take a gigabyte.
    """
    gram = (design.T @ design).toarray()
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    coefficients = inverse @ (design.T @ ratings)
    residuals = ratings - design @ coefficients
    identified = np.diag(inverse @ gram)
    variance = residuals @ residuals / (len(ratings) - identified.sum())
    blocks = (design[first : first + _BLOCK] for first in range(0, len(ratings), _BLOCK))
    slack = 1 - np.concatenate([np.ravel(block.multiply(block @ inverse).sum(axis=1)) for block in blocks])
    # A review that alone tells two causes apart has a leverage of 1, and so no residual to go by.
    variances = np.where(slack > 1e-8, (residuals / np.maximum(slack, 1e-8)) ** 2, variance)
    robust = np.diag(inverse @ (design.T @ design.multiply(variances[:, None])).toarray() @ inverse)
    errors = np.sqrt(np.maximum(robust, variance * np.diag(inverse)).clip(0))
    return coefficients, np.where(np.isclose(identified, 1), errors, np.nan)


def weigh_costs(counts: pd.Series, effects: dict[str, Estimate], direction: int) -> pd.Series:
    """Give what each cause matters: its count of reviews, times the fall in rating that goes with it.

    An uncertain fall is drawn toward the typical one (empirical Bayes), so that chance puts no rare cause first. Every
    cause costs at least a quarter of the typical fall, so that one which many happy reviews mention is not lost.
    """
    known = pd.DataFrame([effects[name] for name in counts.index if name in effects], columns=list(Estimate._fields))
    known.index = pd.Index([name for name in counts.index if name in effects])
    if known.empty or (typical := np.average(falls := -direction * known.value, weights=counts[known.index])) <= 0:
        return counts.astype(float)
    noise = ((known.high - known.low) / 4) ** 2
    spread = max(np.average((falls - typical) ** 2 - noise, weights=counts[known.index]), (typical / 4) ** 2)
    shrunk = typical + (falls - typical) * spread / (spread + noise)
    return counts * shrunk.clip(lower=typical / 4).reindex(counts.index, fill_value=typical)
