"""The part of the findings that fits on the page."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pandas as pd

from tdbert.html.page import render_page

from .counting import CRITICISM, MIN_REVIEWS_TO_COMPARE, PRAISE, TOO_FEW, VERDICTS, count
from .findings import Findings
from .notes import describe_effect, describe_recent
from .quotes import MAX_LENGTH, MAX_PER_GROUP, MAX_PER_VERDICT, choose_quotes
from .reviews import Review
from .summary import ALL, Summary

MAX_TARGETS = 1500
MAX_PERIODS = 60
MAX_BYTES = 9_500_000
# Within groups: the points of the targets' trends, and their reasons. The commonest come first.
_MAX_POINTS, _MAX_GROUP_REASONS = 60_000, 12_000
_MAX_SPELLINGS = 8
_MAX_NAME_LENGTH = 80
_LEADERS = _REASONS = 8
_HALVES = ["earlier_critical", "earlier_reviews", "later_critical", "later_reviews", "trend"]


def build_page(findings: Findings, reviews: Iterable[Review], **context: Any) -> bytes:
    """Give the page. `context` fills `report.html`."""
    summary, groups = findings.summary, findings.largest_groups
    by_group = summary.by_group[summary.by_group.index.isin(groups, level="group")] if groups else None
    targets = _choose_targets(summary, by_group)
    shown, spellings = [ALL, *findings.topics, *targets], list(summary.targets.items())
    reasons = _choose_reasons(findings, shown)
    data: dict[str, Any] = {
        "targets": {target: _describe_target(*spellings[target]) for target in targets},
        "groups": _name_groups(summary, groups),
        "counts": {ALL: _counts(summary.by_target[summary.by_target.index.isin(shown)])},
        "scopes": {group: _describe_scope(findings, group) for group in (ALL, *groups)},
        "reasons": {reason: _shorten(findings.said.reasons[reason]) for reason in set(reasons.reason.tolist())},
        "said": reasons[["group", "target", "verdict", "reason", "reviews"]].to_numpy().tolist(),
        "effects": findings.effects and {topic: describe_effect(findings, topic) for topic in findings.topics},
        "timeline": None,
        "leaders": _LEADERS,
        "minReviews": MIN_REVIEWS_TO_COMPARE,
        "quotes": [],
        "texts": [],
    }
    data["targets"] |= {topic: _describe_target(summary.name(topic), []) for topic in findings.topics}
    if by_group is not None:
        for group, table in by_group[by_group.index.isin(shown, level="target")].groupby("group"):
            data["counts"][group] = _counts(table.droplevel("group"))

    limits = []
    if len(targets) < len(spellings):
        limits.append(f"It lists {len(targets):,} of the {len(spellings):,} targets, leaving out the rarest.")
    all_groups = summary.reviews.group.nunique() if groups else 0
    if len(groups) < all_groups:
        limits.append(f"It lists the {len(groups)} largest of the {all_groups:,} groups. Totals include all.")
    if timeline := summary.timeline:
        if first := max(len(timeline.starts) - MAX_PERIODS, 0):
            limits.append(f"Its charts show the last {MAX_PERIODS} of {first + MAX_PERIODS:,} {timeline.period}s.")
        data["timeline"] = asdict(timeline) | {"series": _series(findings, shown, first)}
    limits.append(
        f"Quotes are drawn at random: up to {MAX_PER_VERDICT} for each target and verdict"
        f"{f', and {MAX_PER_GROUP} more within each group' if groups else ''}, as far as room allows. A review of over "
        f"{MAX_LENGTH:,} characters is cut to the parts that matter."
    )

    def render() -> bytes:
        return render_page(
            "report.html",
            package=__package__,
            styles=["report.css"],
            scripts=[f"report{part}.js" for part in ("_view", "_parts", "_quotes", "_charts", "_topics", "")],
            data=data,
            limits=limits,
            timeline=timeline,
            has_topics=bool(summary.topics),
            has_reasons=not reasons.empty,
            effects=findings.effects,
            targets=(len(targets), len(spellings)),
            groups=(len(groups), all_groups),
            min_reviews=MIN_REVIEWS_TO_COMPARE,
            **context,
        )

    room = MAX_BYTES - len(render())
    data["quotes"], data["texts"] = choose_quotes(findings, shown[1:], reasons, reviews, room)
    return render()


def _name_groups(summary: Summary, groups: list[int]) -> list[list[Any]]:
    """The page's address holds a group by its name, so no two may share one."""
    names = [_shorten(summary.groups[group]) for group in groups]
    return [
        [group, f"{name} ({at + 1})" if name in names[:at] else name]
        for at, (group, name) in enumerate(zip(groups, names, strict=True))
    ]


def _describe_target(name: str, spellings: list[str]) -> dict[str, Any]:
    listed = list(map(_shorten, spellings[:_MAX_SPELLINGS]))
    return {"name": _shorten(name), "spellings": listed, "more": len(spellings) - len(listed)}


def _describe_scope(findings: Findings, group: int) -> dict[str, Any]:
    """Give what the page says of all reviews, or of one group's."""
    summary = findings.summary
    reviews = summary.reviews if group == ALL else summary.reviews[summary.reviews.group == group]
    counts = summary.by_target if group == ALL else summary.by_group[summary.by_group.index.isin([group], level=0)]
    scope = {"reviews": len(reviews), "targets": int((counts.index.get_level_values("target") > ALL).sum())}
    described: dict[str, Any] = scope | {"recent": summary.timeline and describe_recent(findings, group)}
    if summary.topics:
        described |= {"order": findings.ranking(group).index.tolist()}
        described |= {"fix": findings.to_fix(group), "keep": findings.to_keep(group)}
        described["leading"] = {
            topic: {verdict: int(findings.leading_reason(topic, verdict)) for verdict in (PRAISE, CRITICISM)}
            for topic in (findings.topics if group == ALL else ())
        }
    if recent := findings.recent.get(group):
        changes = recent.table[recent.table.index < ALL]
        described["changes"] = {own.Index: [own.before, own.recent, own.change] for own in changes.itertuples()}
    if findings.by_group is not None:
        own = findings.by_group[findings.by_group.group == group]
        described["differences"] = dict(zip(own.topic.tolist(), own.difference, strict=True))
    return described


def _choose_targets(summary: Summary, by_group: pd.DataFrame | None) -> list[int]:
    """Give the commonest targets, after any that lead a list: a small group's chief complaint may be rare overall."""
    chosen = []
    for verdict in ("praise", "criticism"):
        chosen += summary.leaders(verdict, _LEADERS).index.tolist()
        if by_group is not None:
            ranked = by_group[(by_group[verdict] > 0) & (by_group.index.get_level_values("target") > ALL)]
            ranked = ranked.sort_values([verdict, f"{verdict}_share"], ascending=False)
            chosen += ranked.groupby("group").head(_LEADERS).index.get_level_values("target").tolist()
    chosen += summary.by_target.index[summary.by_target.index > ALL].tolist()
    return list(dict.fromkeys(chosen))[:MAX_TARGETS]


def _choose_reasons(findings: Findings, shown: list[int]) -> pd.DataFrame:
    tables = [findings.reasons.assign(group=ALL)]
    if groups := findings.largest_groups:
        tables.append(findings.count_reasons(["group"]).query("group in @groups", local_dict={"groups": groups}))
    overall, *within = (
        table[table.target.isin(shown)].groupby(["group", "target", "verdict"]).head(_REASONS) for table in tables
    )
    return pd.concat([overall.head(3 * _MAX_GROUP_REASONS // 2), *(own.head(_MAX_GROUP_REASONS) for own in within)])


def _counts(table: pd.DataFrame) -> list[list[Any]]:
    """Give each target's number, its count of each verdict and, if they could be compared, its two halves."""
    rows = table[list(VERDICTS)].reset_index().values.tolist()
    if "trend" in table:
        for row, halves in zip(rows, table[_HALVES].values.tolist(), strict=True):
            row += halves if halves[-1] != TOO_FEW else []
    return rows


def _series(findings: Findings, shown: list[int], first: int) -> dict[int, dict[int, list[list[int]]]]:
    """Give `[period, reviews with any criticism, reviews]` by group and target. A topic's are out of all reviews."""
    summary, series = findings.summary, dict[int, dict[int, list[list[int]]]]()
    recent = summary.opinions[(summary.opinions.period >= first) & summary.opinions.target.isin(shown)]
    recent = recent[recent.target >= ALL]
    within = count(recent[recent.group.isin(findings.largest_groups)], ["group", "target", "period"])
    sizes = within.reviews.groupby(["group", "target"]).agg(["sum", "size"]).sort_values("sum", ascending=False)
    within = within[within.index.droplevel("period").isin(sizes.index[sizes["size"].cumsum() <= _MAX_POINTS])]
    table = pd.concat([count(recent.assign(group=ALL), ["group", "target", "period"]), within])
    table = table.assign(critical=table.criticism + table.mixed)[["critical", "reviews"]]
    for group, target, *point in table.reset_index().values.tolist():
        series.setdefault(group, {}).setdefault(target, []).append(point)
    dated = summary.reviews[summary.reviews.period >= first]
    for group in (ALL, *findings.largest_groups) if summary.topics else ():
        own = dated if group == ALL else dated[dated.group == group]
        periods = findings.complaints.loc[own.index].groupby(own.period)
        for topic, hits in periods.sum().items():
            series.setdefault(group, {})[topic] = (
                pd.concat([hits, periods.size()], axis=1).reset_index().values.tolist()
            )
    return series


def _shorten(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
