"""The summary in a few lines."""

from collections.abc import Iterable, Sequence

import pandas as pd

from tdbert.files.terminal import format_table
from tdbert.reporting.counting import TOO_FEW
from tdbert.reporting.summary import ALL, Summary, Timeline

_LEADERS = 5
_NAME_WIDTH = 28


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
