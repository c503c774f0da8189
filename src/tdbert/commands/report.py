"""`tdbert report`."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated

import pandas as pd

from tdbert.data.reading_predictions import open_predictions, read_facts
from tdbert.files.findings import quote_all
from tdbert.files.frames import Frame
from tdbert.files.outputs import claim_files
from tdbert.files.tables import PathLike, Table
from tdbert.files.terminal import summary
from tdbert.reporting.counting import decide_verdicts
from tdbert.reporting.dates import ORDERS, PERIODS, read_dates
from tdbert.reporting.groups_file import read_groups
from tdbert.reporting.mentions import read_cells, read_mentions
from tdbert.reporting.notes import describe_faults, describe_labels, describe_run, format_summary
from tdbert.reporting.report_page import build_page
from tdbert.reporting.spellings import check_language, merge_spellings
from tdbert.reporting.summary import group_table, period_table, summarise, summary_table, write_table

from .flags import Flag, public


@public
def report(
    predictions: PathLike | Frame,
    *,
    output: PathLike,
    text_column: str | None = None,
    id_column: str | None = None,
    group_by: str | None = None,
    date_column: str | None = None,
    date_order: Annotated[str | None, Flag(choices=ORDERS)] = None,
    period: Annotated[str | None, Flag(choices=PERIODS)] = None,
    groups_file: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str = "en",
    praise: str | Sequence[str] | None = None,
    criticism: str | Sequence[str] | None = None,
    skip_doubtful: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a page on what people like and dislike, with CSV files beside it.

    Args:
        predictions: The output of `predict`. From Python, also a DataFrame or Dataset that holds it.
        output: The HTML file.
        text_column: The column with the text. By default the one that `predict` read, or else `text`.
        id_column: A column whose value is the same in the rows of one review. By default each row is a review.
        group_by: A column to compare by, such as the product.
        date_column: A column of dates, for trends.
        date_order: The order of day, month and year in dates such as 01/02/2024.
        period: The step of trends. By default it suits the dates.
        groups_file: Targets to count as one, in lines such as `waiter, staff -> service`.
        encoding: The encoding of that file, if it is not UTF-8.
        sheet: The sheet of that file, if it is a workbook with several.
        language: Whose plurals to merge, as a code such as de, or none.
        praise: Which of your own labels are praise, as in 'good,great'.
        criticism: Which of your own labels are criticism. Any in neither list are neutral.
        skip_doubtful: Leave out the predictions that `predict --min_score` marked.
        overwrite: Replace the page and its CSV files if they exist.

    Returns:
        A row for each target.
    """
    page_path = Path(output).expanduser()
    if page_path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output must end in .html, as in report.html, and is {page_path}.")
    if (date_order or period) and not date_column:
        raise ValueError(
            f"--{'period' if period else 'date_order'} is about dates. Name their column with --date_column."
        )
    check_language(language)
    table = open_predictions(predictions)
    tables = {"summary": summary_table}
    tables |= {"by_group": group_table} if group_by else {}
    tables |= {"by_period": period_table} if date_column else {}
    csv_paths = [page_path.with_suffix(f".{name}.csv") for name in tables]
    with claim_files([page_path, *csv_paths], overwrite=overwrite, inputs=[table.path, groups_file]) as claim:
        groups = {} if groups_file is None else read_groups(Table(groups_file, encoding, sheet))
        facts = (table.path and read_facts(table.path)) or {}
        text = {"text_column": text_column or facts.get("text_column") or "text"}
        found = read_mentions(table, {**text, "id_column": id_column, "group_by": group_by, "date_column": date_column})
        faults, notes = describe_faults(found, facts), describe_run(found, facts, skip_doubtful)
        if skip_doubtful:
            found.table = found.table[found.table.doubtful == 0]
        if found.table.empty:
            raise ValueError(
                f"{table.name} has no predictions to count. {' '.join(notes[1:])} Check `predict`'s flags."
            )
        verdicts = decide_verdicts([*(facts.get("labels") or ()), *found.labels], praise, criticism)
        targets, unused = merge_spellings(_name_counts(found.table.spelling, found.spellings), groups, language)
        if unused:
            notes.append(f"Targets in the groups file that no review has: {quote_all(unused, limit=10)}.")
        dates, date_notes = dict[str, date](), list[str]()
        if date_column:
            dates, date_notes = read_dates(_name_counts(found.rows.date, found.dates), date_column, date_order)
        counted = summarise(
            found, targets=targets, verdicts=verdicts, is_grouped=bool(group_by), dates=dates, period=period
        )
        if counted.timeline and counted.timeline.undated:
            notes.append(f"Reviews with no date, left out of trends only: {counted.timeline.undated:,}.")
        notes += date_notes

        page = build_page(
            counted,
            ((cells["text_column"], own) for cells, own in read_cells(table, text)),
            source=table.short_name,
            model=facts.get("model"),
            without_target=found.without_target,
            group_by=group_by,
            faults=faults,
            notes=[*notes, describe_labels(verdicts)],
            csv_names=[each.name for each in csv_paths],
        )
        (claim.draft / page_path.name).write_bytes(page)
        for csv_path, make_table in zip(csv_paths, tables.values(), strict=True):
            write_table(make_table(counted), claim.draft / csv_path.name)
        claim.commit(page_path.name)
    others = (page_path.with_suffix(f".{name}.csv") for name in ("by_group", "by_period") if name not in tables)
    notes += [f"{each} is from an earlier report, and is left as it was." for each in others if each.exists()]
    written = f"Wrote {', '.join(map(str, csv_paths))}. Open {page_path} in a browser."
    summary.info(format_summary(counted, [*faults, *notes, written]))
    return summary_table(counted)


def _name_counts(column: pd.Series, numbers: Mapping[str, int]) -> dict[str, int]:
    counts = column.value_counts().to_dict()
    return {value: counts[number] for value, number in numbers.items() if number in counts}
