"""What a report is made from: predictions, which are made first if the table holds only reviews."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tdbert.data.reading_predictions import REPORT_ENDING, facts_path, read_facts, read_predictions, report_predictions
from tdbert.data.text_column import choose_text_column, sample_rows
from tdbert.data.texts import Texts
from tdbert.files.columns import fold_name, unmet_needs
from tdbert.files.tables import PathLike, Table, as_names
from tdbert.files.terminal import logger
from tdbert.modeling.pipeline_inputs import Options
from tdbert.runtime.identity import digest_model
from tdbert.runtime.loading import pipeline
from tdbert.runtime.predicting import predict_table

_PEEKED_ROWS = 10_000
_FLAT = {name: [name] for name in ("row", "target", "label", "start")}


def holds_predictions(table: Table) -> bool:
    """Whether this is, or once was, what `predict` wrote."""
    if table.path and facts_path(table.path).exists():
        return True
    with suppress(ValueError):
        rows = sample_rows(table)
        return any(not unmet_needs(row, _FLAT) or _is_predicted(row.get("predictions")) for row in rows)
    return False


def _is_predicted(cell: Any) -> bool:
    """Label Studio's tasks have `predictions` too."""
    return isinstance(cell, list) and not any(isinstance(own, dict) and "result" in own for own in cell)


def has_opinions(table: Table) -> bool:
    """Whether these predictions come from a model with opinions."""
    rows = islice(read_predictions(table), _PEEKED_ROWS)
    return any("opinions" in prediction for row in rows for prediction in row["predictions"])


def predict_first(
    table: Table, page: Path, model: PathLike, text_columns: Sequence[str], columns: Mapping[str, Any], **options: Any
) -> Table:
    """Give the predictions for a table of reviews: those that lie beside the page, if any are the same, or new ones."""
    texts = Texts(table, text_columns or choose_text_column(table, list(columns.values())))
    texts.needs |= {flag: [name] for flag, name in columns.items() if name}  # Now, and not after the long wait.
    for path in report_predictions(page.parent):
        if _are_same(path, texts, model, options["precision"], options["device"]):
            logger.info(f"Using the predictions in {path}, which are of this input and model.")
            return Table(path)
    path = page.with_name(page.stem + REPORT_ENDING)
    predict_table(model, texts, path, Options(), batch_size=None, **options)
    return Table(path)


def _are_same(path: Path, texts: Texts, model: PathLike, precision: str, device: str | None) -> bool:
    with suppress(ValueError, KeyError):
        facts, table = read_facts(path) or {}, texts.table
        read = [fold_name(name) for name in as_names(facts["text_column"])], facts["encoding"], facts["sheet"]
        if read != (list(map(fold_name, texts.text_names)), table.encoding, table.sheet) or not facts["complete"]:
            return False
        if facts["targets_from"] != "extraction" or precision not in ("auto", facts["precision"]):
            return False
        # A second header row, or a field within a column, is named in the output as it was asked for then.
        first = next(read_predictions(path), {})
        if facts["input_sha256"] == table.digest() and not unmet_needs(
            [*first, *facts["renamed_columns"]], texts.needs
        ):
            classify = pipeline(model, precision=facts["precision"], device=device)
            return facts["model_sha256"] == digest_model(classify.model, classify.tokenizer)
    return False
