"""What a report has found. The page, the workbook, the CSV files and the terminal all render one `Report`.

Everything is counted from two tables. Their texts are repaired and masked already, and what is unknown is missing.

`reviews` has a row for each review that counts, and its index runs from 0:

    row       Its first row in the input, from 1.
    text      All of it. Several text columns or rows are joined by line breaks.
    language  Categorical. Missing if the text is too short to tell, or the language did not need checking.
    date      A day, as `datetime64`.
    period    Ordered categorical: the first day of the date's period, as in "2024-03-01".
    rating    A float, on the input's own scale.
    by NAME   Categorical, for each `group_by` column. `group_column` gives the full name.

`opinions` has a row for each opinion, and for each target that has none. Offsets are into the review's `text`:

    review                      An index of `reviews`.
    row                         Its row in the input, from 1.
    statement, start, end       The words that make the point. For a model that marks no statements, they run from the
                                target to the opinion, or are the clause if one of those is missing.
    opinion, opinion_start, opinion_end    The words that judge. Missing for a target that has no opinion.
    spelling, target_start, target_end     The target as it was written. Missing if the opinion names none.
    target                      Categorical: the name that all spellings of the target share.
    label, score, doubtful      As the model gave them. `label` is categorical.
    sentiment                   Categorical: what the label counts as, one of `SENTIMENTS`.
    target_sentiment, target_doubtful      The same for the target's own label.
    explained                   The spans of up to three words that drove the label, after `predict --explain`.
    kind                        Categorical: "specific", "verdict" or "request". Missing for a model without kinds.

Grouping adds three columns to `opinions`:

    reason     Categorical: the `name` of a `Reason`, which no other reason has.
    closeness  How well the statement fits its reason. Higher is better.
    topic      Categorical. An opinion without a reason may still have a topic.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

import pandas as pd

SENTIMENTS = ("praise", "criticism", "mixed", "neutral")
COMPLAINING, PRAISING = ("criticism", "mixed"), ("praise", "mixed")

ReasonKind = Literal["problem", "request", "praise"]
Direction = Literal["rising", "falling", "no clear change", "too few reviews"]


def group_column(name: str) -> str:
    """Name the column of `reviews` that holds a `group_by` column, which may itself be called "rating" or "date"."""
    return f"by {name}"


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


class Stretch(NamedTuple):
    """The reviews from one day to another, both included, and a share or a mean among them."""

    first: date
    last: date
    reviews: int
    value: float


@dataclass(frozen=True)
class Trend:
    """The verdict on how a share or a mean has changed over time.

    Attributes:
        text: The verdict in words, as in "Rose around 4 Mar 2024, from 3% of 412 reviews to 21% of 388 reviews".
        shape: For a clear change: "step" if it came at once, on `after.first`, or "slope" if it was gradual.
        before: The earlier of the two stretches that the verdict compares. Missing if there are too few reviews.
        change: `after.value` minus `before.value`.
        is_new: Whether it is rising, and was almost absent before.
        when: When a clear change came, as in "around 4 Mar 2024" or "between 2 Jan 2023 and 4 Mar 2024".
        mix: The `group_by` column whose groups, by growing and shrinking, account for most of the change.
        at_first: The reviews earlier than `before`, if an earlier change went the other way.
    """

    direction: Direction
    text: str
    shape: Literal["step", "slope"] | None = None
    before: Stretch | None = None
    after: Stretch | None = None
    change: Estimate | None = None
    is_new: bool = False
    when: str = ""
    mix: str | None = None
    at_first: Stretch | None = None

    @property
    def is_clear(self) -> bool:
        """Whether a change is claimed."""
        return self.direction in ("rising", "falling")


@dataclass(frozen=True)
class Reason:
    """One point that several reviews make.

    Attributes:
        reviews: How many reviews make it.
        share: Those, as a fraction of all reviews.
        effect: The difference in rating that goes with it, other reasons held equal.
        trend: Missing without dates.
        is_new: Whether the user's topics file lacks it. For what is new in time, see `Trend.is_new`.
        examples: Indexes of `opinions` that say it best, from different reviews. The first is the one to quote.
        quote: The clause that holds the first example.
    """

    name: str
    kind: ReasonKind
    topic: str | None
    reviews: int
    share: Estimate
    effect: Estimate | None
    trend: Trend | None
    is_new: bool
    examples: Sequence[int]
    quote: str


@dataclass(frozen=True)
class Topic:
    """A group of reasons. `share`, `effect` and `trend` are those of its complaints, which include requests."""

    name: str
    share: Estimate
    effect: Estimate | None
    trend: Trend | None


@dataclass(frozen=True)
class Rating:
    """The column of ratings.

    Attributes:
        is_share: Whether it holds yes and no, so that means are shares and effects are percentage points.
        direction: 1 if higher is better, -1 if lower is, and 0 if that is not known.
        tracks_text: Whether it correlates with the texts' sentiment. If not, no effects are estimated.
    """

    column: str
    is_share: bool
    direction: int
    tracks_text: bool
    mean: float
    trend: Trend | None


@dataclass(frozen=True)
class Timeline:
    """The step of the charts, such as "month", and a name such as "Mar 2024" for each category of `reviews.period`."""

    period: str
    names: Sequence[str]
    first: date
    last: date


@dataclass(frozen=True)
class Group:
    """The reviews that share a value of a `group_by` column, and how many of them complain, praise and are rated.

    `trend` is that of its share of reviews with any complaint.
    """

    name: str
    reviews: int
    complaints: int
    likes: int
    rated: int
    mean_rating: float | None
    trend: Trend | None = None


@dataclass(frozen=True)
class Difference:
    """A clear difference between a group and others.

    Attributes:
        against: The other group, or `None` for all the rest.
        reason: What differs, or `None` for the share of reviews with any complaint.
        count: How many of the group's `base` reviews have it.
        text: All this in a sentence.
    """

    group: str
    against: str | None
    reason: Reason | None
    count: int
    base: int
    other_count: int
    other_base: int
    text: str


@dataclass(frozen=True)
class Comparison:
    """The groups of one `group_by` column.

    Attributes:
        name: The column as the user named it.
        column: Its column in `reviews`.
        is_versions: Whether the groups are versions, in order, each compared with the one before. Otherwise the
            largest is first, and each is compared with the rest.
        differences: The clearest first, with praise last.
        paired: The largest groups, which are also compared pairwise.
        pair_differences: What those comparisons found, each under the group that has more of it.
    """

    name: str
    column: str
    is_versions: bool
    groups: Sequence[Group]
    differences: Sequence[Difference]
    paired: Sequence[str]
    pair_differences: Sequence[Difference]


@dataclass(frozen=True)
class Report:
    """All that a report shows.

    Attributes:
        source: The input's name.
        headline: One sentence on how things stand.
        language: The language in which words are lemmatised, or "none".
        complaints: How many reviews have any complaint, bare verdicts included. `likes` have any praise.
        trend: The trend in the share of reviews with any complaint.
        reasons: Problems, requests and then praise, each with what matters most first. Empty without topics.
        topics: With what matters most first.
        targets: The table that `tdbert.report` returns, commonest first.
        targets_by_group: The same for each group, if there are any. `targets_by_period` has them by period.
        warnings: What a reader must know before trusting the figures.
        notes: What was guessed, repaired or left out.
        method: How to read the figures.
    """

    source: str
    headline: str
    language: str
    reviews: pd.DataFrame
    opinions: pd.DataFrame
    complaints: int
    likes: int
    trend: Trend | None
    reasons: Sequence[Reason]
    topics: Sequence[Topic]
    targets: pd.DataFrame
    targets_by_group: pd.DataFrame | None
    targets_by_period: pd.DataFrame | None
    rating: Rating | None
    timeline: Timeline | None
    comparisons: Sequence[Comparison]
    warnings: Sequence[str]
    notes: Sequence[str]
    method: Sequence[str]

    def leading(self, kind: ReasonKind) -> list[Reason]:
        """Return the reasons of the first screen: ten problems, five requests or five things that people like."""
        return [reason for reason in self.reasons if reason.kind == kind][: 10 if kind == "problem" else 5]

    @property
    def rising(self) -> list[Reason]:
        """The problems and requests that are new or rising, with the largest rise first."""
        rises = [
            (reason.trend.change.value, reason)
            for reason in self.reasons
            if reason.kind != "praise" and reason.trend and reason.trend.change and reason.trend.direction == "rising"
        ]
        return [reason for _, reason in sorted(rises, key=lambda rise: -rise[0])]
