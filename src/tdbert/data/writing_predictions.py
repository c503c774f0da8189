"""Writing rows with their predictions as JSON Lines, Parquet or CSV."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import pyarrow  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]

from tdbert.data.reading_predictions import CSV_COLUMNS, format_explanation
from tdbert.files.columns import unmet_needs
from tdbert.files.spreadsheet import guard
from tdbert.files.values import Shape, for_json, for_text
from tdbert.modeling.pipeline_inputs import Prediction

# Blocks of rows, each row being its cells and its predictions.
Blocks = Iterable[list[tuple[dict[str, Any], list[Prediction]]]]

_OFFSETS = {"start": pyarrow.int64(), "end": pyarrow.int64()}
_PREDICTION = {
    "target": pyarrow.string(),
    **_OFFSETS,
    "label": pyarrow.string(),
    "score": pyarrow.float64(),
    "doubtful": pyarrow.bool_(),
    "reason": pyarrow.string(),
    "window": pyarrow.struct(_OFFSETS),
    "explanation": pyarrow.list_(pyarrow.struct({"word": pyarrow.string(), **_OFFSETS, "effect": pyarrow.float64()})),
}


@dataclass
class Layout:
    """The output's columns.

    Attributes:
        names: Each input column's name in the output.
        types: Each input column's Arrow type, or `None` for one that Parquet can hold only as text.
        left_out: The optional keys that this run's predictions lack.
    """

    names: dict[str, str]
    types: dict[str, Any]
    left_out: set[str]

    def keys(self, names: Iterable[str]) -> list[str]:
        """Give those of a prediction's keys that this run writes."""
        return [name for name in names if name not in self.left_out]


def plan_layout(columns: dict[str, Shape], text_column: str, file: Path, output: Path, left_out: set[str]) -> Layout:
    """Name and type the input's columns. One that has the name of an output column gets `input_` before it."""
    reserved = ["predictions"]
    if output.suffix.lower() == ".csv":
        reserved += ["row", *CSV_COLUMNS, *{"explanation"} - left_out]
    names: dict[str, str] = {}
    for column in columns:
        name, taken = column, reserved
        while not unmet_needs(taken, {name: [name]}):  # In any letter case, as the readers find columns.
            name, taken = f"input_{name}", [*columns, *names.values()]
        names[column] = name
    types = {column: shape.arrow_type() for column, shape in columns.items()}
    if file.suffix.lower() in (".parquet", ".pq"):
        types |= {column: kind for column, kind in _parquet_types(file).items() if column != text_column}
    return Layout(names, types, left_out)


def find_writer(output: Path) -> Callable[[Path, Blocks, Layout], None]:
    """Give the function that writes the format which a file's ending names."""
    writers = {".jsonl": _write_json_lines, ".parquet": _write_parquet, ".csv": _write_csv}
    if output.suffix.lower() not in writers:
        raise ValueError(f"{output} names no format. Give --output a file name that ends in .jsonl, .parquet or .csv.")
    return writers[output.suffix.lower()]


def _parquet_types(file: Path) -> dict[str, Any]:
    """Give the file's own types, except for class ids, which the reader has turned into names."""
    with file.open("rb") as stream:
        schema = pyarrow.parquet.read_schema(stream)
    has_classes = b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b"")
    features = datasets.Features.from_arrow_schema(schema) if has_classes else {}
    return {field.name: field.type for field in schema if "ClassLabel" not in repr(features.get(field.name))}


def _write_json_lines(path: Path, blocks: Blocks, layout: Layout) -> None:
    # Half a surrogate pair comes out as its JSON escape.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        for block in blocks:
            for cells, predictions in block:
                row = {layout.names[column]: for_json(value) for column, value in cells.items()}
                line = json.dumps({**row, "predictions": predictions}, ensure_ascii=False)
                for separator in "\x85\u2028\u2029":  # JSON allows these, but `str.splitlines` breaks at them.
                    line = line.replace(separator, f"\\u{ord(separator):04x}")
                stream.write(f"{line}\n")


def _write_parquet(path: Path, blocks: Blocks, layout: Layout) -> None:
    fields = {layout.names[column]: pyarrow.string() if kind is None else kind for column, kind in layout.types.items()}
    fields["predictions"] = pyarrow.list_(pyarrow.struct({key: _PREDICTION[key] for key in layout.keys(_PREDICTION)}))
    schema = pyarrow.schema(fields)
    with path.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for block in blocks:
            columns = [
                [for_text(cells.get(column)) if kind is None else cells.get(column) for cells, _ in block]
                for column, kind in layout.types.items()
            ]
            writer.write_table(pyarrow.table([*columns, [predictions for _, predictions in block]], schema=schema))


def _write_csv(path: Path, blocks: Blocks, layout: Layout) -> None:
    keys = layout.keys([*CSV_COLUMNS, "explanation"])
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, ["row", *layout.names.values(), *keys]))
        for number, (cells, predictions) in enumerate((row for block in blocks for row in block), 1):
            own = [_cell(cells.get(column)) for column in layout.names]
            for prediction in predictions or [{}]:
                flat = prediction | {f"window_{key}": value for key, value in prediction.get("window", {}).items()}
                flat["explanation"] = format_explanation(prediction.get("explanation", ()))
                writer.writerow([number, *own, *(_cell(flat.get(key)) for key in keys)])


def _cell(value: Any) -> str:
    return guard(for_text(value) or "")
