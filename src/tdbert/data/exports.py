"""The mark by which an exported corpus is known again, so that a model trained on it keeps its credit."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet

from tdbert.dataset_scripts import CORPORA

_KEY = b"tdbert"


def mark_table(table: Any, corpus: str, split: str) -> Any:
    """Give an Arrow table whose metadata says that its rows are this split of a built-in corpus."""
    return table.replace_schema_metadata({**(table.schema.metadata or {}), _KEY: _mark(table, corpus, split)})


def find_exported_corpus(files: Mapping[str, Mapping[str, Path]]) -> str:
    """Give the corpus that each split's files hold, or "" unless all are just as they were exported."""
    found = {
        _corpus(path, split) if len(paths) == 1 else "" for split, paths in files.items() for path in paths.values()
    }
    return found.pop() if len(found) == 1 else ""


def _corpus(path: Path, split: str) -> str:
    if path.suffix != ".parquet":
        return ""
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        mark = (file.schema_arrow.metadata or {}).get(_KEY, b"")
        corpus = mark.decode(errors="replace").partition(" ")[0]
        # Metadata outlives filtering and editing, so the rows are checked too.
        return corpus if corpus in CORPORA and mark == _mark(file.read(), corpus, split) else ""


def _mark(table: Any, corpus: str, split: str) -> bytes:
    rows = json.dumps(table.to_pylist(), default=str).encode()
    return f"{corpus} {split} {hashlib.sha256(rows).hexdigest()}".encode()
