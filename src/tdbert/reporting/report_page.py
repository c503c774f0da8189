"""The part of a summary that fits on the page."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pandas as pd

from tdbert.html.page import render_page

from .counting import MIN_REVIEWS_TO_COMPARE, TOO_FEW, VERDICTS, count
from .quotes import MAX_PER_GROUP, MAX_PER_VERDICT, choose_quotes
from .summary import ALL, Summary

MAX_TARGETS = 1500
MAX_GROUPS = 50
MAX_PERIODS = 60
MAX_BYTES = 9_500_000
_MAX_SPELLINGS = 8
_MAX_NAME_LENGTH = 80
_LEADERS = 8
_HALVES = ["earlier_critical", "earlier_reviews", "later_critical", "later_reviews", "trend"]


def build_page(summary: Summary, texts: Iterable[tuple[Any, list[Any]]], **context: Any) -> bytes:
    """Give the page. `texts` has each row's text and predictions, and `context` fills `report.html`."""
    sizes = summary.reviews.group.value_counts()
    groups = sizes.index[:MAX_GROUPS].tolist() if summary.groups else []
    by_group = summary.by_group[summary.by_group.index.isin(groups, level="group")] if groups else None
    targets = _choose_targets(summary, by_group)
    spellings = list(summary.targets.items())
    data: dict[str, Any] = {
        "targets": {
            target: {
                "name": _shorten(spellings[target][0]),
                "spellings": list(map(_shorten, spellings[target][1][:_MAX_SPELLINGS])),
                "more": max(len(spellings[target][1]) - _MAX_SPELLINGS, 0),
            }
            for target in targets
        },
        "groups": [[group, _shorten(summary.groups[group])] for group in groups],
        "counts": {ALL: _counts(summary.by_target.loc[[ALL, *targets]])},
        "timeline": None,
        "leaders": _LEADERS,
        "minReviews": MIN_REVIEWS_TO_COMPARE,
        "quotes": [],
    }
    if by_group is not None:
        for group, table in by_group[by_group.index.isin([ALL, *targets], level="target")].groupby("group"):
            data["counts"][group] = _counts(table.droplevel("group"))

    limits = []
    if len(targets) < len(spellings):
        limits.append(f"It lists {len(targets):,} of the {len(spellings):,} targets, leaving out the rarest.")
    if len(groups) < len(summary.groups):
        limits.append(f"It lists the {len(groups)} largest of the {len(summary.groups):,} groups. Totals include all.")
    if summary.timeline:
        first = max(len(summary.timeline.starts) - MAX_PERIODS, 0)
        if first:
            limits.append(
                f"Its charts show the last {MAX_PERIODS} of {first + MAX_PERIODS:,} {summary.timeline.period}s."
            )
        recent = summary.opinions[summary.opinions.period >= first]
        data["timeline"] = asdict(summary.timeline) | {
            "targets": _series(recent[recent.target.isin([ALL, *targets])], "target"),
            "groups": _series(recent[(recent.target == ALL) & recent.group.isin(groups)], "group"),
        }
    limits.append(
        f"Quotes are excerpts, drawn at random: up to {MAX_PER_VERDICT} for each target and verdict"
        f"{f', and {MAX_PER_GROUP} more within each group' if groups else ''}, as far as room allows."
    )

    def render() -> bytes:
        return render_page(
            "report.html",
            package=__package__,
            styles=["report.css"],
            scripts=["report_parts.js", "report_charts.js", "report.js"],
            data=data,
            limits=limits,
            timeline=summary.timeline,
            reviews=len(summary.reviews),
            targets=(len(targets), len(spellings)),
            groups=(len(groups), len(summary.groups)),
            min_reviews=MIN_REVIEWS_TO_COMPARE,
            **context,
        )

    data["quotes"] = choose_quotes(summary, targets, groups, texts, MAX_BYTES - len(render()))
    return render()


def _choose_targets(summary: Summary, by_group: pd.DataFrame | None) -> list[int]:
    """Give the commonest targets, after any that lead a list: a small group's chief complaint may be rare overall."""
    chosen = []
    for verdict in ("praise", "criticism"):
        chosen += summary.leaders(verdict, _LEADERS).index.tolist()
        if by_group is not None:
            ranked = by_group[by_group[verdict] > 0].sort_values([verdict, f"{verdict}_share"], ascending=False)
            chosen += ranked.groupby("group").head(_LEADERS + 1).index.get_level_values("target").tolist()
    return [target for target in dict.fromkeys(chosen + summary.by_target.index.tolist()) if target != ALL][
        :MAX_TARGETS
    ]


def _counts(table: pd.DataFrame) -> list[list[Any]]:
    """Give each target's number, its count of each verdict and, if they could be compared, its two halves."""
    rows = table[list(VERDICTS)].reset_index().values.tolist()
    if "trend" in table:
        for row, halves in zip(rows, table[_HALVES].values.tolist(), strict=True):
            row += halves if halves[-1] != TOO_FEW else []
    return rows


def _series(opinions: pd.DataFrame, key: str) -> dict[int, list[list[int]]]:
    """Give `[period, reviews with any criticism, reviews]` for each period of each target or group."""
    table = count(opinions, [key, "period"])
    table = table.assign(critical=table.criticism + table.mixed)[["critical", "reviews"]]
    series: dict[int, list[list[int]]] = {}
    for number, *point in table.reset_index().values.tolist():
        series.setdefault(number, []).append(point)
    return series


def _shorten(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
