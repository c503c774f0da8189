"""From the two tables to the result: each reason and topic gets its count, its cost in rating and its trend."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from .comparisons import compare_groups
from .counting import count_reviews, net_sentiment, share_of, stances
from .effects import find_effects, orient_ratings, weigh_costs
from .examples import choose_examples
from .grouping.topics_file import OTHER, OVERALL
from .headline import describe_method, write_headline
from .reading.tables import Tables
from .request import Request
from .result import Estimate, Rating, Reason, ReasonKind, Report, Topic, Trend, group_column
from .significance import levels_by_claim, split_level
from .target_tables import TargetTables
from .trends import Trends


class _Measured(NamedTuple):
    """A reason's or a topic's number of reviews, its effect, its trend, and the weight by which it is ranked."""

    reviews: int
    effect: Estimate | None
    trend: Trend | None
    weight: float


def analyse(tables: Tables, reasons: pd.DataFrame | None, request: Request, source: str) -> Report:
    """Return all that a report shows. `reasons` has the `name`, `kind`, `topic` and `is_new` of each, if any."""
    reviews, opinions = tables.reviews, tables.opinions
    # A trend may come from a shift in who writes. Versions are exempt: a new one is a change in the product itself.
    confounders = [name for name in request.group_by if name not in tables.versions]
    trends = Trends(reviews, request.since, confounders) if tables.timeline else None
    levels = levels_by_claim(_tested_claims(request, has_reasons=reasons is not None))
    rating, rating_warning = _summarise_ratings(tables, request, trends, levels)
    analyst = _Analyst(reviews, opinions, rating, trends, levels)
    found = [] if reasons is None else analyst.reasons(reasons)

    by_review = stances(opinions, None)
    complaining, likes = by_review.review[by_review.complains].to_numpy(), int(by_review.likes.sum())
    trend = trends.of_share(complaining, levels["complaints"]) if trends else None
    targets = TargetTables(reviews, opinions, trends, request.since)
    comparisons = []
    for name in request.group_by:
        part, group_trends = 1 / len(request.group_by), {}
        if trends:
            group_trends = trends.of_groups(
                reviews[group_column(name)], complaining, part * levels["complaints by group"]
            )
        versions = tables.versions.get(name, ())
        comparisons.append(
            compare_groups(reviews, opinions, found, name, versions, group_trends, part * levels["groups"])
        )
    return Report(
        source=source,
        headline=write_headline(len(reviews), len(complaining), likes, trend, rating, found),
        language=tables.language,
        reviews=reviews,
        opinions=opinions,
        complaints=len(complaining),
        likes=likes,
        trend=trend,
        reasons=found,
        topics=[] if reasons is None else analyst.topics(),
        targets=targets.summary(tables.spellings, levels.get("targets", 0)),
        targets_by_group=targets.by_group(comparisons, levels.get("targets by group", 0)) if comparisons else None,
        targets_by_period=targets.by_period() if request.date_column else None,
        rating=rating,
        timeline=tables.timeline,
        comparisons=comparisons,
        warnings=[*tables.warnings, *filter(None, [rating_warning])],
        notes=tables.notes,
        method=describe_method(rating if found else None, bool(trends or comparisons)),
    )


def _tested_claims(request: Request, has_reasons: bool) -> list[str]:
    """Name the kinds of change and difference that this report tests."""
    claims = ["groups"] if request.group_by else []
    if request.date_column:
        claims += ["complaints", "targets"]
        claims += ["problems", "praise", "topics"] if has_reasons else []
        claims += ["rating"] if request.rating_column else []
        claims += ["complaints by group", "targets by group"] if request.group_by else []
    return claims


def _summarise_ratings(
    tables: Tables, request: Request, trends: Trends | None, levels: dict[str, float]
) -> tuple[Rating | None, str | None]:
    """Return the ratings' mean, direction and trend, and any warning about them."""
    ratings = tables.reviews.rating.dropna()
    if not request.rating_column or ratings.empty:
        return None, None
    sentiment = net_sentiment(tables.opinions, tables.reviews)
    direction, tracks_text, warning = orient_ratings(ratings, sentiment, request.rating_column, request.rating_scale)
    values = ratings.to_numpy(bool if tables.is_yes_or_no else float)
    trend = trends.of_values(ratings.index.to_numpy(), values, levels["rating"]) if trends else None
    mean = float(ratings.mean())
    return Rating(request.rating_column, tables.is_yes_or_no, direction, tracks_text, mean, trend), warning


class _Analyst:
    """Measures reasons and topics in the same way."""

    def __init__(
        self,
        reviews: pd.DataFrame,
        opinions: pd.DataFrame,
        rating: Rating | None,
        trends: Trends | None,
        levels: dict[str, float],
    ) -> None:
        self._reviews, self._opinions = reviews, opinions
        self._rating, self._trends, self._levels = rating, trends, levels

    def reasons(self, named: pd.DataFrame) -> list[Reason]:
        """Return the reasons that any review has: problems by their cost, then requests and praise by their count."""
        pairs, named = stances(self._opinions, "reason"), named.set_index("name")
        effects, examples = self._effects(pairs, "reason"), choose_examples(self._opinions, self._reviews)
        kinds = pairs.reason.astype(object).map(named.kind)
        measured = self._measure(pairs[kinds != "praise"], "reason", effects, "problems")
        measured |= self._measure(pairs[kinds == "praise"], "reason", effects, "praise")
        found = [
            Reason(
                name=name,
                kind=named.kind[name],
                topic=named.topic[name] if pd.notna(named.topic[name]) else None,
                reviews=count,
                share=share_of(count, len(self._reviews)),
                effect=effect,
                trend=trend,
                is_new=bool(named.is_new[name]),
                examples=examples[name].opinions,
                quote=examples[name].quote,
            )
            for name, (count, effect, trend, _) in measured.items()
        ]

        def sort_key(reason: Reason) -> tuple[int, float, int]:
            weight = measured[reason.name].weight if reason.kind == "problem" else 0
            return get_args(ReasonKind).index(reason.kind), -weight, -reason.reviews

        return sorted(found, key=sort_key)

    def topics(self) -> list[Topic]:
        """Return all topics by the cost of their complaints. "Overall" and "Other" name nothing to fix, so go last."""
        names = self._opinions.topic.cat.categories
        counts = count_reviews(self._opinions, self._reviews, "topic").reindex(names, fill_value=0)
        pairs = stances(self._opinions, "topic").query("complains")
        measured = self._measure(pairs, "topic", self._effects(pairs, "topic"), "topics", names)

        def sort_key(name: str) -> tuple[bool, bool, float, int]:
            return name == OTHER, name == OVERALL, -measured[name].weight, -counts.reviews[name]

        return [
            Topic(
                name=name,
                share=share_of(measured[name].reviews, len(self._reviews)),
                effect=measured[name].effect,
                trend=measured[name].trend,
            )
            for name in sorted(names, key=sort_key)
        ]

    def _effects(self, pairs: pd.DataFrame, of: str) -> dict[str, Estimate]:
        if not (self._rating and self._rating.tracks_text):
            return {}
        return find_effects(self._reviews.rating, pairs.review, pairs[of])

    def _measure(
        self, pairs: pd.DataFrame, of: str, effects: dict[str, Estimate], claim: str, also: Iterable[str] = ()
    ) -> dict[str, _Measured]:
        """Measure each value of the column `of` in a table from `stances`. Names in `also` count even if absent."""
        reviews_with = dict.fromkeys(also, np.array([], int))
        reviews_with |= {name: reviews.to_numpy() for name, reviews in pairs.review.groupby(pairs[of], observed=True)}
        counts = pd.Series({name: len(reviews) for name, reviews in reviews_with.items()}, dtype=int)
        weights = weigh_costs(counts, effects, self._rating.direction if self._rating else 0)
        levels = split_level(self._levels.get(claim, 0), counts.to_numpy() / len(self._reviews))
        return {
            name: _Measured(
                len(reviews),
                effects.get(name),
                self._trends.of_share(reviews, level) if self._trends else None,
                weights[name],
            )
            for (name, reviews), level in zip(reviews_with.items(), levels, strict=True)
        }
