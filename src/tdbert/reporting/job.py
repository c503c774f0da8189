"""A report from start to end: predict, read, group, count, and put the new files in place of the old."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from tdbert.data.reading_predictions import read_facts
from tdbert.files.outputs import claim_files
from tdbert.files.quoting import quote_all
from tdbert.files.tables import PathLike, Table, as_names
from tdbert.files.terminal import advise, logger, summary
from tdbert.options import option
from tdbert.runtime.languages import MULTILINGUAL_MODEL

from .analysis import analyse
from .contacts import mask_contacts
from .grouping.embedding import Embedder, encoder_for
from .grouping.grouper import Grouping, group_opinions
from .grouping.topics_file import Topic
from .output_files import describe_kept_topics, files_beside, find_leftovers, write_files
from .page import build_page
from .reading.tables import Tables, read_tables
from .request import Predicting, Request
from .result import COMPLAINING, ReasonKind, Report
from .source import Predicted, mark_reported, outdated_predictions, predict_reviews
from .terminal import format_report

_LANGUAGE_SAMPLE = 2000


def write_report(
    table: Table, page: Path, request: Request, predicting: Predicting | None, inputs: list[PathLike], overwrite: bool
) -> pd.DataFrame:
    """Write the page and the files beside it, none of which may be one of `inputs`. Give the table of targets."""
    files = files_beside(page, request, inputs)
    claimed = [page, *files.values(), *find_leftovers(page, files, inputs)]
    with claim_files(claimed, overwrite=overwrite, inputs=inputs) as claim:
        predicted = predict_reviews(table, page, request, predicting, overwrite) if predicting else Predicted(table)
        report, topics, advice = make_report(table, predicted, request)
        if not report.topics:
            request = replace(request, topics=None)
            files = files_beside(page, request, inputs)
        (claim.draft / page.name).write_bytes(build_page(report, [path.name for path in files.values()]))
        write_files(report, topics, files, claim.draft)

        stale = find_leftovers(page, files, inputs)
        if predicting and predicted.table.path:
            stale += outdated_predictions(page, predicted.table.path, overwrite)
            mark_reported(predicted.table.path)
        claim.commit(page.name, stale=[path.name for path in stale])
    written = f"Open {page} in a browser. Beside it are {', '.join(path.name for path in files.values())}."
    summary.info(format_report(report, [*describe_kept_topics(page, request, files), *advice, written]))
    return report.targets


def make_report(table: Table, predicted: Predicted, request: Request) -> tuple[Report, list[Topic], list[str]]:
    """Return the result for the user's `table`, the topics to save, and advice for whoever ran the command."""
    predictions = predicted.table
    facts = (predictions.path and read_facts(predictions.path)) or {}
    text_columns, renamed = as_names(facts.get("text_column") or "text"), {}
    if predictions is table:
        text_columns = list(request.text_columns) or text_columns
    else:
        renamed = facts["renamed_columns"]
    tables = read_tables(predictions, text_columns, request, facts, renamed)
    pa.default_memory_pool().release_unused()  # Otherwise Arrow keeps the freed memory, and numpy cannot use it.
    tables.notes = _describe_source(table, predicted, facts, text_columns) + tables.notes

    grouping = None
    if request.topics is not None and (request.wants_topics or tables.opinions.opinion.notna().any()):
        grouping = _group(tables, request)
    else:
        tables.opinions = tables.opinions.assign(reason=None, closeness=np.nan, topic=None)
        tables.opinions = tables.opinions.astype({"reason": "category", "topic": "category"})
    if not request.keep_contacts:  # Notes quote cells, so mask them, except for any number in the file's name.
        name = table.short_name
        tables.notes = [name.join(map(mask_contacts, note.split(name))) for note in tables.notes]
    report = analyse(tables, grouping.reasons if grouping else None, request, table.short_name)
    return report, grouping.topics if grouping else [], _advise(report, tables)


def _group(tables: Tables, request: Request) -> Grouping:
    """Give the opinions their reasons and topics."""
    opinions = tables.opinions
    sample = opinions.statement.iloc[:: len(opinions) // _LANGUAGE_SAMPLE + 1].tolist()
    embed = Embedder(request.topic_model or encoder_for(sample), request.precision)
    logger.info(f"Grouping statements with {embed.name} in {embed.precision}.")
    given = opinions.assign(reason_kind=_reason_kinds(opinions))
    grouping = group_opinions(given, embed, request.topics or None, tables.language)
    tables.opinions = opinions.join(grouping.opinions)
    tables.notes.append(f"Topics are {'your own' if request.topics else 'automatic'}, grouped with {embed.name}.")
    if opinions.kind.isna().all():
        tables.notes.append(
            "This model marks no statements, requests or bare verdicts, so each point is taken to run from its target "
            "to its opinion. A newer model would do better."
        )
    return grouping


def _reason_kinds(opinions: pd.DataFrame) -> pd.Series:
    """Return the kind of reason that each opinion could make. Bare verdicts and neutral opinions make none."""
    kinds = pd.Series(index=opinions.index, dtype=pd.CategoricalDtype(get_args(ReasonKind)))
    kinds[opinions.sentiment == "praise"] = "praise"
    kinds[opinions.sentiment.isin(COMPLAINING)] = "problem"
    kinds[opinions.kind == "request"] = "request"
    return kinds.mask(opinions.kind == "verdict")


def _describe_source(table: Table, predicted: Predicted, facts: Mapping[str, Any], read: Sequence[str]) -> list[str]:
    """Say which model read which columns, and under which headings."""
    notes = ["The model is unknown: the predictions have no file of facts beside them."]
    if facts.get("model"):
        why = ", since a tenth of the texts or more are not in English" if predicted.is_chosen_by_language else ""
        notes = [f"Model: {facts['model']}{why}."]
    headings = (heading for run in facts.get("headings", ()) for heading in run["by_column"].values())
    questions = [heading for heading in dict.fromkeys(headings) if heading and heading not in read]
    answers = f", as answers to {quote_all(questions)}" if questions else ""
    notes.append(f"The reviews are read from {quote_all(read)}{answers}.")
    if predicted.unread_columns:
        notes[-1] += f" Other columns with text, which were not read: {quote_all(predicted.unread_columns, limit=5)}."
    if table.unread:
        notes.append(f"In the folder, these were not read: {quote_all(table.unread, limit=5)}.")
    return notes


def _advise(report: Report, tables: Tables) -> list[str]:
    """Name the options that would give a fuller report."""
    cures = {}
    if report.rating and not report.topics:
        cures["topics"] = f"For what complaints cost, use {option('topics', 'auto')}."
    if tables.unreadable:
        cures["model"] = f"To count the reviews in other languages, predict with {option('model', MULTILINGUAL_MODEL)}."
    return [advise(name, cure) for name, cure in cures.items()]
