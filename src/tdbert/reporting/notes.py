"""The report in words: its leading targets, its trend, and where its counts come from."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from tdbert.files.findings import quote_all
from tdbert.files.terminal import format_table

from .counting import TOO_FEW, VERDICTS
from .mentions import Mentions
from .summary import ALL, Summary, Timeline

_LEADERS = 5
_NAME_WIDTH = 28


def describe_faults(found: Mentions, facts: Mapping[str, Any]) -> list[str]:
    """Say if the file is not the whole of its run."""
    if facts.get("complete") is False:
        return [f"The prediction run did not finish: this covers only its first {len(found.rows):,} rows."]
    if facts.get("rows") not in (None, len(found.rows)):
        return [f"The prediction run wrote {facts['rows']:,} rows, but the file now has {len(found.rows):,}."]
    return []


def describe_run(found: Mentions, facts: Mapping[str, Any], skip_doubtful: bool) -> list[str]:
    """Say which model made the predictions, and what became of each row and prediction."""
    model = facts.get("model")
    notes = [
        f"Model: {model}." if model else "The model is unknown: the predictions have no file of facts beside them.",
        f"Rows: {len(found.rows):,}, of which {found.without_target:,} had no target.",
    ]
    if facts.get("skipped_rows"):
        notes.append(f"Further rows that `predict` could not read, and skipped: {facts['skipped_rows']:,}.")
    doubtful, min_score = int(found.table.doubtful.sum()), facts.get("min_score")
    scored = f"Scored predictions: {len(found.table):,}"
    if doubtful or min_score:
        below = f" (score below {min_score})" if min_score else ""
        scored += (
            f", of which {doubtful:,} doubtful{below} and {'left out' if skip_doubtful else 'counted all the same'}"
        )
    elif skip_doubtful:
        scored += ", of which none is left out, since only `predict --min_score` marks any as doubtful"
    notes.append(f"{scored}.")
    if found.unscored:
        notes.append(f"Targets with no label: {found.unscored.total():,} ({quote_all(found.unscored, limit=3)}).")
    if found.unnamed:
        notes.append(
            f"Opinions that name no target, which are in the predictions but not counted here: {found.unnamed:,}."
        )
    if found.absent:
        notes.append(f"Targets that were asked for but are not in their text: {found.absent:,}.")
    if found.repeated:
        notes.append(
            f"Rows that repeat an earlier text: {found.repeated:,}. Each counts as a review, unless --id_column says "
            "that they are one."
        )
    return notes


def describe_labels(verdicts: Mapping[str, int]) -> str:
    """Say what each label counts as."""
    pairs = (f"{label} as {VERDICTS[verdict]}" for label, verdict in verdicts.items())
    return f"Labels count as follows: {', '.join(pairs)}."


def format_summary(summary: Summary, notes: Iterable[str]) -> str:
    """Lay out the most praised and most criticised targets, the trend, and some notes."""
    names = list(summary.targets)
    rows: list[Sequence[object]] = []
    for verdict, title in (("praise", "Most praised"), ("criticism", "Most criticised")):
        rows.append([title, "reviews", "out of", "share", "95% interval"])
        for target, row in summary.leaders(verdict, _LEADERS).iterrows():
            share, low, high = (f"{row[f'{verdict}_{part}']:.0%}" for part in ("share", "low", "high"))
            rows.append([names[target], f"{row[verdict]:,.0f}", f"{row.reviews:,.0f}", share, f"{low} to {high}"])
        rows.append([""] * 5)
    lines = format_table(rows, _NAME_WIDTH)
    if summary.timeline:
        lines.append(_describe_trend(summary.by_target.loc[ALL], summary.timeline))
    return "\n".join([*lines, *notes])


def _describe_trend(whole: pd.Series, timeline: Timeline) -> str:
    if len(timeline.starts) < 2:
        return f"Trend: all dates are in one {timeline.period}."
    if whole.trend == TOO_FEW:
        return f"Trend: {TOO_FEW} to tell."
    before, since = whole.earlier_critical / whole.earlier_reviews, whole.later_critical / whole.later_reviews
    return (
        f"Trend: {whole.trend}. Reviews with any criticism: {before:.0%} before {timeline.names[timeline.split]}, "
        f"{since:.0%} since."
    )
