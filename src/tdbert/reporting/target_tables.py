"""The tables of targets: in all, by group and by period. A target's shares are of the reviews that mention it."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd

from .counting import by_target_label, count_reviews, list_reasons, stances, wilson
from .result import Comparison, Trend
from .significance import MIN_REVIEWS
from .trends import TOO_FEW, Trends

ALL_TARGETS, NO_DATE = "(all targets)", "(no date)"
_COUNTS = ["reviews", "praise", "criticism", "mixed", "neutral", "doubtful"]
_HALVES = ["earlier_reviews", "earlier_critical", "later_reviews", "later_critical"]


class TargetTables:
    """Makes the tables. `trends` is missing without dates."""

    def __init__(
        self, reviews: pd.DataFrame, opinions: pd.DataFrame, trends: Trends | None, since: date | None
    ) -> None:
        self._reviews, self._opinions, self._trends = reviews, opinions, trends
        self._named = by_target_label(opinions[opinions.target.notna()])
        self._all_targets = opinions[["review", "sentiment", "doubtful"]].assign(target=ALL_TARGETS)
        self._split = pd.Timestamp(since) if since else _middle_day(reviews.date)

    def summary(self, spellings: Mapping[str, Sequence[str]], level: float) -> pd.DataFrame:
        """Return a row for each target, commonest first."""
        table = self._count(self._named, None)
        if self._trends:
            table = table.join(self._test_trends(self._named, None, self._trends, level))
        table = _commonest_first([table]).reset_index(drop=True)
        # Not with semicolons, at which Excel splits a line in much of Europe.
        table["spellings"] = [" | ".join(spellings[target]) for target in table.target]
        if self._opinions.reason.notna().any():
            table = table.join(list_reasons(self._opinions, "target", table.target), on="target")
        return table

    def by_group(self, comparisons: Sequence[Comparison], level: float) -> pd.DataFrame:
        """Return a row for each group of each column, and below it one for each of its targets."""
        tables = []
        for comparison in comparisons:
            by = comparison.column
            totals, named = self._count(self._all_targets, by), self._count(self._named, by)
            if self._trends:
                decided: dict[Hashable, Trend] = {
                    (group.name, ALL_TARGETS): group.trend for group in comparison.groups if group.trend
                }
                totals = totals.join(_with_trends(self._halves(self._all_targets, by)[0], decided))
                named = named.join(self._test_trends(self._named, by, self._trends, level / len(comparisons)))
            table = _commonest_first([totals, named]).sort_values(by, kind="stable")
            tables.append(table.rename(columns={by: "group"}).assign(group_by=comparison.name))
        return pd.concat(tables, ignore_index=True)

    def by_period(self) -> pd.DataFrame:
        """Return a row for each period, named by its first day, and below it one for each of its targets."""
        table = _commonest_first([self._count(self._all_targets, "period"), self._count(self._named, "period")])
        table = table.sort_values("period", kind="stable", ignore_index=True)
        table["any_criticism"] = table.criticism + table.mixed
        table["any_criticism_share"] = table.any_criticism / table.reviews
        return table.assign(period=table.period.astype(object).fillna(NO_DATE))

    def _count(self, opinions: pd.DataFrame, by: str | None) -> pd.DataFrame:
        table = count_reviews(opinions, self._reviews, "target", by)[_COUNTS]
        for name in ("praise", "criticism"):
            table[f"{name}_share"] = table[name] / table.reviews
            table[f"{name}_low"], table[f"{name}_high"] = wilson(table[name].to_numpy(), table.reviews.to_numpy())
        return table

    def _halves(self, opinions: pd.DataFrame, by: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Count each target in the earlier and the later half of the file. Also give each review's stance on it."""
        keys = [by, "target"] if by else ["target"]
        found = stances(opinions, "target").join(self._reviews[["date", *keys[:-1]]], on="review")
        earlier, later = found.date < self._split, found.date >= self._split
        halves = dict(zip(_HALVES, [earlier, earlier & found.complains, later, later & found.complains], strict=True))
        return found.assign(**halves).groupby(keys, observed=True)[_HALVES].sum(), found

    def _test_trends(self, opinions: pd.DataFrame, by: str | None, trends: Trends, level: float) -> pd.DataFrame:
        halves, found = self._halves(opinions, by)
        tested = halves.index[halves.earlier_reviews + halves.later_reviews >= 2 * MIN_REVIEWS]
        members = found.groupby([by, "target"] if by else "target", observed=True).indices
        reviews, complains = found.review.to_numpy(), found.complains.to_numpy()
        return _with_trends(
            halves,
            {
                key: trends.of_values(reviews[members[key]], complains[members[key]], level / len(tested))
                for key in tested
            },
        )


def _commonest_first(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([table.reset_index().astype({"target": object}) for table in tables])
    return table.sort_values("reviews", ascending=False, kind="stable")


def _with_trends(halves: pd.DataFrame, trends: Mapping[Hashable, Trend]) -> pd.DataFrame:
    """Add the verdicts, and put the two stretches that each compares in place of the file's halves."""
    counts, verdicts = halves.to_numpy(copy=True), np.full(len(halves), TOO_FEW.direction, object)
    for place in np.flatnonzero(halves.index.isin(list(trends))) if trends else ():
        trend = trends[halves.index[place]]
        verdicts[place] = better_or_worse(trend)
        if trend.before and trend.after:
            sides = trend.before, trend.after
            counts[place] = [count for side in sides for count in (side.reviews, round(side.value * side.reviews))]
    return pd.DataFrame(counts, halves.index, _HALVES).assign(trend=verdicts)


def better_or_worse(trend: Trend) -> str:
    """Describe a trend in complaints: a rise is "worse", and a fall is "better"."""
    return {"rising": "worse", "falling": "better"}.get(trend.direction, trend.direction)


def _middle_day(days: pd.Series) -> pd.Timestamp:
    """Return the first day of the later half of the reviews."""
    counts = days.value_counts().sort_index()
    if len(counts) < 2:
        return pd.Timestamp.max
    return counts.index[1 + (counts.cumsum()[:-1] - counts.sum() / 2).abs().argmin()]
