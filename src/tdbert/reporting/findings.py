"""What the counts come to: the reasons, what to fix first, what to keep, and what has changed."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from .comparisons import NO_VERDICT, Recent, compare_groups, compare_recent
from .counting import CRITICISM, signs_of
from .effects import COLUMNS, MIN_COMPLAINTS, Effects, Rating, find_effects
from .mentions import NONE
from .summary import ALL, Summary, topic_id

TO_FIX, TO_KEEP = 5, 3
# A topic with this many times as much praise as criticism is plainly liked.
_MOSTLY = 5
# Among the measures of a comparison, which are otherwise `ALL` and the topics.
RATING = 0
# The page compares within so many of the largest groups.
MAX_GROUPS = 50


@dataclass
class Said:
    """The texts behind the items' numbers. `general` has the reasons that are only a verdict, such as "terrible"."""

    spellings: list[str]
    labels: list[str]
    wordings: list[str]
    clauses: list[str]
    reasons: list[str]
    general: set[int]


@dataclass
class Findings:
    """A summary, and what follows from it. `vague` has the topics that name nothing to act on, such as "Other".

    Attributes:
        complaints: For each review and topic, whether it has criticism of that.
        reasons: How many reviews give each reason, by target or topic and verdict, the commonest first.
        recent: The comparison of recent reviews, for `ALL` and within the largest groups.
    """

    summary: Summary
    said: Said
    vague: set[int]
    rating: Rating | None
    since: date | None
    complaints: pd.DataFrame = field(init=False)
    reasons: pd.DataFrame = field(init=False)
    effects: Effects | None = field(init=False, default=None)
    recent: dict[int, Recent] = field(init=False, default_factory=dict)
    by_group: pd.DataFrame | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        summary, reviews, opinions = self.summary, self.summary.reviews, self.summary.opinions
        critical = opinions[opinions.verdict & CRITICISM > 0]
        own = {topic: critical.review[critical.target == topic] for topic in self.topics}
        self.complaints = pd.DataFrame({topic: reviews.index.isin(own[topic]) for topic in own}, reviews.index)
        self.reasons = self.count_reasons([])
        if self.rating:
            signs = signs_of(opinions.verdict)
            mood = signs[opinions.target != ALL].groupby(opinions.review).sum().reindex(reviews.index, fill_value=0)
            self.effects = find_effects(reviews.rating, self.complaints, mood, self.rating)
        if summary.groups and summary.topics:
            self.by_group = compare_groups(reviews.group, self.complaints)
        if summary.timeline:
            self._compare_recent()

    @property
    def rating_column(self) -> str | None:
        """The name of the ratings' column, if there is one."""
        return self.rating.column if self.rating else None

    @property
    def direction(self) -> int:
        """-1 if a higher rating is known to be worse, and otherwise 1."""
        return -1 if self.effects and self.effects.direction < 0 else 1

    @property
    def topics(self) -> list[int]:
        """The topics' ids."""
        return list(map(topic_id, range(len(self.summary.topics))))

    @property
    def largest_groups(self) -> list[int]:
        """The groups that the page shows."""
        return self.summary.reviews.group.value_counts().index[:MAX_GROUPS].tolist() if self.summary.groups else []

    def count_reasons(self, keys: list[str]) -> pd.DataFrame:
        """Count reviews by these keys, target or topic, verdict and reason."""
        items, keys = self.summary.items, [*keys, "target", "verdict", "reason"]
        marks = pd.concat([items[items.target != NONE], self.summary.topic_items])
        marks = marks[marks.reason != NONE].join(self.summary.reviews.group, on="review")
        table = marks.drop_duplicates([*keys, "review"]).groupby(keys).size().rename("reviews").reset_index()
        return table.sort_values("reviews", ascending=False, kind="stable")

    def leading_reasons(self, target: int, verdict: int, limit: int = 5) -> str:
        """Give a topic's commonest reasons, as in "cramped (84), broken (31)"."""
        own = self.reasons[(self.reasons.target == target) & (self.reasons.verdict == verdict)].head(limit)
        return ", ".join(f"{self.said.reasons[row.reason]} ({row.reviews:,})" for row in own.itertuples())

    def leading_reason(self, target: int, verdict: int) -> int:
        """Give a topic's commonest reason that is more than a verdict, or `NONE`."""
        own = self.reasons.reason[(self.reasons.target == target) & (self.reasons.verdict == verdict)].head(8)
        return next((reason for reason in own if reason not in self.said.general), NONE)

    def ranking(self, group: int = ALL) -> pd.DataFrame:
        """Give each topic's complaints and praise in a group, with what to fix first at the top.

        `cost` is how common its complaints are, times how much worse the rating is with them, in the whole file.
        """
        summary = self.summary
        counts = summary.by_target if group == ALL else summary.by_group[summary.by_group.index.isin([group], level=0)]
        counts = (counts if group == ALL else counts.droplevel(0)).reindex(self.topics)
        reviews = len(summary.reviews) if group == ALL else (summary.reviews.group == group).sum()
        table = pd.DataFrame({"complaints": counts.criticism + counts.mixed, "likes": counts.praise + counts.mixed})
        table = table.fillna(0).astype(int)
        table["complaint_share"] = table.complaints / reviews
        table[COLUMNS] = self.effects.table if self.effects else np.nan
        table["cost"] = -self.direction * table.complaint_share * table.effect
        is_costed = bool(self.effects and not self.effects.warning)
        # A topic that is too rare to have an effect comes after those that cost something, and before the rest.
        order = table.cost.fillna(0) if is_costed else table.complaints
        return table.assign(order=order).sort_values(["order", "complaints"], ascending=False).drop(columns="order")

    def to_fix(self, group: int = ALL) -> list[int]:
        """Give the topics to fix first."""
        table = self.ranking(group)
        # Not what a handful dislike and nearly all praise, nor what goes with a better rating.
        is_fault = (table.complaints >= MIN_COMPLAINTS) | (table.complaints * _MOSTLY > table.likes)
        if self.effects and not self.effects.warning:
            is_fault &= ~(table.effect_low > 0 if self.direction > 0 else table.effect_high < 0)
        return [topic for topic in table.index[is_fault] if topic not in self.vague][:TO_FIX]

    def to_keep(self, group: int = ALL) -> list[int]:
        """Give the topics that the most reviews praise, of those that are mostly praised and not first to fix."""
        table = self.ranking(group).query("likes > complaints").sort_values("likes", ascending=False, kind="stable")
        disputed = table.index[2 * table.complaints > table.likes]
        taken = {*self.vague, *disputed.intersection(self.to_fix(group)[:TO_KEEP])}
        return [topic for topic in table.index if topic not in taken][:TO_KEEP]

    def _compare_recent(self) -> None:
        reviews, opinions = self.summary.reviews, self.summary.opinions
        verdicts = opinions[opinions.target == ALL].set_index("review").verdict
        whole = pd.DataFrame({ALL: (verdicts & CRITICISM > 0).astype(float)}).reindex(reviews.index)
        has_direction = bool(self.effects and self.effects.direction)
        if has_direction:
            whole[RATING] = -self.direction * reviews.rating  # In a comparison, more is worse.
        for group in (ALL, *self.largest_groups):
            days = reviews.date if group == ALL else reviews.date[reviews.group == group]
            if not (recent := compare_recent(days, whole, self.complaints, self.since)):
                continue
            if has_direction:
                recent.table.loc[RATING, ["before", "recent"]] *= -self.direction
            elif self.rating:
                before, since = (
                    reviews.rating[days.index[days.between(*map(pd.Timestamp, limits), inclusive="left")]]
                    for limits in ((recent.start, recent.since), (recent.since, days.max() + pd.Timedelta(days=1)))
                )
                recent.table.loc[RATING] = before.mean(), since.mean(), before.count(), since.count(), NO_VERDICT
            self.recent[group] = recent
