"""Which labels are praise and criticism, counts of reviews with their intervals, and whether criticism has grown."""

from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from tdbert.data.label_set import label_key
from tdbert.files.quoting import quote, quote_all
from tdbert.options import OptionError, option

# Bits, so that praise and criticism together make mixed.
NEUTRAL, PRAISE, CRITICISM, MIXED = range(4)
VERDICTS = ("neutral", "praise", "criticism", "mixed")

_KNOWN = {
    **dict.fromkeys(("positive", "pos", "very positive"), PRAISE),
    **dict.fromkeys(("negative", "neg", "very negative"), CRITICISM),
    **dict.fromkeys(("neutral", "neu"), NEUTRAL),
    **dict.fromkeys(("conflict", "mixed"), MIXED),
}
_Z = NormalDist().inv_cdf(0.975)
# With fewer reviews on either side, the normal approximation behind the test is poor.
MIN_REVIEWS_TO_COMPARE = 20
TOO_FEW = "too few reviews"


def decide_verdicts(
    labels: Iterable[str], praise: str | Sequence[str] | None, criticism: str | Sequence[str] | None
) -> dict[str, int]:
    """Give each label's verdict. Once either flag is given, a user's own labels that neither names are neutral."""
    keys = {label: label_key(label) for label in labels}
    named: dict[str, int] = {}
    for verdict, given in ((PRAISE, praise), (CRITICISM, criticism)):
        for label in filter(str.strip, given.split(",") if isinstance(given, str) else map(str, given or ())):
            if label_key(label) not in keys.values():
                name = VERDICTS[verdict]
                raise OptionError(name, f"{option(name)} names {quote(label)}, but the labels are {quote_all(keys)}.")
            if named.setdefault(label_key(label), verdict) != verdict:
                raise ValueError(
                    f"{quote(label)} is in both {option('praise')} and {option('criticism')}. Take it out of one."
                )
    if not named and any(key not in _KNOWN for key in keys.values()):
        raise OptionError(
            "praise",
            f"The labels are {quote_all(keys)}.",
            f"Say which are praise and which are criticism, as in {option('praise', 'good,great')} "
            f"{option('criticism', 'bad')}. The rest count as neutral.",
        )
    return {label: (_KNOWN | named).get(key, NEUTRAL) for label, key in keys.items()}


def signs_of(verdicts: pd.Series) -> pd.Series:
    """Give 1 for praise, -1 for criticism, and 0 for neutral or mixed."""
    return (verdicts & PRAISE > 0).astype(int) - (verdicts & CRITICISM > 0)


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
