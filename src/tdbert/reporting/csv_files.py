"""The whole summary, uncapped, for a spreadsheet."""

from itertools import chain
from pathlib import Path

import pandas as pd

from tdbert.files.spreadsheet import write_csv
from tdbert.reporting.counting import count
from tdbert.reporting.summary import ALL, UNDATED, Summary


def summary_table(summary: Summary) -> pd.DataFrame:
    """Give a row for each target, commonest first."""
    table = summary.by_target.drop(index=ALL).reset_index()
    # Not with semicolons, at which Excel splits a line in much of Europe.
    spellings = [" | ".join(own) for own in summary.targets.values()]
    return _name(summary, table.assign(spellings=[spellings[target] for target in table.target]))


def group_table(summary: Summary) -> pd.DataFrame:
    """Give a row for each group, and below it one for each of its targets."""
    table = summary.by_group.reset_index().sort_values(["group", "reviews", "target"], ascending=[True, False, True])
    return _name(summary, table.assign(group=[summary.groups[group] for group in table.group]))


def period_table(summary: Summary) -> pd.DataFrame:
    """Give a row for each period, named by its first day, and below it one for each of its targets."""
    starts = dict(enumerate(summary.timeline.starts if summary.timeline else [])) | {UNDATED: "(no date)"}
    table = count(summary.opinions, ["period", "target"]).reset_index()
    table = table.sort_values(["period", "reviews", "target"], ascending=[True, False, True])
    return _name(summary, table.assign(period=table.period.map(starts)))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write one of these tables."""
    write_csv(path, chain([table.columns], table.round(4).itertuples(index=False)))


def _name(summary: Summary, table: pd.DataFrame) -> pd.DataFrame:
    names = dict(enumerate(summary.targets)) | {ALL: "(all targets)"}
    return table.assign(target=table.target.map(names))
