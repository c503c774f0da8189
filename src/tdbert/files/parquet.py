"""Rows of Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow
import pyarrow.parquet

from .columns import Needs, Row, check_columns
from .reading_log import ReadingLog
from .value_types import check_depth

if TYPE_CHECKING:
    import datasets

BATCH_ROWS = 1024
_BUFFER_BYTES = 2**20


def read_parquet(path: Path, needs: Needs, log: ReadingLog) -> Iterator[Row]:
    """Yield each row, with names in place of the ids of any `ClassLabel` that `datasets` wrote."""
    log.unit = "row"
    with path.open("rb") as stream:
        try:
            # By default whole row groups are read at once, and one may be the whole file.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            schema = file.schema_arrow
            check_columns(log.name, schema.names, needs)
            features = _class_features(schema)
            rows = (row for batch in file.iter_batches(BATCH_ROWS) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                try:
                    check_depth(row)
                except ValueError as error:
                    log.bad(number, str(error))
                else:
                    yield number, name_classes(row, features)
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"{log.name} cannot be read as Parquet ({error}). Write it again.") from None


def column_types(path: Path) -> dict[str, pyarrow.DataType]:
    """Return a file's Arrow types, except for class ids, which are read as names."""
    with path.open("rb") as stream:
        schema = pyarrow.parquet.read_schema(stream)
    features = _class_features(schema) or {}
    return {field.name: field.type for field in schema if "ClassLabel" not in repr(features.get(field.name))}


def _class_features(schema: pyarrow.Schema) -> "datasets.Features | None":
    if b"ClassLabel" not in (schema.metadata or {}).get(b"huggingface", b""):
        return None
    import datasets  # It is slow to import, and most files do not need it.

    return datasets.Features.from_arrow_schema(schema)


def name_classes(value: Any, feature: object) -> Any:
    """Put names in place of the ids of every `ClassLabel` in a value."""
    if value is None or feature is None:
        return value
    if (names := getattr(feature, "names", None)) is not None:
        # To `datasets`, -1 means "no label". It must not pass for the -1 of -1/0/1.
        return names[value] if 0 <= value < len(names) else None
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: name_classes(item, feature.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [name_classes(item, getattr(feature, "feature", None)) for item in value]
    return value
