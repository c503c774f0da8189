"""Rows of Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import pyarrow  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]

from tdbert.files.columns import Needs, Row, describe_missing_columns, unmet_needs
from tdbert.files.findings import Findings

_BATCH_ROWS = 1024
_BUFFER_BYTES = 2**20


def read_parquet(path: Path, needs: Needs, findings: Findings) -> Iterator[Row]:
    """Give each row, with names in place of the ids of any `ClassLabel` that `datasets` wrote."""
    findings.unit = "row"
    with path.open("rb") as stream:
        try:
            # By default whole row groups are read at once, and one may be the whole file.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            schema = file.schema_arrow
            if unmet_needs(schema.names, needs):
                raise ValueError(f"{findings.name}: {describe_missing_columns([schema.names], needs)}")
            has_class_labels = b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b"")
            features = datasets.Features.from_arrow_schema(schema) if has_class_labels else None
            rows = (row for batch in file.iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield number, _name_classes(row, features)
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"{findings.name} cannot be read as Parquet ({error}). Write it again.") from None


def _name_classes(value: Any, feature: Any) -> Any:
    if value is None or feature is None:
        return value
    if isinstance(feature, datasets.ClassLabel):
        # To `datasets`, -1 means "no label". It must not pass for the -1 of -1/0/1.
        return feature.names[value] if 0 <= value < len(feature.names) else None
    if isinstance(value, dict) and isinstance(feature, dict):
        return {key: _name_classes(item, feature.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_name_classes(item, getattr(feature, "feature", None)) for item in value]
    return value
