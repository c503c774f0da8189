"""Counting reviews. A review counts once for a reason, topic or target, however often it speaks of it."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pandas as pd

from .result import COMPLAINING, PRAISING, Estimate

_Z = NormalDist().inv_cdf(0.975)


def stances(opinions: pd.DataFrame, of: str | None) -> pd.DataFrame:
    """Reduce the opinions to one row per review and value of the column `of`, or per review if `of` is `None`.

    `complains`, `likes` and `is_sure` (not doubtful) are true if they hold for any of the row's opinions.
    """
    keys = ["review", of] if of else ["review"]
    marks = opinions[keys].assign(
        complains=opinions.sentiment.isin(COMPLAINING),
        likes=opinions.sentiment.isin(PRAISING),
        is_sure=~opinions.doubtful,
    )
    return marks.groupby(keys, observed=True, as_index=False).max()


def count_reviews(opinions: pd.DataFrame, reviews: pd.DataFrame, of: str | None, by: str | None = None) -> pd.DataFrame:
    """Count the reviews that have each value of a column of `opinions`, for each value of a column of `reviews`.

    Args:
        opinions: The table of opinions, or some of its rows.
        reviews: The table of reviews.
        of: Such as "reason", "topic" or "target". With `None`, all of a review's opinions are taken together.
        by: Such as "period", or a group's column. Its missing values are counted too.

    Returns:
        Indexed by `by` and `of`, a row for each pair that occurs. `reviews` is split into `praise`, `criticism`,
        `mixed` and `neutral`. `complaints` and `likes` both include the mixed. `doubtful` have only doubtful opinions.
        `base` is the number of all reviews with that value of `by`.
    """
    found = stances(opinions, of)
    complains, likes = found.complains, found.likes
    counts = pd.DataFrame(
        {
            "reviews": 1,
            "praise": likes & ~complains,
            "criticism": complains & ~likes,
            "mixed": complains & likes,
            "neutral": ~complains & ~likes,
            "doubtful": ~found.is_sure,
            "complaints": complains,
            "likes": likes,
        }
    )
    keys, sizes = [found[of]] if of else [], pd.Series(len(reviews), reviews.index)
    if by:
        keys.insert(0, reviews[by].take(found.review).set_axis(found.index))
        sizes = sizes.groupby(reviews[by], observed=True, dropna=False).transform("size")
    grouping = {"by": keys or np.zeros(len(found), int), "observed": True, "dropna": False}
    return counts.groupby(**grouping).sum().assign(base=found.review.map(sizes).groupby(**grouping).first())


def list_reasons(opinions: pd.DataFrame, of: str, names: Iterable[str]) -> pd.DataFrame:
    """Return the five commonest reasons for and against each target or topic, as in "Too small (84) | ..."."""
    table = pd.DataFrame(index=pd.Index(list(names), dtype=object))
    for column, sentiments in (("criticism_reasons", COMPLAINING), ("praise_reasons", ["praise"])):
        given = opinions.loc[opinions.sentiment.isin(sentiments), [of, "reason", "review"]].drop_duplicates()
        counts = given.groupby([of, "reason"], observed=True).size().sort_values(ascending=False, kind="stable")
        listed: dict[str, list[str]] = {}
        for (name, reason), count in counts.groupby(of, observed=True).head(5).items():
            listed.setdefault(name, []).append(f"{reason} ({count})")
        table[column] = [" | ".join(listed.get(name, ())) for name in table.index]
    return table


def by_target_label(opinions: pd.DataFrame) -> pd.DataFrame:
    """Return the opinions as targets are counted: each with its target's own label."""
    named = opinions[["review", "target"]]
    return named.assign(sentiment=opinions.target_sentiment, doubtful=opinions.target_doubtful)


def net_sentiment(opinions: pd.DataFrame, reviews: pd.DataFrame) -> pd.Series:
    """Return each review's number of praising opinions minus its number of complaining ones."""
    signs = opinions.sentiment.isin(PRAISING).astype(int) - opinions.sentiment.isin(COMPLAINING)
    return signs.groupby(opinions.review).sum().reindex(reviews.index, fill_value=0)


def share_of(count: int, base: int) -> Estimate:
    """Return a share with its Wilson interval."""
    low, high = wilson(np.asarray(count), np.asarray(base))
    return Estimate(count / base, float(low), float(high))


def wilson(counts: np.ndarray, bases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of the 95% Wilson intervals of shares."""
    centre = (counts + _Z**2 / 2) / (bases + _Z**2)
    margin = _Z * np.sqrt(counts * (bases - counts) / bases + _Z**2 / 4) / (bases + _Z**2)
    return np.maximum(centre - margin, 0), np.minimum(centre + margin, 1)
