"""Resolving an input to files: a folder to its tables, and a pipe to a temporary copy, which can be read twice."""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from .text_files import open_bytes

if TYPE_CHECKING:
    import datasets
    import pandas as pd

Frame: TypeAlias = Union["pd.DataFrame", "datasets.Dataset"]

EXCEL, JSON, PARQUET = (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json"), (".parquet", ".pq")
DELIMITED, PLAIN = (".csv", ".tsv", ".tab"), (".txt", "")
STANDARD_INPUT = "-"
_REPORT_TABLES = ("reasons", "topics", "opinions", "summary", "by_group", "by_period")
_REPORT_ENDINGS = ("html", "topics.txt", *(f"{table}.csv" for table in _REPORT_TABLES))
_ENDINGS_BY_FIRST_BYTES = {
    rb"PK\x03\x04": ".xlsx",
    rb"PAR1": ".parquet",
    rb'\s*\{\s*"': ".jsonl",
    rb"\s*\[\s*\{": ".json",
}


def is_frame(source: object) -> bool:
    """Whether this is a `DataFrame` or a `Dataset`. It imports neither library: a caller that has one already did."""
    classes = {"pandas": "DataFrame", "datasets": "Dataset"}
    return any(isinstance(source, getattr(sys.modules.get(library), name, ())) for library, name in classes.items())


def ending_of(path: Path) -> str:
    """Return a file's extension in lower case, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's tables, sorted by name, and its other contents, which the user may have expected to be read.

    Hidden files and tdbert's own results are in neither list. A .txt, .xml or .raw file is read only if there are no
    other tables, since beside them it is more likely a note than reviews.
    """
    every = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    names = {path.name for path in every}
    pages = [path.stem for path in every if path.suffix == ".html" and f"{path.stem}.summary.csv" in names]
    ours = {f"{page}.{ending}" for page in pages for ending in _REPORT_ENDINGS}
    ours |= {f"{page}.xlsx" for page in pages if f"{page}.topics.csv" in names}
    for name in names:
        if name.endswith((".run.json", ".partial")):
            ours |= {name, name.removesuffix(".run.json")}
    others = [path for path in every if path.name not in ours]
    tables = [path for path in others if path.is_file() and ending_of(path) in (*DELIMITED, *EXCEL, *JSON, *PARQUET)]
    tables = tables or [path for path in others if path.is_file() and ending_of(path) in (".txt", ".xml", ".raw")]
    if not tables:
        raise ValueError(f"The folder {folder} holds no table. Put CSV, Excel, JSON or Parquet files directly in it.")
    return tables, sorted(set(others) - set(tables))


def copy_stream(path: Path, folder: tempfile.TemporaryDirectory[str]) -> Path:
    """Copy standard input or a pipe into a folder, under a name that tells its format."""
    copy = Path(folder.name, "input")
    stream = sys.stdin.buffer if str(path) == STANDARD_INPUT else path.open("rb")
    if stream.isatty():
        raise ValueError("Nothing is piped into standard input. Name a file.")
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    with copy.open("rb") as raw:
        is_gzip = raw.read(2) == b"\x1f\x8b"
    copy = copy.rename(copy.with_suffix(".gz")) if is_gzip else copy
    with open_bytes(copy, "standard input") as raw:
        opening = raw.read(256).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    ending = next(
        (ending for start, ending in _ENDINGS_BY_FIRST_BYTES.items() if re.match(start, opening)), ending_of(path)
    )
    return copy.rename(copy.with_name(f"input{ending}{copy.suffix}"))
