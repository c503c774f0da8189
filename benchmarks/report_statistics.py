"""Check the report's intervals and verdicts on simulated reviews, for which the truth is known.

Run `python benchmarks/report_statistics.py`. Each seed makes 1,000 dated, rated and grouped reviews with 60 reasons
in 10 topics, and one whole report of them. One "planted" problem stays level, or rises from 5% to 20%.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tdbert.reporting.analysis import analyse
from tdbert.reporting.reading.dates import place_in_periods
from tdbert.reporting.reading.tables import Tables
from tdbert.reporting.request import Request
from tdbert.reporting.result import SENTIMENTS, Estimate, Report, group_column

REVIEWS, DAYS, FIRST_DAY = 1000, 730, np.datetime64("2023-01-01")
KINDS = np.repeat(["problem", "request", "praise"], [40, 8, 12])
NAMES = np.array([f"{kind} {number}" for number, kind in enumerate(KINDS)])
TOPICS = np.array([f"topic {number % 10}" for number in range(len(KINDS))])
# The first problem is the planted one. The others fall off as those of real files do.
SHARES = np.concatenate([[0], 0.15 / np.arange(1, 40) ** 0.8, 0.05 / np.arange(1, 9), 0.25 / np.arange(1, 13)])
REQUEST = Request(group_by=["shop", "version"], date_column="day", rating_column="stars")


def planted_shares(shape: str, times: np.ndarray, step_time: float) -> np.ndarray:
    """Return the planted problem's true share at each time from 0 to 1."""
    if shape == "step":
        progress = np.where(times >= step_time, 1.0, 0.0)
    elif shape == "slope":
        progress = times
    else:
        progress = np.full(len(times), 0.5)
    return 0.05 + 0.15 * progress


def simulate(rng: np.random.Generator, days: np.ndarray, planted: np.ndarray, effects: np.ndarray) -> Report:
    """Make the report of some reviews. Angry reviewers have more of every problem, and less of every praise."""
    shares = np.column_stack([planted, np.tile(SHARES[1:], (REVIEWS, 1))])
    anger = rng.uniform(0.2, 1.8, (REVIEWS, 1))
    has_reason = rng.random(shares.shape) < shares * np.where(KINDS == "praise", 2 - anger, anger)
    stars = 1 + rng.binomial(4, ((2.9 + has_reason @ effects) / 4).clip(0, 1))
    reviews = pd.DataFrame({"text": "words", "date": FIRST_DAY + days, "rating": stars.astype(float)})
    reviews["period"], timeline = place_in_periods(reviews.date, None)
    reviews[group_column("shop")] = pd.Categorical(rng.choice(list("ABCDE"), REVIEWS))
    reviews[group_column("version")] = versions = pd.Categorical([f"1.{day * 6 // DAYS}" for day in days])

    review, reason = np.nonzero(has_reason)
    sentiment = pd.Categorical(np.where(KINDS[reason] == "praise", "praise", "criticism"), SENTIMENTS)
    opinions = pd.DataFrame({"review": review, "reason": NAMES[reason], "topic": TOPICS[reason]})
    opinions = opinions.assign(target=opinions.topic).astype(dict.fromkeys(["reason", "topic", "target"], "category"))
    opinions = opinions.assign(sentiment=sentiment, target_sentiment=sentiment, doubtful=False, target_doubtful=False)
    opinions = opinions.assign(statement="words", start=0, end=5, score=1.0, closeness=1.0)
    spellings = {topic: [topic] for topic in TOPICS}
    tables = Tables(
        reviews, opinions, spellings=spellings, timeline=timeline, versions={"version": list(versions.categories)}
    )
    return analyse(tables, pd.DataFrame({"name": NAMES, "kind": KINDS, "topic": TOPICS, "is_new": False}), REQUEST, "")


def covers(estimate: Estimate, truth: float) -> bool:
    return bool(estimate.low <= truth <= estimate.high)


def claims_anything(report: Report) -> bool:
    """Whether any part of a report claims a change or a difference."""
    trends = [report.trend, report.rating.trend, *(each.trend for each in (*report.reasons, *report.topics))]
    trends += [group.trend for comparison in report.comparisons for group in comparison.groups]
    verdicts = {*report.targets.trend, *report.targets_by_group.trend}
    has_difference = any(comparison.differences for comparison in report.comparisons)
    return any(trend.is_clear for trend in trends) or bool(verdicts & {"worse", "better"}) or has_difference


def judge(shape: str, seed: int) -> Iterator[tuple[str, bool]]:
    """Simulate one report, and give each check's description and whether it was true."""
    rng = np.random.default_rng([seed, len(shape)])
    days, step_time = np.sort(rng.integers(0, DAYS, REVIEWS)), rng.uniform(0.2, 0.8)
    planted = planted_shares(shape, days / DAYS, step_time)
    effects = np.where(KINDS == "praise", rng.uniform(0, 0.4, len(KINDS)), rng.uniform(-0.7, 0, len(KINDS)))
    report = simulate(rng, days, planted, effects)
    true_shares = dict(zip(NAMES, [planted.mean(), *SHARES[1:]], strict=True))
    true_effects = dict(zip(NAMES, effects, strict=True))
    for reason in report.reasons:
        yield "intervals of shares cover the truth", covers(reason.share, true_shares[reason.name])
        if reason.effect:
            yield "intervals of effects cover the truth", covers(reason.effect, true_effects[reason.name])

    trend = next(reason.trend for reason in report.reasons if reason.name == NAMES[0])
    dates = (FIRST_DAY + days).astype(object)
    before, after = (
        planted[(dates >= side.first) & (dates <= side.last)].mean() for side in (trend.before, trend.after)
    )
    yield "the interval of the change covers the truth", covers(trend.change, after - before)
    if shape == "nothing":
        yield "the report claims any change or difference", claims_anything(report)
        return
    yield "the rise is found", trend.direction == "rising"
    if trend.is_clear:
        yield "its shape is right, if it is found", trend.shape == shape
    if shape == trend.shape == "step":
        error = (np.datetime64(trend.after.first) - FIRST_DAY).astype(int) - step_time * DAYS
        yield "its date is within 30 days, if it is called a step", abs(error) <= 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    args = parser.parse_args()
    for shape in ("nothing", "step", "slope"):
        outcomes = defaultdict(list)
        for seed in range(args.seeds):
            for what, outcome in judge(shape, seed):
                outcomes[what].append(outcome)
        print(f"Planted: {shape}")
        for what, values in outcomes.items():
            print(f"  {np.mean(values):6.1%} of {len(values):6,}  {what}", flush=True)


if __name__ == "__main__":
    main()
