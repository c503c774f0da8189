"""A report from start to end: check the reviews, predict, count, and put the new files in place of the old."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tdbert.data.reading_predictions import facts_path, read_facts
from tdbert.data.text_column import choose_text_column, other_text_columns
from tdbert.data.texts import Texts
from tdbert.files.outputs import claim_files
from tdbert.files.quoting import quote_all
from tdbert.files.tables import PathLike, Table, as_names
from tdbert.files.terminal import advise, logger, summary
from tdbert.options import OptionError, option
from tdbert.runtime.languages import MULTILINGUAL_MODEL, knows_only_english, language_of, needs_multilingual
from tdbert.runtime.loading import find_model
from tdbert.runtime.ready import DEFAULT_MODEL

from .assembling import Request, assemble
from .checking import check_reviews
from .contacts import mask_contacts
from .counting import decide_verdicts
from .mentions import LeftOut, join_groups, join_reviews, read_mentions
from .notes import describe_cures, describe_faults, describe_rating, describe_run, describe_source, format_summary
from .report_page import build_page
from .reviews import read_reviews
from .source import awaits_report, has_opinions, mark_reported, predict_first, predictions_beside
from .tables import summary_table
from .text_languages import readable_languages
from .writing import describe_kept_topics, files_beside, find_leftovers, write_files


@dataclass(frozen=True)
class Predicting:
    """How to predict, for a table that holds only reviews. Without a `model`, the texts' languages choose one."""

    model: PathLike | None
    precision: str
    device: str | None
    skip_bad_rows: bool


class _Predicted(NamedTuple):
    """A file of predictions, and what was guessed on the way to it."""

    table: Table
    unread_columns: Sequence[str] = ()
    is_chosen_by_language: bool = False


def write_report(
    table: Table, page: Path, request: Request, predicting: Predicting | None, inputs: list[PathLike], overwrite: bool
) -> pd.DataFrame:
    """Write the page and the files beside it, none of which may be one of `inputs`. Give the table of targets."""
    files = files_beside(page, request)
    claimed = [page, *files.values(), *find_leftovers(page, files, inputs)]
    with claim_files(claimed, overwrite=overwrite, inputs=inputs) as claim:
        predicted = _predict(table, page, request, predicting, overwrite) if predicting else _Predicted(table)
        predictions = predicted.table
        facts = (predictions.path and read_facts(predictions.path)) or {}
        renamed = facts["renamed_columns"] if predicting else {}
        texts = (not predicting and request.text_columns) or as_names(facts.get("text_column") or "text")
        with_items = request.wants_topics or has_opinions(predictions)
        request = request if with_items else replace(request, topics=None)

        columns = {flag: renamed.get(name, name) for flag, name in request.columns.items()}
        reviews = read_reviews(predictions, texts, columns, request.keep_contacts)
        found = read_mentions(reviews, with_items, request.id_column, readable_languages(facts, request.language))
        if LeftOut.LANGUAGE in (fates := set(found.rows.left_out)) and LeftOut.NO not in fates:
            raise _refuse_language()
        group_notes = join_groups(found, request.group_by, request.keep_contacts) if request.group_by else []
        join_reviews(found, bool(request.id_column))
        notes = describe_source(facts, texts, predicted.unread_columns, predicted.is_chosen_by_language)
        if table.unread:
            notes.append(f"In the folder, these were not read: {quote_all(table.unread, limit=5)}.")
        notes += [*describe_run(found, facts, request.skip_doubtful), *group_notes]
        findings, topics, labels = assemble(found, request, table.short_name, facts.get("labels") or (), notes)
        faults = [*describe_faults(found, facts), *describe_rating(findings)]
        if not request.keep_contacts:  # Notes quote cells. The file's own name may hold a long number.
            notes = [table.short_name.join(map(mask_contacts, note.split(table.short_name))) for note in notes]

        files = files_beside(page, request)
        context = {"source": table.short_name, "model": facts.get("model"), "group_by": request.group_by}
        context |= {"faults": faults, "notes": [*notes, labels], "file_names": [path.name for path in files.values()]}
        quotable = read_reviews(predictions, texts, {}, request.keep_contacts)
        (claim.draft / page.name).write_bytes(build_page(findings, quotable, **context))
        write_files(findings, topics, [*faults, f"From {table.short_name}.", *notes, labels], files, claim.draft)

        stale = find_leftovers(page, files, inputs)
        if predicting and predictions.path:
            stale += _outdated_predictions(page, predictions.path, overwrite)
            mark_reported(predictions.path)
        claim.commit(page.name, stale=[path.name for path in stale])
    written = f"Wrote {', '.join(map(str, files.values()))}. Open {page} in a browser."
    advice = [*describe_kept_topics(page, request, files), *describe_cures(findings, found)]
    summary.info(format_summary(findings, [*faults, *notes, *advice, written]))
    return summary_table(findings)


def _predict(table: Table, page: Path, request: Request, how: Predicting, overwrite: bool) -> _Predicted:
    """Check all that can be checked without a model, and only then predict."""
    taken = list(request.columns.values())
    texts = Texts(table, request.text_columns or choose_text_column(table, taken))
    unread = [] if request.text_columns else other_text_columns(table, [*taken, *texts.text_names])
    if unread:
        cure = f"To read {quote_all(unread, limit=3)} too, name each with {option('text_column')}."
        logger.warning(advise("text_column", f"Reading {quote_all(texts.text_names)}. {cure}"))
    texts.needs |= {flag: [name] for flag, name in request.columns.items() if name}
    sample = check_reviews(texts, request)

    is_chosen = how.model is None and needs_multilingual(sample)
    if is_chosen:
        logger.info(f"A tenth of the texts or more are not in English, so {MULTILINGUAL_MODEL} reads them.")
    source = find_model(
        model := how.model or (MULTILINGUAL_MODEL if is_chosen else DEFAULT_MODEL), "checkpoint", "export"
    )
    decide_verdicts(source.config.label_names, request.praise, request.criticism)
    readable = readable_languages(
        {"model": source.name, "english_encoder": knows_only_english(source.config)}, request.language
    )
    if readable and sample and all(language_of(text) not in (None, *readable) for text in sample):
        raise _refuse_language()

    predictions = predict_first(
        texts,
        page,
        model,
        precision=how.precision,
        device=how.device,
        skip_bad_rows=how.skip_bad_rows,
        overwrite=overwrite,
    )
    return _Predicted(predictions, unread, is_chosen)


def _refuse_language() -> OptionError:
    cure = f"Use {option('model', MULTILINGUAL_MODEL)}."
    return OptionError("model", "No review is in English, which is all that this model reads.", cure)


def _outdated_predictions(page: Path, used: Path, overwrite: bool) -> list[Path]:
    """Give an earlier run's predictions under this page's name, where those of another report were used."""
    path = predictions_beside(page)
    return [path, facts_path(path)] if path != used and (overwrite or awaits_report(path)) else []
