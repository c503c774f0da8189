"""One stream of rows from any table, whatever its columns mean."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

from .columns import Needs, NoTableError, Row
from .delimited import read_delimited
from .excel import read_excel
from .findings import Findings
from .frames import Frame, read_frame
from .json_files import read_json
from .parquet import read_parquet
from .text_files import open_text

PathLike = str | os.PathLike[str]
EXCEL, JSON, PARQUET = (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json"), (".parquet", ".pq")


class Table:
    """A CSV, TSV, Excel, JSON or Parquet file, or a `DataFrame` or `Dataset`. Messages call it by its `name`."""

    def __init__(
        self, source: PathLike | Frame, encoding: str | None = None, sheet: str | None = None, name: str | None = None
    ) -> None:
        if not isinstance(source, str | os.PathLike | Frame):
            raise TypeError(f"A {type(source).__name__} is not a table. Give a file's path, a DataFrame or a Dataset.")
        self.path = None if isinstance(source, Frame) else Path(source).expanduser()
        self._source: Any = self.path or source
        self.encoding, self.sheet = encoding, sheet
        self.name = name or (str(self.path) if self.path else f"the {type(source).__name__}")
        # Without its folder, so that it can be passed on.
        self.short_name = self.path.name if self.path else type(source).__name__
        self.suffix = self.path.suffix.lower() if self.path else None
        if self.path and not self.path.exists():
            raise FileNotFoundError(f"There is no file {self.name}. Check the path, which is read from {Path.cwd()}.")

    def rows(self, needs: Needs, findings: Findings, every_row: bool = False) -> Iterator[Row]:
        """Stream the rows below the header that has what `needs` lists. In JSON, the caller checks each row for that.

        With `every_row`, blank rows and repeats of the header are given too, so that rows keep their positions.
        """
        if self.path is None:
            return read_frame(self._source, needs, findings)
        if self.suffix in (".csv", ".tsv", ".tab", ".txt", ""):
            return read_delimited(self.path, needs, findings, self.encoding, every_row)
        if self.suffix in EXCEL:
            return read_excel(self.path, needs, findings, self.sheet, every_row)
        if self.suffix in JSON:
            return read_json(self.path, findings, self.encoding)
        if self.suffix in PARQUET:
            return read_parquet(self.path, needs, findings)
        raise NoTableError(
            f"{self.name}: {self.suffix} files cannot be read.",
            "Save it, uncompressed, as .csv, .tsv, .xlsx, .jsonl or .parquet, or give it that ending if it already is "
            "one (.raw for the three-line $T$ format).",
        )

    def open_text(self) -> AbstractContextManager[TextIO]:
        """Open the file as text."""
        return open_text(self._source, self.name, self.encoding)

    def stamp(self) -> tuple[int, int]:
        """Give something that is quick to get, and changes when the file does."""
        return (self.path.stat().st_size, self.path.stat().st_mtime_ns) if self.path else (len(self._source), 0)

    def digest(self) -> str:
        """Hash the contents."""
        if self.path:
            with self.path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
        digest = hashlib.sha256()
        for row in self.rows({}, Findings(self.name)):
            digest.update(repr(row).encode())
        return digest.hexdigest()
