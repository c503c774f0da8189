"""From mentions to each review's opinion of each target, and the tables that count those."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tdbert.files.spreadsheet import write_csv

from .counting import combine, compare_halves, count
from .dates import PERIODS, choose_period
from .mentions import Mentions

# As a target: the review as a whole. As a group: all groups. As a period or a half: no date.
ALL = UNDATED = -1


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
    """Everything that the page, the CSV files and the terminal show. Tables hold positions in the lists.

    Attributes:
        targets: Each target's spellings, by its name.
        groups: The values of `group_by`, or nothing.
        reviews: The group, date, period and half of each review.
        mentions: The scored predictions, with their review, target and verdict.
        opinions: A row for each review and target that it mentions, and one for `ALL` its targets together.
    """

    targets: dict[str, list[str]]
    groups: list[str]
    timeline: Timeline | None
    reviews: pd.DataFrame
    mentions: pd.DataFrame
    opinions: pd.DataFrame
    by_target: pd.DataFrame = field(init=False)
    by_group: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        self.by_target = self._count(["target"]).sort_values("reviews", ascending=False, kind="stable")
        self.by_group = self._count(["group", "target"]) if self.groups else pd.DataFrame()

    def leaders(self, verdict: str, limit: int) -> pd.DataFrame:
        """Give the targets with the most reviews of a verdict. Of two with as many, the larger share comes first."""
        table = self.by_target.drop(index=ALL)
        return table[table[verdict] > 0].sort_values([verdict, f"{verdict}_share"], ascending=False).head(limit)

    def _count(self, keys: list[str]) -> pd.DataFrame:
        table = count(self.opinions, keys)
        if self.timeline is None:
            return table
        # Whole reviews are tested apart from targets, so that a long list of targets does not blunt their test.
        whole = self.opinions.target == ALL
        return table.join(pd.concat([compare_halves(self.opinions[part], keys) for part in (whole, ~whole)]))


def summarise(
    found: Mentions,
    *,
    targets: dict[str, list[str]],
    verdicts: Mapping[str, int],
    is_grouped: bool,
    dates: Mapping[str, date],
    period: str | None,
) -> Summary:
    """Count `found`, given what its spellings, labels and dates stand for."""
    numbers = {spelling: number for number, spellings in enumerate(targets.values()) for spelling in spellings}
    mentions = found.table.assign(
        review=found.rows.review.to_numpy()[found.table.row],
        target=np.array([numbers.get(spelling, ALL) for spelling in found.spellings])[found.table.spelling],
        verdict=np.array([verdicts[label] for label in found.labels])[found.table.label],
    )
    days = pd.to_datetime([dates.get(value) for value in found.dates])
    reviews = found.rows.assign(date=days[found.rows.date]).groupby("review").first()
    reviews = reviews.assign(period=UNDATED, half=UNDATED)
    timeline = _place_in_time(reviews, period) if dates else None
    opinions = pd.concat([combine(mentions, ["review", "target"]), combine(mentions, ["review"]).assign(target=ALL)])
    opinions = opinions.join(reviews[["group", "period", "half"]], on="review").reset_index(drop=True)
    groups = [name or "(blank)" for name in found.groups] if is_grouped else []
    return Summary(targets, groups, timeline, reviews, mentions, opinions)


def _place_in_time(reviews: pd.DataFrame, period: str | None) -> Timeline:
    """Fill in each review's period and half. The halves meet between two periods, as evenly as they can."""
    days = reviews.date.dropna()
    period = period or choose_period(days)
    numbers, periods = pd.factorize(days.dt.to_period(PERIODS[period]), sort=True)
    split = 1 + int(np.abs(np.bincount(numbers).cumsum() - len(days) / 2).argmin())
    reviews.loc[days.index, "period"] = numbers
    reviews.loc[days.index, "half"] = (numbers >= split).astype(int)
    form = {"month": "%b %Y", "quarter": "Q%q %Y", "year": "%Y"}.get(period, "%d %b %Y")
    names = ["the week of " * (period == "week") + each.asfreq("D", "start").strftime(form) for each in periods]
    return Timeline(period, list(periods.start_time.strftime("%Y-%m-%d")), names, split, len(reviews) - len(days))


def summary_table(summary: Summary) -> pd.DataFrame:
    """Give a row for each target, commonest first."""
    table = summary.by_target.drop(index=ALL).reset_index()
    # Not with semicolons, at which Excel splits a line in much of Europe.
    spellings = [" | ".join(own) for own in summary.targets.values()]
    return _name(summary, table.assign(spellings=[spellings[target] for target in table.target]))


def group_table(summary: Summary) -> pd.DataFrame:
    """Give a row for each group, and below it one for each of its targets."""
    table = summary.by_group.reset_index().sort_values(["group", "reviews", "target"], ascending=[True, False, True])
    return _name(summary, table.assign(group=[summary.groups[group] for group in table.group]))


def period_table(summary: Summary) -> pd.DataFrame:
    """Give a row for each period, named by its first day, and below it one for each of its targets."""
    starts = dict(enumerate(summary.timeline.starts if summary.timeline else [])) | {UNDATED: "(no date)"}
    table = count(summary.opinions, ["period", "target"]).reset_index()
    table = table.sort_values(["period", "reviews", "target"], ascending=[True, False, True])
    return _name(summary, table.assign(period=table.period.map(starts)))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write one of these tables."""
    write_csv(path, chain([table.columns], table.round(4).itertuples(index=False)))


def _name(summary: Summary, table: pd.DataFrame) -> pd.DataFrame:
    names = dict(enumerate(summary.targets)) | {ALL: "(all targets)"}
    return table.assign(target=table.target.map(names))
