"""`tdbert report`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated

import pandas as pd

from tdbert.data.reading_predictions import check_finished, read_facts
from tdbert.files.outputs import claim_files
from tdbert.files.tables import PathLike, Source, Table, as_names
from tdbert.files.terminal import summary
from tdbert.reporting.assembling import Request, assemble
from tdbert.reporting.dates import ORDERS, PERIODS, read_since
from tdbert.reporting.groups_file import read_groups
from tdbert.reporting.mentions import read_mentions, read_reviews
from tdbert.reporting.notes import describe_faults, describe_run, format_summary
from tdbert.reporting.report_page import build_page
from tdbert.reporting.source import has_opinions, holds_predictions, predict_first
from tdbert.reporting.spellings import check_language
from tdbert.reporting.tables import summary_table
from tdbert.reporting.topics_file import read_topics, topics_path
from tdbert.reporting.writing import describe_leftovers, files_beside, write_files
from tdbert.runtime.ready import DEFAULT_MODEL

from .flags import FILES, PRECISION, REPEATED, Flag, public


@public
def report(
    predictions: Annotated[Source, FILES],
    *,
    output: PathLike,
    model: PathLike | None = None,
    text_column: Annotated[str | Sequence[str] | None, REPEATED] = None,
    topics: PathLike | Sequence[str] | None = None,
    rating_column: str | None = None,
    id_column: str | None = None,
    group_by: str | None = None,
    date_column: str | None = None,
    date_order: Annotated[str | None, Flag(choices=ORDERS)] = None,
    period: Annotated[str | None, Flag(choices=PERIODS)] = None,
    since: str | date | None = None,
    groups_file: PathLike | None = None,
    topic_model: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str = "en",
    praise: str | Sequence[str] | None = None,
    criticism: str | Sequence[str] | None = None,
    skip_doubtful: bool = False,
    precision: Annotated[str, PRECISION] = "auto",
    device: str | None = None,
    skip_bad_rows: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a page and a workbook on what people dislike, why, and what to fix first, with CSV files beside them.

    Args:
        predictions: A table of reviews, several, or a folder of them; or the output of `predict`. From Python, also a
            DataFrame or Dataset.
        output: The HTML file.
        model: What to predict with, if the table has no predictions: tdbert:fast by default.
        text_column: The column with the text, if that is not plain to see. Repeat the flag for a title and a body.
        topics: auto, none, names as in 'seats,food,delays', or a file of them. It is auto for a model with opinions.
        rating_column: A column of stars, marks or yes and no, to tell what each topic's complaints cost.
        id_column: A column whose value is the same in the rows of one review. By default each row is a review.
        group_by: A column to compare by, such as the product.
        date_column: A column of dates, for trends.
        date_order: The order of day, month and year in dates such as 01/02/2024.
        period: The step of trends. By default it suits the dates.
        since: The first day of the recent reviews, as in 2024-03-31. By default it suits the dates.
        groups_file: Targets to count as one, in lines such as `waiter, staff -> service`.
        topic_model: A sentence encoder's folder or Hub id. By default it suits the language.
        encoding: The encoding of the files that are not UTF-8.
        sheet: The sheet to read in a workbook that has several: that of the reviews, or else of the groups file.
        language: Whose plurals to merge, as a code such as de, or none.
        praise: Which of your own labels are praise, as in 'good,great'.
        criticism: Which of your own labels are criticism. Any in neither list are neutral.
        skip_doubtful: Leave out the predictions that `predict --min_score` marked.
        precision: As in `predict`.
        device: As in `predict`.
        skip_bad_rows: Leave out the reviews that cannot be read, and list them, instead of stopping.
        overwrite: Replace the page and the files beside it if they exist.

    Returns:
        A row for each target.
    """
    page = Path(output).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output must end in .html, as in report.html, and is {page}.")
    for flag, value in (("period", period), ("date_order", date_order), ("since", since)):
        if value and not date_column:
            raise ValueError(f"--{flag} is about dates. Name their column with --date_column.")
    check_language(language)
    check_finished(predictions)
    table = Table(predictions, encoding, sheet)
    is_raw = not holds_predictions(table)
    if not is_raw:
        table.sheet = None  # It is then that of the groups file.
        if model is not None:
            raise ValueError(f"{table.name} holds predictions already. Leave out --model, or give the reviews alone.")
    mode = str(topics).strip().lower() if topics else None
    given = read_topics(topics, encoding) if topics and mode not in ("auto", "none") else []
    request = Request(
        group_by=group_by,
        date_column=date_column,
        rating_column=rating_column,
        groups={} if groups_file is None else read_groups(Table(groups_file, encoding, None if is_raw else sheet)),
        date_order=date_order,
        period=period,
        since=read_since(since, date_order),
        language=language,
        praise=praise,
        criticism=criticism,
        skip_doubtful=skip_doubtful,
        topics=given if mode != "none" and (mode or is_raw or has_opinions(table)) else None,
        topic_model=topic_model,
    )
    columns = {"id_column": id_column, "group_by": group_by, "date_column": date_column, "rating_column": rating_column}
    source, texts = table.short_name, as_names(text_column)
    inputs = [*table.paths, groups_file, topics and given and topics_path(topics)]
    with claim_files([page, *files_beside(page, request).values()], overwrite=overwrite, inputs=inputs) as claim:
        if is_raw:
            options = {"precision": precision, "device": device, "skip_bad_rows": skip_bad_rows, "overwrite": overwrite}
            table, texts = predict_first(table, page, model or DEFAULT_MODEL, texts, columns, **options), []
        facts = (table.path and read_facts(table.path)) or {}
        renamed = facts["renamed_columns"] if is_raw else {}
        texts = texts or as_names(facts.get("text_column") or "text")
        with_items = has_opinions(table) or bool(mode and mode != "none")
        request = request if with_items else replace(request, topics=None)
        reviews = read_reviews(table, texts, {flag: renamed.get(name, name) for flag, name in columns.items()})
        found = read_mentions(reviews, with_items)
        faults, notes = describe_faults(found, facts), describe_run(found, facts, skip_doubtful)
        findings, used_topics, labels = assemble(found, request, source, facts.get("labels") or (), notes)
        faults += filter(None, [findings.effects and findings.effects.warning])

        files = files_beside(page, request)
        context = {"source": source, "model": facts.get("model"), "group_by": group_by, "faults": faults}
        context |= {"notes": [*notes, labels], "file_names": [path.name for path in files.values()]}
        (claim.draft / page.name).write_bytes(build_page(findings, read_reviews(table, texts, {}), **context))
        write_files(findings, used_topics, [*faults, f"From {source}.", *notes, labels], files, claim.draft)
        claim.commit(page.name)
    written = f"Wrote {', '.join(map(str, files.values()))}. Open {page} in a browser."
    summary.info(format_summary(findings, [*faults, *notes, *describe_leftovers(page, request, files), written]))
    return summary_table(findings)
