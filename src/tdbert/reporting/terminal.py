"""The report as the terminal shows it: its first screen, and what to know about it."""

from collections.abc import Iterable, Sequence

import pandas as pd

from tdbert.files.terminal import format_table

from .phrases import HEADINGS, MAX_RISING, RISING, effect_in_words, name_rises, percent, reviews_in_words
from .result import Reason, Report

_LISTED = 5
_NAME_WIDTH = 28


def format_report(report: Report, closing: Iterable[str]) -> str:
    """Lay out the headline, the leading reasons or else the leading targets, the clear differences, and the notes."""
    parts = [[report.headline]]
    if rises := name_rises(report)[:MAX_RISING]:
        parts.append([RISING, *(f"  {name}. {trend.text}." for name, trend in rises)])
    for kind, heading in HEADINGS.items():
        if reasons := report.leading(kind):
            parts.append([heading, *(line for pair in enumerate(reasons, 1) for line in _format_reason(report, *pair))])
    if not report.reasons:
        parts += [
            _format_targets(report.targets, "criticism", "Most criticised"),
            _format_targets(report.targets, "praise", "Most praised"),
        ]
    for comparison in report.comparisons:
        differences = [f"  {difference.text}." for difference in comparison.differences] or ["  No clear difference."]
        falls = [
            f"  Complaints in {group.name}: {group.trend.text}."
            for group in comparison.groups
            if group.trend and group.trend.direction == "falling"
        ]
        parts.append([f"By {comparison.name}", *differences[:_LISTED], *falls[:_LISTED]])
    parts.append([*report.warnings, *report.notes, *closing])
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _format_reason(report: Report, place: int, reason: Reason) -> list[str]:
    facts = [f"{reviews_in_words(reason.reviews)} ({percent(reason.share.value)})"]
    if reason.effect and report.rating:
        facts.append(f"{report.rating.column} {effect_in_words(reason.effect, report.rating)}")
    if reason.trend and reason.trend.is_clear:
        verdict = "new" if reason.trend.is_new else reason.trend.direction
        facts.append(f"{verdict} with the mix of {reason.trend.mix}" if reason.trend.mix else verdict)
    lines = [f"{place:3}. {reason.name}: {', '.join(facts)}"]
    return [*lines, f"     “{reason.quote}”"] if reason.kind == "problem" else lines


def _format_targets(targets: pd.DataFrame, sentiment: str, title: str) -> list[str]:
    """Tabulate the targets with the most reviews of this sentiment. Ties go to the larger share."""
    leaders = targets[targets[sentiment] > 0].sort_values([sentiment, f"{sentiment}_share"], ascending=False)
    rows: list[Sequence[object]] = [[title, "reviews", "out of", "share", "95% interval"]]
    for _, row in leaders.head(_LISTED).iterrows():
        share, low, high = (percent(row[f"{sentiment}_{part}"]) for part in ("share", "low", "high"))
        rows.append([row.target, f"{row[sentiment]:,}", f"{row.reviews:,}", share, f"{low} to {high}"])
    return format_table(rows, _NAME_WIDTH) if len(leaders) else []
