"""A prediction as the cells of a CSV row, and back. The columns follow from the prediction's fields."""

import re
from collections.abc import Mapping

from tdbert.files.columns import Cells
from tdbert.files.json_files import parse_json
from tdbert.files.quoting import quote
from tdbert.modeling.pipeline_inputs import Options
from tdbert.modeling.schema import MODEL_OPTIONS, FoundOpinion, Prediction, WordEffect, prediction_fields

# The formats that have a row for each prediction.
FLAT = (".csv", ".xlsx")
# What a file can hold: `predict` has all of the pipeline's options but `top_k`.
FIELDS = prediction_fields({*vars(Options()), *MODEL_OPTIONS, "columns"} - {"top_k"})
# A word of an explanation, as in "dreadful (31-39: 0.42)".
_WORD = re.compile(r"(\S+) \((\d+)-(\d+): (\d[.\d]*(?:e-\d+)?)\)")


def flatten(fields: Mapping[str, object]) -> Cells:
    """Return each column's type or value. A field with parts has a column for each, such as `window_start`."""
    flat: Cells = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= {f"{name}_{key}": part for key, part in value.items()}
        else:
            flat[name] = value
    return flat


COLUMNS = flatten(FIELDS)
# These columns always belong to the prediction. The names after `window_end` are reserved only in a file that has those
# fields, so a stored file may have a user's column of such a name.
RESERVED = ["row", *list(COLUMNS)[: list(COLUMNS).index("window_end") + 1]]


def to_cells(prediction: Prediction, text: str) -> Cells:
    """Return the value of each column that a prediction on this text fills."""
    words = ("{word} ({start}-{end}: {effect:.4g})".format(**word) for word in prediction.get("explanation", ()))
    cells = flatten(prediction) | {"explanation": ", ".join(words)}
    if "opinions" in prediction:
        cells["opinions"] = [_with_statement_text(opinion, text) for opinion in prediction["opinions"]]
    return cells


def _with_statement_text(opinion: FoundOpinion, text: str) -> Mapping[str, object]:
    """Add the statement's text, since offsets are no use in a spreadsheet. Reading drops it, like any unknown key."""
    if not (statement := opinion.get("statement")):
        return opinion
    return {**opinion, "statement": {"text": text[statement["start"] : statement["end"]], **statement}}


def from_cells(cells: Mapping[str, str]) -> Cells:
    """Return the fields that a row's cells of text hold. `cells` has only the prediction's own columns."""
    values = {name: parse_cell(name, cell) for name, cell in cells.items() if cell}
    fields: Cells = {}
    for name, kind in FIELDS.items():
        if isinstance(kind, dict) and (parts := {k: values[f"{name}_{k}"] for k in kind if f"{name}_{k}" in values}):
            fields[name] = parts
        elif name in values or (isinstance(kind, list) and name in cells and "label" in values):
            fields[name] = values.get(name, [])
    return fields


def parse_cell(column: str, cell: str) -> object:
    """Read a cell that is not empty, as we wrote it or as a spreadsheet has saved it since."""
    kind = COLUMNS[column]
    try:
        if column == "explanation":
            return list(map(_parse_word, cell.split(", ")))
        if kind in (int, float):
            return float(cell.replace(",", "."))
        if kind is bool:
            return cell.lower() == "true"
        return cell if kind is str else parse_json(cell)
    except ValueError:
        wanted = "a number such as 12 or 0.5" if kind in (int, float) else "as `predict` writes it"
        raise ValueError(f"`{column}` is {quote(cell)}, which is not {wanted}.") from None


def _parse_word(text: str) -> WordEffect:
    if not (match := _WORD.fullmatch(text)):
        raise ValueError(text)
    word, start, end, effect = match.groups()
    return {"word": word, "start": int(start), "end": int(end), "effect": float(effect)}
