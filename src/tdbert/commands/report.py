"""`tdbert report`, from its flags to its files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from tdbert.data.reading_predictions import check_exists, read_facts
from tdbert.files.findings import quote_all
from tdbert.reporting.csv_files import group_table, period_table, summary_table, write_csv
from tdbert.reporting.dates import ORDERS, PERIODS, read_dates
from tdbert.reporting.groups_file import read_groups
from tdbert.reporting.mentions import read_cells, read_mentions
from tdbert.reporting.notes import describe_faults, describe_labels, describe_run
from tdbert.reporting.report_page import build_page
from tdbert.reporting.spellings import check_language, merge_spellings
from tdbert.reporting.summary import summarise
from tdbert.reporting.terminal import format_summary
from tdbert.reporting.verdicts import decide_verdicts


def report(
    predictions: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str],
    text_column: str | None = None,
    id_column: str | None = None,
    group_by: str | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    period: str | None = None,
    groups_file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str = "en",
    praise: str | Sequence[str] | None = None,
    criticism: str | Sequence[str] | None = None,
    skip_doubtful: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a page on what people like and dislike, with CSV files beside it, and give a row for each target.

    Args:
        predictions: The output of `predict`.
        output: The HTML file.
        text_column: The column with the text. By default the one that `predict` read, or else `text`.
        id_column: A column whose value is the same in the rows of one review. By default each row is a review.
        group_by: A column to compare by, such as the product.
        date_column: A column of dates, for trends.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
        period: The step of trends: "day", "week", "month", "quarter" or "year". By default it suits the dates.
        groups_file: Targets to count as one, in lines such as `waiter, staff -> service`.
        encoding: That of `groups_file`, if it is not UTF-8.
        sheet: The sheet of `groups_file`, if it is a workbook with several.
        language: Whose plurals to merge, such as "de", or "none".
        praise: Which of your own labels are praise.
        criticism: Which of your own labels are criticism.
        skip_doubtful: Whether to leave out the predictions that `predict --min_score` marked.
        overwrite: Whether the page and the CSV files may be replaced.
    """
    path, page_path = Path(predictions).expanduser(), Path(output).expanduser()
    groups_path = None if groups_file is None else Path(groups_file).expanduser()
    if page_path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output {page_path} must end in .html, as in report.html.")
    tables = {"summary": summary_table}
    tables |= {"by_group": group_table} if group_by else {}
    tables |= {"by_period": period_table} if date_column else {}
    csv_paths = [page_path.with_suffix(f".{name}.csv") for name in tables]
    _check_paths(filter(None, (path, groups_path)), [page_path, *csv_paths], overwrite)
    _check_date_flags(date_column, {"date_order": (date_order, ORDERS), "period": (period, PERIODS)})
    check_language(language)
    groups = {} if groups_path is None else read_groups(groups_path, encoding, sheet)

    facts = read_facts(path) or {}
    text = {"text_column": text_column or facts.get("text_column") or "text"}
    found = read_mentions(path, {**text, "id_column": id_column, "group_by": group_by, "date_column": date_column})
    faults, notes = describe_faults(found, facts), describe_run(found, facts, skip_doubtful)
    if skip_doubtful:
        found.table = found.table[found.table.doubtful == 0]
    if found.table.empty:
        raise ValueError(f"{path} has no predictions to count. {' '.join(notes[1:])} Check the flags of `predict`.")
    verdicts = decide_verdicts([*(facts.get("labels") or ()), *found.labels], praise, criticism)
    targets, unused = merge_spellings(_name_counts(found.table.spelling, found.spellings), groups, language)
    if unused:
        notes.append(f"Targets in the groups file that no review has: {quote_all(unused, limit=10)}.")
    dates, date_notes = dict[str, date](), list[str]()
    if date_column:
        dates, date_notes = read_dates(_name_counts(found.rows.date, found.dates), date_column, date_order)
    summary = summarise(
        found, targets=targets, verdicts=verdicts, is_grouped=bool(group_by), dates=dates, period=period
    )
    if summary.timeline and summary.timeline.undated:
        notes.append(f"Reviews with no date, left out of trends only: {summary.timeline.undated:,}.")
    notes += date_notes

    page = build_page(
        summary,
        ((cells["text_column"], own) for cells, own in read_cells(path, text)),
        source=path.name,
        model=facts.get("model"),
        without_target=found.without_target,
        group_by=group_by,
        faults=faults,
        notes=[*notes, describe_labels(verdicts)],
        csv_names=[each.name for each in csv_paths],
    )
    page_path.parent.mkdir(parents=True, exist_ok=True)
    for csv_path, make_table in zip(csv_paths, tables.values(), strict=True):
        write_csv(make_table(summary), csv_path)
    page_path.write_bytes(page)
    others = (page_path.with_suffix(f".{name}.csv") for name in ("by_group", "by_period") if name not in tables)
    notes += [f"{each} is from an earlier report, and is left as it was." for each in others if each.exists()]
    written = f"Wrote {', '.join(map(str, csv_paths))}. Open {page_path} in a browser."
    print(format_summary(summary, [*faults, *notes, written]))
    return summary_table(summary)


def _name_counts(column: pd.Series, numbers: Mapping[str, int]) -> dict[str, int]:
    counts = column.value_counts().to_dict()
    return {value: counts[number] for value, number in numbers.items() if number in counts}


def _check_date_flags(date_column: str | None, flags: Mapping[str, tuple[str | None, Iterable[str]]]) -> None:
    for flag, (value, choices) in flags.items():
        if value is not None and not date_column:
            raise ValueError(f"--{flag} is about dates. Name their column with --date_column.")
        if value is not None and value not in choices:
            raise ValueError(f"--{flag} must be one of {', '.join(choices)}, not {value!r}.")


def _check_paths(inputs: Iterable[Path], outputs: list[Path], overwrite: bool) -> None:
    for path in inputs:
        check_exists(path)
        if any(each.exists() and each.samefile(path) for each in outputs):
            raise ValueError(f"The report would replace its own input, {path}. Choose another --output.")
    for path in outputs:
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Choose another --output.")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} already exists. Choose another --output, or pass --overwrite.")
