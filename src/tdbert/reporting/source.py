"""What a report is made from: predictions, which are made first if the table holds only reviews."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.data.reading_predictions import REPORT_ENDING, facts_path, read_facts, read_predictions, report_predictions
from tdbert.data.text_column import choose_text_column, other_text_columns, sample_rows
from tdbert.data.texts import Texts
from tdbert.files.columns import fold_name, unmet_needs
from tdbert.files.outputs import write_json
from tdbert.files.quoting import quote_all
from tdbert.files.tables import Table, as_names
from tdbert.files.terminal import advise, logger
from tdbert.modeling.pipeline_inputs import Options
from tdbert.options import option
from tdbert.runtime.identity import digest_code, digest_model
from tdbert.runtime.languages import MULTILINGUAL_MODEL, knows_only_english, language_of, needs_multilingual
from tdbert.runtime.loading import ModelSource, find_model, pipeline
from tdbert.runtime.predicting import predict_table
from tdbert.runtime.ready import DEFAULT_MODEL

from .reading.labels import decide_sentiments
from .reading.languages import readable_languages, refuse_language
from .reading.precheck import check_reviews
from .request import Predicting, Request

_PEEKED_ROWS = 10_000
_FLAT_COLUMNS = {name: [name] for name in ("row", "target", "label", "start")}
# A key in the predictions' facts, set until their report is written. A retry may replace these without `overwrite`.
_AWAITS_REPORT = "awaits_report"
# More keys: whether the model was chosen by the texts' languages, and the exact version of a ready model.
_CHOSE_MODEL, _READY_MODEL = "model_was_chosen", "ready_model"


class Predicted(NamedTuple):
    """A file of predictions, and what was guessed on the way to it."""

    table: Table
    unread_columns: Sequence[str] = ()
    is_chosen_by_language: bool = False


def holds_predictions(table: Table) -> bool:
    """Whether this is the output of `predict`, even if it has been edited since."""
    if table.path and facts_path(table.path).exists():
        return True
    with suppress(ValueError):
        rows = sample_rows(table)
        return any(not unmet_needs(row, _FLAT_COLUMNS) or _is_predicted(row) for row in rows)
    return False


def _is_predicted(row: dict[str, Any]) -> bool:
    """Label Studio's tasks have `predictions` too: results, ids or none, beside their `data`."""
    if not isinstance(cell := row.get("predictions"), list):
        return False
    if not cell:
        return not (isinstance(row.get("data"), dict) or "annotations" in row)
    return all(isinstance(prediction, dict) and "result" not in prediction for prediction in cell)


def has_opinions(table: Table) -> bool:
    """Whether these predictions come from a model with opinions."""
    rows = islice(read_predictions(table), _PEEKED_ROWS)
    return any("opinions" in prediction for row in rows for prediction in row["predictions"])


def predictions_beside(page: Path) -> Path:
    """Name the file in which a report keeps its predictions."""
    return page.with_name(page.stem + REPORT_ENDING)


def predict_reviews(table: Table, page: Path, request: Request, how: Predicting, overwrite: bool) -> Predicted:
    """Return the predictions for a table of reviews: matching ones from the page's folder, or else new ones."""
    taken = [name for _, name in request.columns]
    texts = Texts(table, request.text_columns or choose_text_column(table, taken), heading=how.heading)
    unread = [] if request.text_columns else other_text_columns(table, [*taken, *texts.text_names])
    if unread:
        cure = f"To read {quote_all(unread, limit=3)} too, name each with {option('text_column')}."
        logger.warning(advise("text_column", f"Reading {quote_all(texts.text_names)}. {cure}"))
    for flag, name in request.columns:
        texts.needs[f"{flag} {name}" if flag in texts.needs else flag] = [name]

    path, kept = predictions_beside(page), _reusable_predictions(texts, page, how)
    # With reusable predictions, keep their model and skip the check, which only serves to fail before a long wait.
    model = how.model or next((facts["model"] for facts in kept.values() if facts.get(_CHOSE_MODEL)), None)
    sample = None
    if not (model and kept):
        sample = check_reviews(texts, request)
        model = model or (MULTILINGUAL_MODEL if needs_multilingual(sample) else DEFAULT_MODEL)
    if is_chosen := how.model is None and model == MULTILINGUAL_MODEL:
        logger.info(f"A tenth of the texts or more are not in English, so {MULTILINGUAL_MODEL} reads them.")
    source = find_model(model, "checkpoint", "export")
    decide_sentiments(source.config.label_names, request.praise, request.criticism)
    if same := next((file for file, facts in kept.items() if _is_same_model(facts, source, how)), None):
        logger.info(f"Using the predictions in {same}, which are of this input and model.")
        return Predicted(Table(same), unread, is_chosen)

    _check_language(sample or check_reviews(texts, request), source, request.language)
    facts = predict_table(
        model,
        texts,
        path,
        Options(),
        batch_size=None,
        precision=how.precision,
        device=how.device,
        skip_bad_rows=how.skip_bad_rows,
        overwrite=overwrite or awaits_report(path),
        warns_of_languages=False,  # The report leaves such texts out, and says how many.
    )
    ours = {_AWAITS_REPORT: True, _CHOSE_MODEL: how.model is None, _READY_MODEL: _ready_model_id(source)}
    write_json(facts_path(path), facts | ours)
    return Predicted(Table(path), unread, is_chosen)


def outdated_predictions(page: Path, used: Path, overwrite: bool) -> list[Path]:
    """List the predictions saved under this page's name for deletion, if it has `used` another report's instead."""
    path = predictions_beside(page)
    return [path, facts_path(path)] if path != used and (overwrite or awaits_report(path)) else []


def awaits_report(predictions: Path) -> bool:
    """Whether these predictions were left by a report that then failed."""
    with suppress(ValueError):
        return bool((read_facts(predictions) or {}).get(_AWAITS_REPORT))
    return False


def mark_reported(predictions: Path) -> None:
    """Record that a report rests on these predictions, so that they are replaced only when the user says so."""
    facts = read_facts(predictions) or {}
    if facts.pop(_AWAITS_REPORT, False):
        write_json(facts_path(predictions), facts)


def _check_language(sample: Sequence[str], source: ModelSource, language: str | None) -> None:
    facts = {"model": source.name, "english_encoder": knows_only_english(source.config)}
    readable = readable_languages(facts, language)
    if readable and sample and all(language_of(text) not in (None, *readable) for text in sample):
        raise refuse_language()


def _reusable_predictions(texts: Texts, page: Path, how: Predicting) -> dict[Path, dict[str, Any]]:
    """Return the facts of the predictions in the page's folder that are of this exact input, the page's own first."""
    kept, digest = {}, cache(texts.table.digest)
    for path in sorted(report_predictions(page.parent), key=lambda path: path != predictions_beside(page)):
        with suppress(ValueError, KeyError):
            facts = read_facts(path) or {}
            if _has_same_settings(path, facts, texts, how) and facts["input_sha256"] == digest():
                kept[path] = facts
    return {path: facts for path, facts in kept.items() if facts.get("output_sha256") == Table(path).digest()}


def _has_same_settings(path: Path, facts: dict[str, Any], texts: Texts, how: Predicting) -> bool:
    """Whether some predictions are complete, and were made in the same way from the same columns."""
    if list(map(fold_name, as_names(facts["text_column"]))) != list(map(fold_name, texts.text_names)):
        return False
    settings = {"heading": texts.heading, "encoding": texts.table.encoding, "sheet": texts.table.sheet}
    if not facts["complete"] or any(facts.get(name) != value for name, value in settings.items()):
        return False
    if facts["targets_from"] != "extraction" or how.precision not in ("auto", facts["precision"]):
        return False
    if facts["code_sha256"] != digest_code() or (facts["skipped_rows"] and not how.skip_bad_rows):
        return False
    # A second header row, or a field within a column, is named in the output as it was asked for then.
    return not unmet_needs([*next(read_predictions(path), {}), *facts["renamed_columns"]], texts.needs)


def _is_same_model(facts: dict[str, Any], source: ModelSource, how: Predicting) -> bool:
    if source.ready_name and facts.get(_READY_MODEL):  # This avoids loading the model.
        return bool(facts[_READY_MODEL] == _ready_model_id(source))
    with suppress(ValueError, KeyError):
        classify = pipeline(source.location, precision=facts["precision"], device=how.device)
        return bool(facts["model_sha256"] == digest_model(classify.model, classify.tokenizer))
    return False


def _ready_model_id(source: ModelSource) -> str | None:
    return source.ready_name and f"{source.ready_name} {source.ready_key}"
