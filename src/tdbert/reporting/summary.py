"""From mentions to each review's opinion of each target and topic, and the counts of those."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from .counting import combine, compare_halves, count
from .dates import PERIODS, choose_period
from .mentions import NONE, LeftOut, Mentions

# As a target: the review as a whole. As a group: all groups. As a period or a half: no date.
ALL = UNDATED = -1
_MARK = ["row", "review", "target", "verdict", "doubtful", "start", "end"]


def topic_id(number: Any) -> Any:
    """Give what stands for a topic among the targets, or the reverse. Topics are counted and quoted as targets are."""
    return ALL - 1 - number


@dataclass
class Timeline:
    """The periods that have reviews, in order. The later half of the reviews starts at `starts[split]`."""

    period: str
    starts: list[str]
    names: list[str]
    split: int
    undated: int


@dataclass
class Summary:
    """Everything that the page, the tables and the terminal count. Tables hold positions in the lists.

    Attributes:
        targets: Each target's spellings, by its name.
        topics: The topics' names, or nothing.
        groups: The values of `group_by`, or nothing.
        reviews: The group, date, rating, period and half of each review.
        mentions: The scored predictions, with their review, target and verdict.
        items: The same for each opinion, and each target that has none, with its topic and reason.
        opinions: A row for each review and each target or topic that it has, and one for `ALL` of them together.
    """

    targets: dict[str, list[str]]
    topics: list[str]
    groups: list[str]
    timeline: Timeline | None
    reviews: pd.DataFrame
    mentions: pd.DataFrame
    items: pd.DataFrame
    opinions: pd.DataFrame = field(init=False)
    by_target: pd.DataFrame = field(init=False)
    by_group: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        wholes = combine(pd.concat([self.mentions[_MARK], self.items[_MARK]]), ["review"]).assign(target=ALL)
        parts = [combine(marks, ["review", "target"]) for marks in (self.mentions, self.topic_items)]
        opinions = pd.concat([*parts, wholes]).join(self.reviews[["group", "period", "half"]], on="review")
        self.opinions = opinions.reset_index(drop=True)
        self.by_target = self._count(["target"]).sort_values("reviews", ascending=False, kind="stable")
        self.by_group = self._count(["group", "target"]) if self.groups else pd.DataFrame()

    @property
    def topic_items(self) -> pd.DataFrame:
        """The items, with their topics in the place of their targets."""
        items = self.items[self.items.topic != NONE]
        return items.assign(target=topic_id(items.topic))

    def name(self, target: int) -> str:
        """Name a topic, or all targets."""
        return "(all targets)" if target == ALL else self.topics[topic_id(target)]

    def leaders(self, verdict: str, limit: int) -> pd.DataFrame:
        """Give the targets with the most reviews of a verdict. Of two with as many, the larger share comes first."""
        table = self.by_target[self.by_target.index > ALL]
        return table[table[verdict] > 0].sort_values([verdict, f"{verdict}_share"], ascending=False).head(limit)

    def _count(self, keys: list[str]) -> pd.DataFrame:
        table = count(self.opinions, keys)
        if self.timeline is None:
            return table
        # Whole reviews and topics are tested apart from targets, so that a long list does not blunt their test.
        kinds = self.opinions.groupby(np.sign(self.opinions.target - ALL))
        return table.join(pd.concat([compare_halves(part, keys) for _, part in kinds]))


def place_items(found: Mentions, targets: dict[str, list[str]], verdicts: Mapping[str, int]) -> list[pd.DataFrame]:
    """Give the mentions and the items their review, target and verdict. An unnamed one's target is `NONE`."""
    numbers = {spelling: number for number, spellings in enumerate(targets.values()) for spelling in spellings}
    target_of = np.array([*(numbers.get(spelling, NONE) for spelling in found.spellings), NONE])
    verdict_of = np.array([verdicts[label] for label in found.labels])
    review_of = found.rows.review.to_numpy()
    tables = (marks.reset_index(drop=True) for marks in (found.table, found.items))
    return [
        marks.assign(review=review_of[marks.row], target=target_of[marks.spelling], verdict=verdict_of[marks.label])
        for marks in tables
    ]


def place_reviews(
    found: Mentions, dates: Mapping[str, date], ratings: Mapping[str, float], period: str | None
) -> tuple[pd.DataFrame, Timeline | None]:
    """Give each review its date, rating, period and half. The halves meet between two periods, near the middle."""
    days = pd.to_datetime([dates.get(value) for value in found.dates])
    marks = np.array([ratings.get(value, np.nan) for value in found.ratings])
    rows = found.rows.assign(date=days[found.rows.date], rating=marks[found.rows.rating])
    # A row without a text may still hold its review's date or rating.
    rows = rows[rows.review.isin(rows.review[rows.left_out == LeftOut.NO])].sort_values("left_out", kind="stable")
    reviews = rows.groupby("review")[["group", "date", "rating", "text"]].first().assign(period=UNDATED, half=UNDATED)
    if (dated := reviews.date.dropna()).empty:
        return reviews, None
    period = period or choose_period(dated)
    numbers, periods = pd.factorize(dated.dt.to_period(PERIODS[period]), sort=True)
    split = 1 + int(np.abs(np.bincount(numbers).cumsum() - len(dated) / 2).argmin())
    reviews.loc[dated.index, "period"] = numbers
    reviews.loc[dated.index, "half"] = (numbers >= split).astype(int)
    form = {"month": "%b %Y", "quarter": "Q%q %Y", "year": "%Y"}.get(period, "%d %b %Y")
    names = ["the week of " * (period == "week") + each.asfreq("D", "start").strftime(form) for each in periods]
    starts = list(periods.start_time.strftime("%Y-%m-%d"))
    return reviews, Timeline(period, starts, names, split, len(reviews) - len(dated))
