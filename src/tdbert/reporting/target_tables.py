"""The tables of targets: in all, by group and by period. A target's shares are of the reviews that mention it."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd

from .counting import by_target_label, count_reviews, list_reasons, stances, wilson
from .result import Trend, group_column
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
        self._split = pd.Timestamp(since) if since else _middle_day(reviews.date)

    def summary(self, spellings: Mapping[str, Sequence[str]], level: float) -> pd.DataFrame:
        """Give a row for each target, commonest first."""
        table = self._count(self._named, None, level).sort_values("reviews", ascending=False, kind="stable")
        # Not with semicolons, at which Excel splits a line in much of Europe.
        table["spellings"] = [" | ".join(spellings[target]) for target in table.target]
        if "reason" in self._opinions and self._opinions.reason.notna().any():
            table = table.join(list_reasons(self._opinions, "target", table.target), on="target")
        return table.reset_index(drop=True)

    def by_group(self, names: Sequence[str], level: float) -> pd.DataFrame:
        """Give a row for each group of each column, and below it one for each of its targets."""
        parts = [self._count_within(group_column(name), level / len(names)) for name in names]
        return pd.concat(
            [
                part.rename(columns={group_column(name): "group"}).assign(group_by=name)
                for name, part in zip(names, parts, strict=True)
            ],
            ignore_index=True,
        )

    def by_period(self) -> pd.DataFrame:
        """Give a row for each period, named by its first day, and below it one for each of its targets."""
        table = self._count_within("period", None)
        table["any_criticism"] = table.criticism + table.mixed
        table["any_criticism_share"] = table.any_criticism / table.reviews
        return table.assign(period=table.period.astype(object).fillna(NO_DATE)).reset_index(drop=True)

    def _count_within(self, by: str, level: float | None) -> pd.DataFrame:
        wholes = self._opinions[["review", "sentiment", "doubtful"]].assign(target=ALL_TARGETS)
        parts = [self._count(opinions, by, level and level / 2) for opinions in (wholes, self._named)]
        return pd.concat(parts).sort_values("reviews", ascending=False, kind="stable").sort_values(by, kind="stable")

    def _count(self, opinions: pd.DataFrame, by: str | None, level: float | None) -> pd.DataFrame:
        table = count_reviews(opinions, self._reviews, "target", by)[_COUNTS]
        for name in ("praise", "criticism"):
            table[f"{name}_share"] = table[name] / table.reviews
            table[f"{name}_low"], table[f"{name}_high"] = wilson(table[name].to_numpy(), table.reviews.to_numpy())
        if self._trends and level:
            table = table.join(self._judge(opinions, by, self._trends, level))
        return table.reset_index().astype({"target": object})

    def _judge(self, opinions: pd.DataFrame, by: str | None, trends: Trends, level: float) -> pd.DataFrame:
        """Give each target's trend, with the counts that it compares: by default, those of the file's two halves."""
        found = stances(opinions, "target").join(self._reviews[["date", *filter(None, [by])]], on="review")
        earlier, later = found.date < self._split, found.date >= self._split
        halves = [earlier, earlier & found.complains, later, later & found.complains]
        grouped = found.assign(**dict(zip(_HALVES, halves, strict=True))).groupby(
            [by, "target"] if by else "target", observed=True
        )
        table = grouped[_HALVES].sum()
        counts, verdicts = table.to_numpy(copy=True), np.full(len(table), TOO_FEW.direction, object)
        tested = np.flatnonzero(table.earlier_reviews + table.later_reviews >= 2 * MIN_REVIEWS)
        reviews, complains = found.review.to_numpy(), found.complains.to_numpy()
        for place in tested:
            members = grouped.indices[table.index[place]]
            trend = trends.of_values(reviews[members], complains[members], level / len(tested))
            verdicts[place] = better_or_worse(trend)
            if trend.before and trend.after:
                sides = trend.before, trend.after
                counts[place] = [count for side in sides for count in (side.reviews, round(side.value * side.reviews))]
        return pd.DataFrame(counts, table.index, _HALVES).assign(trend=verdicts)


def better_or_worse(trend: Trend) -> str:
    """Word the direction of a share of complaints."""
    return {"rising": "worse", "falling": "better"}.get(trend.direction, trend.direction)


def _middle_day(days: pd.Series) -> pd.Timestamp:
    """Give the first day of the later half of the reviews."""
    counts = days.value_counts().sort_index()
    if len(counts) < 2:
        return pd.Timestamp.max
    return counts.index[1 + (counts.cumsum()[:-1] - counts.sum() / 2).abs().argmin()]
