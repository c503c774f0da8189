"""Counts of reviews, their intervals, and whether criticism has grown."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from tdbert.reporting.verdicts import CRITICISM, PRAISE, VERDICTS

_Z = NormalDist().inv_cdf(0.975)
# With fewer reviews on either side, the normal approximation behind the test is poor.
MIN_REVIEWS_TO_COMPARE = 20
TOO_FEW = "too few reviews"


def combine(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Give one verdict for each value of `keys`, however often it is mentioned. It is doubtful if all mentions are."""
    bits = table[keys].assign(praise=table.verdict & PRAISE, criticism=table.verdict & CRITICISM)
    found = bits.assign(sure=table.doubtful == 0).groupby(keys, as_index=False).max()
    return found[keys].assign(verdict=found.praise | found.criticism, doubtful=~found.sure)


def count(opinions: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Count the reviews of each verdict, for each value of `keys`, with 95% intervals for praise and criticism."""
    ones = {name: opinions.verdict == verdict for verdict, name in enumerate(VERDICTS)}
    table = opinions[keys].assign(reviews=1, **ones, doubtful=opinions.doubtful).groupby(keys).sum()
    table = table[["reviews", "praise", "criticism", "mixed", "neutral", "doubtful"]]
    for name in ("praise", "criticism"):
        table[f"{name}_share"] = table[name] / table.reviews
        table[f"{name}_low"], table[f"{name}_high"] = _wilson(table[name], table.reviews)
    return table


def compare_halves(opinions: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Compare the share of reviews with any criticism, between the earlier reviews and the later.

    `trend` is "worse" or "better" where a two-proportion z-test says so at 5%, after Bonferroni's correction: among
    a thousand targets that did not change, fifty would otherwise seem to.
    """
    critical = (opinions.verdict & CRITICISM) > 0
    earlier, later = opinions.half == 0, opinions.half == 1
    table = opinions[keys].assign(
        earlier_reviews=earlier,
        earlier_critical=earlier & critical,
        later_reviews=later,
        later_critical=later & critical,
    )
    table = table.groupby(keys).sum()
    tested = table[np.minimum(table.earlier_reviews, table.later_reviews) >= MIN_REVIEWS_TO_COMPARE]
    pooled = (tested.earlier_critical + tested.later_critical) / (tested.earlier_reviews + tested.later_reviews)
    change = tested.later_critical / tested.later_reviews - tested.earlier_critical / tested.earlier_reviews
    z = change / np.sqrt(pooled * (1 - pooled) * (1 / tested.earlier_reviews + 1 / tested.later_reviews))
    limit = NormalDist().inv_cdf(1 - 0.025 / max(len(tested), 1))
    trend = pd.Series(np.select([z > limit, z < -limit], ["worse", "better"], "no clear change"), index=tested.index)
    return table.assign(trend=trend.reindex(table.index, fill_value=TOO_FEW))


def _wilson(hits: pd.Series, total: pd.Series) -> tuple[pd.Series, pd.Series]:
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * np.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return (centre - margin).clip(lower=0), (centre + margin).clip(upper=1)
