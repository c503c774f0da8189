"""What a report is made from: predictions, which are made first if the table holds only reviews."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tdbert.data.reading_predictions import REPORT_ENDING, facts_path, read_facts, read_predictions, report_predictions
from tdbert.data.text_column import sample_rows
from tdbert.data.texts import Texts
from tdbert.files.columns import fold_name, unmet_needs
from tdbert.files.outputs import write_json
from tdbert.files.tables import PathLike, Table, as_names
from tdbert.files.terminal import logger
from tdbert.modeling.pipeline_inputs import Options
from tdbert.runtime.identity import digest_code, digest_model
from tdbert.runtime.loading import pipeline
from tdbert.runtime.predicting import predict_table

_PEEKED_ROWS = 10_000
_FLAT = {name: [name] for name in ("row", "target", "label", "start")}
# In the facts of predictions whose report was never written. A second try may replace those unasked.
_AWAITS_REPORT = "awaits_report"


def holds_predictions(table: Table) -> bool:
    """Whether this is, or once was, what `predict` wrote."""
    if table.path and facts_path(table.path).exists():
        return True
    with suppress(ValueError):
        rows = sample_rows(table)
        return any(not unmet_needs(row, _FLAT) or _is_predicted(row) for row in rows)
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


def predict_first(
    texts: Texts,
    page: Path,
    model: PathLike,
    *,
    precision: str,
    device: str | None,
    skip_bad_rows: bool,
    overwrite: bool,
) -> Table:
    """Give the predictions for a table of reviews: those that lie beside the page, if any are the same, or new ones."""
    path = predictions_beside(page)
    for kept in sorted(report_predictions(page.parent), key=lambda kept: kept != path):
        if _are_same(kept, texts, model, precision, device, skip_bad_rows):
            logger.info(f"Using the predictions in {kept}, which are of this input and model.")
            return Table(kept)
    options: dict[str, Any] = {"precision": precision, "device": device, "skip_bad_rows": skip_bad_rows}
    overwrite = overwrite or awaits_report(path)
    facts = predict_table(model, texts, path, Options(), batch_size=None, overwrite=overwrite, **options)
    write_json(facts_path(path), facts | {_AWAITS_REPORT: True})
    return Table(path)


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


def _are_same(
    path: Path, texts: Texts, model: PathLike, precision: str, device: str | None, skip_bad_rows: bool
) -> bool:
    with suppress(ValueError, KeyError):
        facts, table = read_facts(path) or {}, texts.table
        read = [fold_name(name) for name in as_names(facts["text_column"])], facts["encoding"], facts["sheet"]
        if read != (list(map(fold_name, texts.text_names)), table.encoding, table.sheet) or not facts["complete"]:
            return False
        if facts["targets_from"] != "extraction" or precision not in ("auto", facts["precision"]):
            return False
        if facts["code_sha256"] != digest_code() or (facts["skipped_rows"] and not skip_bad_rows):
            return False
        # A second header row, or a field within a column, is named in the output as it was asked for then.
        columns = [*next(read_predictions(path), {}), *facts["renamed_columns"]]
        if facts["input_sha256"] != table.digest() or unmet_needs(columns, texts.needs):
            return False
        if facts["output_sha256"] == Table(path).digest():
            classify = pipeline(model, precision=facts["precision"], device=device)
            return facts["model_sha256"] == digest_model(classify.model, classify.tokenizer)
    return False
