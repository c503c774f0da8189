"""The report's tables, as its CSV files and its workbook have them."""

from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tdbert.files.writing_csv import write_csv

from .counting import CRITICISM, PRAISE, VERDICTS, count
from .effects import COLUMNS
from .findings import RATING, Findings
from .summary import ALL, UNDATED, Summary

_BY_VERDICT = ["reviews", "praise", "criticism", "mixed", "neutral"]


def summary_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each target, commonest first."""
    summary = findings.summary
    table = summary.by_target[summary.by_target.index > ALL].reset_index()
    # Not with semicolons, at which Excel splits a line in much of Europe.
    spellings = [" | ".join(own) for own in summary.targets.values()]
    table = table.assign(spellings=[spellings[target] for target in table.target])
    if findings.said.reasons:
        table = table.assign(**_reasons_by_target(findings, table.target))
    return _name(summary, table)


def group_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each group, and below it one for each of its targets."""
    summary = findings.summary
    table = summary.by_group.reset_index().query("target >= @ALL")
    table = table.sort_values(["group", "reviews", "target"], ascending=[True, False, True])
    return _name(summary, table.assign(group=[summary.groups[group] for group in table.group]))


def period_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each period, named by its first day, and below it one for each of its targets."""
    summary = findings.summary
    table = count(summary.opinions[summary.opinions.target >= ALL], ["period", "target"]).reset_index()
    table = table.sort_values(["period", "reviews", "target"], ascending=[True, False, True])
    table["any_criticism"] = table.criticism + table.mixed
    table["any_criticism_share"] = table.any_criticism / table.reviews
    return _name(summary, table.assign(period=table.period.map(_starts(summary))))


def topics_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each topic, with what to fix first at the top."""
    summary, ranking = findings.summary, findings.ranking()
    table = summary.by_target[_BY_VERDICT].reindex(ranking.index, fill_value=0)
    table = table.join(ranking[["complaints", "complaint_share"]])
    table = table.assign(**_reasons_by_target(findings, table.index)).join(ranking[[*COLUMNS, "cost"]])
    if recent := findings.recent.get(ALL):
        names = {"before": "share_before", "recent": "share_recent", "change": "recent_change"}
        table = table.join(recent.table[list(names)].rename(columns=names))
    table.insert(0, "topic", table.index.map(summary.name))
    return table.reset_index(drop=True)


def opinions_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each opinion, and for each target that has none."""
    summary, said, items = findings.summary, findings.said, findings.summary.items

    def pick(names: list[str], numbers: pd.Series) -> np.ndarray:
        return np.array([*names, ""], object)[numbers]

    columns = {
        "row": items.row + 1,
        "topic": pick(summary.topics, items.topic),
        "target": pick(said.spellings, items.spelling),
        "opinion": pick(said.wordings, items.wording),
        "label": pick(said.labels, items.label),
        "score": items.score,
        "quote": pick(said.clauses, items.clause),
        "reason": pick(said.reasons, items.reason),
    }
    reviews = summary.reviews.loc[items.review]
    columns |= {"group": pick(summary.groups, reviews.group)} if summary.groups else {}
    columns |= {"date": reviews.date.dt.date.to_numpy()} if summary.timeline else {}
    columns |= {"rating": reviews.rating.to_numpy()} if findings.rating_column else {}
    return pd.DataFrame(columns)


def reasons_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each topic and reason that two reviews or more give, or that leads its topic, with a quote."""
    table = findings.reasons[findings.reasons.target < ALL]
    table = table[(table.reviews > 1) | (table.groupby(["target", "verdict"]).cumcount() < 5)]
    order = {topic: place for place, topic in enumerate(findings.ranking().index)}
    table = table.assign(order=table.target.map(order)).sort_values(
        ["order", "verdict"], ascending=[True, False], kind="stable"
    )
    quotes = typical_items(findings).set_index(["target", "reason"]).clause
    clauses = quotes[list(zip(table.target, table.reason, strict=True))]
    columns = {
        "topic": table.target.map(findings.summary.name),
        "verdict": [VERDICTS[verdict] for verdict in table.verdict],
        "reason": [findings.said.reasons[reason] for reason in table.reason],
        "reviews": table.reviews,
        "quote": [findings.said.clauses[clause] for clause in clauses],
    }
    return pd.DataFrame(columns)


def typical_items(findings: Findings) -> pd.DataFrame:
    """Give, for each topic and reason, an opinion that the model is sure of and whose clause can be read alone."""
    items = findings.summary.topic_items
    lengths = np.array([len(clause) for clause in findings.said.clauses])[items.clause]
    items = items.assign(merit=items.score.fillna(0) - np.abs(lengths - 80) / 400)
    return items.sort_values("merit", ascending=False, kind="stable").drop_duplicates(["target", "reason"])


def topic_group_table(findings: Findings) -> pd.DataFrame:
    """Give a row for each group and topic."""
    table, summary = pd.DataFrame(findings.by_group), findings.summary
    return table.assign(group=[summary.groups[own] for own in table.group], topic=table.topic.map(summary.name))


def topic_period_table(findings: Findings) -> pd.DataFrame:
    """Give the share of each period's reviews that complain of each topic, in all groups and in the largest."""
    summary, reviews, parts = findings.summary, findings.summary.reviews, []
    for group in (ALL, *findings.largest_groups):
        own = reviews if group == ALL else reviews[reviews.group == group]
        periods = findings.complaints.loc[own.index].rename(columns=summary.name).groupby(own.period)
        about = {"group": _group_name(summary, group)} if summary.groups else {}
        about = pd.DataFrame(about | {"period": periods.size().index.map(_starts(summary)), "reviews": periods.size()})
        parts.append(pd.concat([about, periods.mean()], axis=1))
    return pd.concat(parts)


def recent_table(findings: Findings) -> pd.DataFrame:
    """Give each measure of the recent reviews beside that of those before, in all groups and in the largest."""
    names = {topic: f"{findings.summary.name(topic)}: % that complain" for topic in findings.topics}
    names |= {ALL: "% with any criticism", RATING: f"Mean of {findings.rating_column}"}
    parts = []
    for group, (start, since, table) in findings.recent.items():
        about = {"group": _group_name(findings.summary, group)} if findings.summary.groups else {}
        about = pd.DataFrame(about | {"measure": table.index.map(names), "before_from": start, "recent_from": since})
        scale = np.where(table.index == RATING, 1, 100)
        table = table.assign(before=table.before * scale, recent=table.recent * scale)
        parts.append(about.join(table.reset_index(drop=True)))
    return pd.concat(parts)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write one of these tables."""
    rounded = table.round(dict.fromkeys(table.select_dtypes("float"), 4)).astype(object)
    write_csv(path, chain([table.columns], rounded.where(table.notna(), None).itertuples(index=False)))


def _reasons_by_target(findings: Findings, targets: "pd.Series | pd.Index") -> dict[str, list[str]]:
    """Give the commonest reasons of each verdict, as in "cramped (84), broken (31)"."""
    leading = findings.reasons.groupby(["target", "verdict"]).head(5)
    listed: dict[tuple[int, int], list[str]] = {}
    for target, verdict, reason, reviews in leading.to_numpy().tolist():
        listed.setdefault((target, verdict), []).append(f"{findings.said.reasons[reason]} ({reviews})")
    return {
        f"{VERDICTS[verdict]}_reasons": [", ".join(listed.get((target, verdict), ())) for target in targets]
        for verdict in (CRITICISM, PRAISE)
    }


def _starts(summary: Summary) -> dict[int, str]:
    return dict(enumerate(summary.timeline.starts if summary.timeline else [])) | {UNDATED: "(no date)"}


def _group_name(summary: Summary, group: int) -> str:
    return "(all groups)" if group == ALL else summary.groups[group]


def _name(summary: Summary, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(target=table.target.map(dict(enumerate(summary.targets)) | {ALL: summary.name(ALL)}))
