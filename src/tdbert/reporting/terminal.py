"""The summary in a few lines."""

import sys
import unicodedata
from collections.abc import Iterable

import pandas as pd

from tdbert.reporting.counting import TOO_FEW
from tdbert.reporting.summary import ALL, Summary, Timeline

_LEADERS = 5
_NAME_WIDTH = 28


def format_summary(summary: Summary, notes: Iterable[str]) -> str:
    """Lay out the most praised and most criticised targets, the trend, and some notes."""
    names = list(summary.targets)
    lines = []
    for verdict, title in (("praise", "Most praised"), ("criticism", "Most criticised")):
        lines.append(f"{_fit(title)} {'reviews':>8} {'out of':>8}  share  95% interval")
        for target, row in summary.leaders(verdict, _LEADERS).iterrows():
            share, low, high = (row[f"{verdict}_{part}"] for part in ("share", "low", "high"))
            counts = f"{row[verdict]:>8,.0f} {row.reviews:>8,.0f}"
            lines.append(f"{_fit(names[target])} {counts}  {share:>5.0%}  {low:>4.0%} to {high:.0%}")
        lines.append("")
    if summary.timeline:
        lines.append(_describe_trend(summary.by_target.loc[ALL], summary.timeline))
    return "\n".join(map(_printable, [*lines, *notes]))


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


def _printable(text: str) -> str:
    """Replace what could move the cursor or reorder the line, and what the terminal cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return "".join(each if each.isprintable() else "?" for each in text).encode(encoding, "replace").decode(encoding)


def _fit(name: str) -> str:
    """Cut or pad a name to one width, in which a Chinese character takes two columns."""
    shown, width = "", 0
    for character in _printable(name):
        if width >= _NAME_WIDTH - 4:
            shown, width = shown + "...", width + 3
            break
        shown += character
        width += 0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
    return shown + " " * (_NAME_WIDTH - width)
