"""Rows of a pandas `DataFrame` or a `datasets.Dataset`, with the plain values that a file's rows have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .columns import Needs, Row, check_columns, name_columns
from .parquet import BATCH_ROWS, name_classes
from .reading_log import ReadingLog
from .sources import Frame
from .value_types import MAX_DEPTH, TOO_DEEP


def read_frame(frame: Frame, needs: Needs, log: ReadingLog) -> Iterator[Row]:
    """Return each row. An index that has a name counts as a column."""
    log.unit = "row"
    if not isinstance(frame, pd.DataFrame):
        check_columns(log.name, frame.column_names, needs)
        batches = frame.with_format("arrow").iter(BATCH_ROWS)
        rows = (name_classes(row, frame.features) for batch in batches for row in batch.to_pylist())
        return enumerate(({name: _plain(cell, 1) for name, cell in row.items()} for row in rows), 1)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    check_columns(log.name, list(frame.columns), needs)
    columns = name_columns(list(frame.columns), needs)
    rows = frame.itertuples(index=False, name=None)
    return enumerate((dict(zip(columns, map(_plain, row), strict=False)) for row in rows), 1)


def _plain(value: object, depth: int = 0) -> object:
    if depth > MAX_DEPTH + 1:
        raise ValueError(f"A row cannot be read: {TOO_DEEP}")
    if isinstance(value, dict):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item, depth + 1) for item in value]
    if pd.isna(value) is True:
        return None
    if isinstance(value, pd.Timestamp | np.datetime64):
        return pd.Timestamp(value).to_pydatetime(warn=False)
    return value.item() if isinstance(value, np.generic) else value
