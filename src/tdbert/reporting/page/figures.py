"""The report's estimates and test results as JSON for the page, whose scripts only count reviews."""

from collections.abc import Mapping
from datetime import date

import pandas as pd

from tdbert.reporting.grouping.topics_file import OTHER, OVERALL
from tdbert.reporting.phrases import HEADINGS, effect_in_words, percent
from tdbert.reporting.result import Comparison, Difference, Estimate, Rating, Reason, Report, Stretch, Topic, Trend

# Rarer targets are counted too, but have no intervals or spellings on the page.
_DESCRIBED_TARGETS, _SPELLINGS = 1500, 8

Json = dict[str, object]


def describe_figures(report: Report) -> Json:
    """Return the reasons, topics, targets, trends and comparisons, with estimates already in words."""
    rating, timeline = report.rating, report.timeline
    return {
        "headings": HEADINGS,
        "rising": [reason.name for reason in report.rising],
        "trend": _trend(report.trend),
        "reasons": [_reason(reason, report) for reason in report.reasons],
        "topics": [_measured(topic, rating) for topic in report.topics],
        "lastTopics": [OVERALL, OTHER],
        "targets": list(map(_target, report.targets.head(_DESCRIBED_TARGETS).to_dict("records"))),
        "rating": rating and _rating(rating),
        "timeline": timeline and {"period": timeline.period, "names": list(timeline.names)},
        "comparisons": list(map(_comparison, report.comparisons)),
    }


def _measured(measured: Reason | Topic, rating: Rating | None) -> Json:
    return {
        "name": measured.name,
        "interval": _interval(measured.share.low, measured.share.high),
        "effect": _effect(measured.effect, rating) if measured.effect and rating else None,
        "trend": _trend(measured.trend),
    }


def _reason(reason: Reason, report: Report) -> Json:
    return _measured(reason, report.rating) | {
        "kind": reason.kind,
        "topic": reason.topic,
        "isUnlisted": reason.is_new,
        "quote": reason.quote,
        "examples": report.opinions.review[list(reason.examples)].tolist(),
    }


def _target(row: Mapping[str, str]) -> Json:
    return {
        "name": row["target"],
        "spellings": row["spellings"].split(" | ")[:_SPELLINGS],
        "trend": row.get("trend") if pd.notna(row.get("trend")) else None,
        **{side: _interval(float(row[f"{side}_low"]), float(row[f"{side}_high"])) for side in ("praise", "criticism")},
    }


def _interval(low: float, high: float) -> str:
    # Rounded, or floating-point error would show a bound of zero as "<0.1%".
    return f"{percent(round(low, 6))} to {percent(high)}"


def _effect(effect: Estimate, rating: Rating) -> Json:
    value, _, interval = effect_in_words(effect, rating).replace("-", "−").removesuffix(")").partition(" (")
    return {"value": value, "interval": interval, "isClear": bool(effect.low > 0 or effect.high < 0)}


def _rating(rating: Rating) -> Json:
    return {
        "column": rating.column,
        "isShare": rating.is_share,
        "direction": rating.direction,
        "tracksText": rating.tracks_text,
        "trend": _trend(rating.trend),
    }


def _trend(trend: Trend | None) -> Json | None:
    if trend is None:
        return None
    return {
        "direction": trend.direction,
        "isClear": trend.is_clear,
        "isNew": bool(trend.is_new),
        "text": trend.text,
        "when": trend.when,
        "mix": trend.mix,
        "stretches": [_stretch(stretch) for stretch in (trend.before, trend.after) if stretch],
    }


def _stretch(stretch: Stretch) -> Json:
    return {"first": date.isoformat(stretch.first), "last": date.isoformat(stretch.last), "value": stretch.value}


def _comparison(comparison: Comparison) -> Json:
    return {
        "name": comparison.name,
        "isVersions": comparison.is_versions,
        "groups": [
            {"name": group.name, "meanRating": group.mean_rating, "trend": _trend(group.trend)}
            for group in comparison.groups
        ],
        "differences": list(map(_difference, comparison.differences)),
        "paired": list(comparison.paired),
        "pairDifferences": list(map(_difference, comparison.pair_differences)),
    }


def _difference(difference: Difference) -> Json:
    reason = difference.reason.name if difference.reason else None
    return {"group": difference.group, "against": difference.against, "reason": reason}
