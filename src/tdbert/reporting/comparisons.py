"""Clear differences: between recent reviews and those just before, and between a group and the rest."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from .counting import MIN_REVIEWS_TO_COMPARE, TOO_FEW

# Stricter than is usual, because a page makes several such comparisons, and should be quiet if nothing has changed.
LEVEL = 0.01
NO_CHANGE = "no clear change"
# For a rating of which it is not known which end is best.
NO_VERDICT = "no verdict"
# Without `since`, these last shares of the reviews are each tried as "recent".
_RECENT_SHARES = (1 / 4, 1 / 10, 1 / 25)
# An old rise is left out by comparing with no more than this many times as many reviews.
_BASELINE = 2
_COLUMNS = ["before", "recent", "before_reviews", "recent_reviews", "change"]


class Recent(NamedTuple):
    """The reviews from `since` on, against those from `start` up to then. `table` has a row for each measure."""

    start: date
    since: date
    table: pd.DataFrame


def compare_recent(days: pd.Series, whole: pd.DataFrame, topics: pd.DataFrame, since: date | None) -> Recent | None:
    """Compare the mean of each column, in which more is worse and NaN unknown, or give `None` if a side is empty.

    Without `since`, the date is the one at which a measure of `whole` reviews changes most clearly, or else a topic.
    """
    days = days.dropna().sort_values(kind="stable")
    shares = () if since or days.empty else _RECENT_SHARES
    cuts = [pd.Timestamp(since)] if since else [_cut(days, share) for share in shares]
    tried = []
    for cut in dict.fromkeys(cuts):
        recent, earlier = days[days >= cut], days[days < cut]
        if len(recent) and len(earlier):
            before = earlier[earlier >= earlier.iloc[-min(_BASELINE * max(len(recent), 50), len(earlier))]]
            tried.append(
                (
                    before.iloc[0],
                    cut,
                    [_compare(own.loc[before.index], own.loc[recent.index]) for own in (whole, topics)],
                )
            )
    if not tried:
        return None
    judged = [(start, cut, [_judged(table, LEVEL / len(tried)) for table in own]) for start, cut, own in tried]

    def clarity(tables: list[pd.DataFrame]) -> list[float]:
        clear = (table.p[table.change == change] for change in ("worse", "better") for table in tables)
        return [own.min() if len(own) else 1 for own in clear]

    start, cut, tables = min(judged, key=lambda own: clarity(own[2]))
    return Recent(start.date(), cut.date(), pd.concat(tables)[_COLUMNS])


def _cut(days: pd.Series, share: float) -> pd.Timestamp:
    cut = days.iloc[max(min(int(len(days) * (1 - share)), len(days) - MIN_REVIEWS_TO_COMPARE), len(days) // 2)]
    return cut if cut > days.iloc[0] else days[days > cut].min()  # Where most reviews share the first date.


def compare_groups(groups: pd.Series, complaints: pd.DataFrame) -> pd.DataFrame:
    """Give each group's share of reviews that complain of each topic, and whether that is "more" or "fewer"."""
    hits = complaints.groupby(groups).sum().rename_axis(index="group", columns="topic").stack()
    table = hits.rename("complaints").reset_index()
    table["reviews"] = table.group.map(groups.value_counts())
    others, rest = table.topic.map(complaints.sum()) - table.complaints, len(groups) - table.reviews
    p = _exact(table.complaints, table.reviews, others, rest)
    tested = np.minimum(table.reviews, rest) >= MIN_REVIEWS_TO_COMPARE
    is_clear = tested & (p < LEVEL / max(tested.sum(), 1))
    is_more = table.complaints * rest > others * table.reviews
    difference = np.select([is_clear & is_more, is_clear], ["more", "fewer"], "")
    return table.assign(share=table.complaints / table.reviews, difference=difference)


def _compare(before: pd.DataFrame, recent: pd.DataFrame) -> pd.DataFrame:
    from scipy import stats

    before, recent = before.astype(float), recent.astype(float)
    sizes = {"before_reviews": before.count(), "recent_reviews": recent.count()}
    table = pd.DataFrame({"before": before.mean(), "recent": recent.mean(), **sizes})
    is_binary = pd.concat([before, recent]).abs().fillna(0).isin([0, 1]).all()
    exact = _exact(recent.abs().sum(), recent.count(), before.abs().sum(), before.count())
    sides = np.array([(side.mean(), side.std().clip(lower=1e-9), side.count()) for side in (before, recent)], float)
    with np.errstate(divide="ignore", invalid="ignore"):
        welch = stats.ttest_ind_from_stats(*sides[0], *sides[1], equal_var=False).pvalue
    is_tested = np.minimum(table.before_reviews, table.recent_reviews) >= MIN_REVIEWS_TO_COMPARE
    return table.assign(p=np.where(is_tested, np.where(is_binary, exact, welch), np.nan))


def _judged(table: pd.DataFrame, limit: float) -> pd.DataFrame:
    is_clear = table.p < limit / max(table.p.count(), 1)
    cases = [table.p.isna(), is_clear & (table.recent > table.before), is_clear]
    return table.assign(change=np.select(cases, [TOO_FEW, "worse", "better"], NO_CHANGE))


def _exact(hits: pd.Series, total: pd.Series, other_hits: pd.Series, other_total: pd.Series) -> np.ndarray:
    """Fisher's exact test, two-sided. A normal approximation would flag rare topics too often."""
    from scipy.stats import hypergeom

    hits, total, other_hits, other_total = (own.to_numpy(float) for own in (hits, total, other_hits, other_total))
    chance = hypergeom(total + other_total, hits + other_hits, total)
    return np.nan_to_num(np.minimum(1, 2 * np.minimum(chance.cdf(hits), chance.sf(hits - 1))), nan=1)
