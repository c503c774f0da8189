"""What a complaint costs: the difference in rating that goes with it, other things held equal."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betainc, stdtrit

from tdbert.data.rating_scale import Scale

from .result import Estimate
from .significance import MIN_REVIEWS

# A cause needs this many reviews with it, and this many without, for a reliable confidence interval.
_MIN_CASES = 5
_MAX_CAUSES, _REVIEWS_PER_CAUSE = 400, 5
# Ratings track the texts if their correlation has a p-value below the first, and an R squared of at least the second.
_LEVEL, _LEAST_EXPLAINED = 0.01, 0.005
_BLOCK = 10_000


class Orientation(NamedTuple):
    """Which end of a scale is best (1 the top, -1 the bottom, 0 unknown), and whether the ratings track the texts."""

    direction: int
    tracks_text: bool
    warning: str | None


def orient_ratings(ratings: pd.Series, sentiment: pd.Series, column: str, scale: Scale | None) -> Orientation:
    """Correlate the ratings with each review's net `sentiment`: its praise minus its criticism."""
    ratings = ratings.dropna()
    sentiment, found = sentiment[ratings.index], 0
    if ratings.nunique() > 1 and sentiment.nunique() > 1 and len(ratings) > 2:
        # Take the stronger: Spearman's is robust to outliers, and Pearson's has more power where many ratings tie.
        correlation = max(sentiment.rank().corr(ratings.rank()), sentiment.corr(ratings), key=abs)
        # The two-sided test of Spearman's and Pearson's correlations. `scipy.stats` takes half a second to import.
        p_value = betainc(len(ratings) / 2 - 1, 0.5, 1 - correlation**2)
        if p_value < _LEVEL and correlation**2 >= _LEAST_EXPLAINED:
            found = int(np.sign(correlation))
    stated = int(np.sign(scale.best - scale.worst)) if scale else 0
    if found and found != -stated:
        why = "as was stated" if stated else "since it is higher where reviews complain"
        warning = f"In the column {column!r}, lower is read as better, {why}." if found < 0 else None
        return Orientation(found, True, warning)
    if found:
        cause, stated = "is better where reviews complain more, by the scale that was given", 0
    elif len(ratings) < MIN_REVIEWS or ratings.nunique() < 2:
        cause = "has too few ratings, or too little variation, to tell what complaints cost"
    else:
        cause = "bears no clear relation to what the reviews say"
    return Orientation(stated, False, f"The column {column!r} {cause}. Problems are ranked by their number of reviews.")


def find_effects(ratings: pd.Series, reviews: pd.Series, causes: pd.Series) -> dict[str, Estimate]:
    """Regress the ratings on some causes, such as reasons. Rare and perfectly collinear causes are left out.

    Args:
        ratings: The rating of each review, by its index.
        reviews: The review of each (review, cause) pair. No pair occurs twice.
        causes: The name of each pair's cause.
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
    effects = effects.round(10) + 0  # Adding 0 turns -0.0 into 0.0.
    margins = errors * stdtrit(cases.to_numpy() - 1, 0.975)
    return {
        name: Estimate(effect, effect - margin, effect + margin)
        for name, effect, margin in zip(cases.index, effects.tolist(), margins.tolist(), strict=True)
        if np.isfinite(margin)
    }


def _regress(design: sparse.csr_array, ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least-squares coefficients and their standard errors, which are NaN for collinear columns.

    The errors are heteroscedasticity-robust (HC3), or the classical ones if those are larger: HC3 is too small if a
    cause's few reviews all give the same rating. The design is sparse because a dense one can take a gigabyte.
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
    """Return each cause's weight for ranking: its count of reviews, times the fall in rating that goes with it.

    An uncertain fall is shrunk toward the typical one (empirical Bayes), so that noise puts no rare cause first. Every
    cause costs at least a quarter of the typical fall, so that one which many happy reviews mention is not lost.
    """
    known = pd.DataFrame([effects[name] for name in counts.index if name in effects], columns=list(Estimate._fields))
    known.index = pd.Index([name for name in counts.index if name in effects])
    falls = -direction * known.value
    typical = 0 if known.empty else np.average(falls, weights=counts[known.index])
    if typical <= 0:
        return counts.astype(float)
    noise = ((known.high - known.low) / 4) ** 2  # A 95% interval is about four standard errors wide.
    spread = max(np.average((falls - typical) ** 2 - noise, weights=counts[known.index]), (typical / 4) ** 2)
    shrunk = typical + (falls - typical) * spread / (spread + noise)
    return counts * shrunk.clip(lower=typical / 4).reindex(counts.index, fill_value=typical)
