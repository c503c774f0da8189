"""Writing rows with their predictions as JSON Lines, Parquet, CSV or Excel."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow
import pyarrow.parquet

from tdbert.files.columns import Cells, find_column, fold_name
from tdbert.files.parquet import column_types
from tdbert.files.sources import PARQUET
from tdbert.files.tables import Table
from tdbert.files.value_types import for_json, for_text
from tdbert.files.writing_csv import write_csv
from tdbert.files.writing_excel import MAX_CELL_LENGTH, MAX_ROWS, new_workbook
from tdbert.modeling.schema import Prediction, feature_of
from tdbert.options import OptionError, option

from .prediction_cells import FLAT, RESERVED, flatten, to_cells
from .texts import TableProfile

# Blocks of rows, each row being its cells and its predictions.
Blocks = Iterable[list[tuple[Cells, list[Prediction]]]]


@dataclass
class OutputColumns:
    """Each input column's name and Arrow type in the output (`None` for text), and the predictions' fields."""

    names: dict[str, str]
    types: dict[str, pyarrow.DataType | None]
    fields: Mapping[str, object]
    text_columns: list[str]


def plan_layout(profile: TableProfile, table: Table, output: Path, fields: Mapping[str, object]) -> OutputColumns:
    """Name and type the input's columns. One that has the name of an output column gets `input_` before it."""
    if output.suffix.lower() == ".xlsx" and (profile.longest > MAX_CELL_LENGTH or profile.rows >= MAX_ROWS):
        raise OptionError(
            "output",
            f"A sheet holds {MAX_ROWS:,} rows, and a cell {MAX_CELL_LENGTH:,} characters. {table.name} has "
            f"{profile.rows:,} and {profile.longest:,}. Choose another format for {option('output')}.",
        )
    columns = profile.columns
    reserved = ["predictions", *([*RESERVED, *flatten(fields)] if output.suffix.lower() in FLAT else ())]
    names: dict[str, str] = {}
    for column in columns:
        name, taken = column, reserved
        while fold_name(name) in map(fold_name, taken):  # In any letter case, as the readers find columns.
            name, taken = f"input_{name}", [*columns, *names.values()]
        names[column] = name
    types = {column: shape.arrow_type() for column, shape in columns.items()}
    if table.path and table.suffix in PARQUET:
        stored = column_types(table.path)
        types |= {column: kind for column, kind in stored.items() if column not in profile.text_columns}
    return OutputColumns(names, types, fields, profile.text_columns)


def find_writer(output: Path) -> Callable[[Path, Blocks, OutputColumns], None]:
    """Return the function that writes the format which a file's ending names."""
    writers = {".jsonl": _write_json_lines, ".parquet": _write_parquet, ".csv": _write_csv, ".xlsx": _write_excel}
    if output.suffix.lower() not in writers:
        cure = f"Give {option('output')} a file name that ends in .jsonl, .parquet, .csv or .xlsx."
        raise OptionError("output", f"{output} names no format. {cure}")
    return writers[output.suffix.lower()]


def _write_json_lines(path: Path, blocks: Blocks, layout: OutputColumns) -> None:
    # A lone surrogate comes out as its JSON escape.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        for block in blocks:
            for cells, predictions in block:
                row = {layout.names[column]: for_json(value) for column, value in cells.items()}
                line = json.dumps({**row, "predictions": predictions}, ensure_ascii=False)
                for separator in "\x85\u2028\u2029":  # JSON allows these, but `str.splitlines` breaks at them.
                    line = line.replace(separator, f"\\u{ord(separator):04x}")
                stream.write(f"{line}\n")


def _write_parquet(path: Path, blocks: Blocks, layout: OutputColumns) -> None:
    import datasets  # It is slow to import, and the other formats do not need it.

    fields = {layout.names[column]: pyarrow.string() if kind is None else kind for column, kind in layout.types.items()}
    predictions = datasets.Features(predictions=feature_of([layout.fields])).arrow_schema.field(0)
    schema = pyarrow.schema([*fields.items(), predictions])
    with path.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for block in blocks:
            columns = [
                [for_text(cells.get(column)) if kind is None else cells.get(column) for cells, _ in block]
                for column, kind in layout.types.items()
            ]
            writer.write_table(pyarrow.table([*columns, [predictions for _, predictions in block]], schema=schema))


def _write_csv(path: Path, blocks: Blocks, layout: OutputColumns) -> None:
    write_csv(path, _flat_rows(blocks, layout))


def _write_excel(path: Path, blocks: Blocks, layout: OutputColumns) -> None:
    rows = _flat_rows(blocks, layout)
    with new_workbook(path) as book:
        book.add("Predictions", list(map(str, next(rows))), rows)


def _flat_rows(blocks: Blocks, layout: OutputColumns) -> Iterator[list[object]]:
    columns = flatten(layout.fields)
    yield ["row", *layout.names.values(), *columns]
    for number, (cells, predictions) in enumerate((row for block in blocks for row in block), 1):
        texts = {layout.names[name]: cells.get(find_column(cells, name) or "") for name in layout.text_columns}
        first = next(iter(texts))  # Only with several text columns does a prediction name its own.
        answers = [to_cells(item, str(texts[item.get("column", first)] or "")) for item in predictions]
        for answer in answers or [{}]:
            yield [number, *map(cells.get, layout.names), *map(answer.get, columns)]
