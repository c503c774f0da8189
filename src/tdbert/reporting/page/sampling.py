"""Choosing the reviews whose texts the page holds."""

import zlib

import numpy as np
import pandas as pd

from tdbert.reporting.result import Report

MAX_REVIEWS = 20_000
# The limit on a sample's compressed texts. Base64 adds a third, and the columns of 100,000 long reviews about 7 MB.
_SAMPLE_BYTES = 5_000_000
_PER_REASON, _PER_TARGET, _TARGETS = 20, 3, 500


def choose_reviews(report: Report) -> pd.Index:
    """Return all reviews or, of more than `MAX_REVIEWS`, a sample in which even small counts have some to open."""
    reviews, opinions = report.reviews, report.opinions
    if len(reviews) <= MAX_REVIEWS:
        return reviews.index
    shuffled = pd.Series(np.random.default_rng(0).permutation(len(reviews)))
    candidates = opinions[["review", "reason", "target", "target_sentiment"]].sample(frac=1, random_state=0)
    candidates = candidates.join(reviews[[comparison.column for comparison in report.comparisons]], on="review")
    common = candidates[candidates.target.isin(report.targets.target.head(_TARGETS))]
    needed = pd.concat(
        [
            opinions.review[[example for reason in report.reasons for example in reason.examples]],
            _first(candidates, ["reason"], _PER_REASON),
            _first(common, ["target", "target_sentiment"], _PER_TARGET),
            *(_first(candidates, ["reason", comparison.column], 1) for comparison in report.comparisons),
        ]
    )
    chosen = pd.concat([needed.drop_duplicates().head(MAX_REVIEWS // 2), shuffled]).drop_duplicates().head(MAX_REVIEWS)
    fits = _compressed_sizes(reviews.text.take(chosen)).cumsum() <= _SAMPLE_BYTES
    return pd.Index(chosen[fits]).sort_values()


def _first(opinions: pd.DataFrame, keys: list[str], count: int) -> pd.Series:
    """Return `count` reviews for each value of the `keys`: the first of each, then the second of each, and so on."""
    turns = opinions.dropna(subset=keys).groupby(keys, observed=True).cumcount()
    return opinions.review[turns[turns < count].sort_values(kind="stable").index]


def _compressed_sizes(texts: pd.Series) -> np.ndarray:
    """Return about how many bytes each text adds. The compressor buffers, so only running totals are meaningful."""
    compressor = zlib.compressobj()
    return np.array([len(compressor.compress(text.encode(errors="replace"))) for text in texts])
