"""One stream of rows from any table, whatever its columns mean."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from .columns import Needs, NoTableError, Row, fold_name, with_fields
from .delimited import read_delimited
from .json_files import read_json
from .outputs import PathLike
from .parquet import read_parquet
from .quoting import quote_all
from .reading_log import ReadingLog
from .sources import (
    DELIMITED,
    EXCEL,
    JSON,
    PARQUET,
    PLAIN,
    STANDARD_INPUT,
    Frame,
    copy_stream,
    ending_of,
    files_in,
    is_frame,
)
from .terminal import logger
from .text_files import open_text

Files: TypeAlias = PathLike | Sequence[PathLike]
Source: TypeAlias = Files | Frame


def as_names(names: Any) -> list[Any]:
    """Return a repeatable option's values as a list without duplicates. A value is never split at its commas."""
    if isinstance(names, list | tuple):
        return list(dict.fromkeys(names))
    return [] if names is None else [names]


def _paths_of(source: object) -> list[Path]:
    names = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise TypeError(f"A {type(source).__name__} is not a table. Give a file's path, a DataFrame or a Dataset.")
    return [Path(name).expanduser() for name in as_names(names)]


class Table:
    """A CSV, TSV, Excel, JSON or Parquet file; several, a folder or standard input; or a `DataFrame` or `Dataset`.

    Attributes:
        name: What messages call it. `short_name` leaves out the folders, for outputs that may be shared.
        path: Its file, if it has just one. `paths` lists all of its files.
        parts: For several files or a folder, a table for each file.
        unread: The names in a folder that are not read.
    """

    def __init__(
        self, source: Source, encoding: str | None = None, sheet: str | None = None, name: str | None = None
    ) -> None:
        self.encoding, self.sheet = encoding, sheet
        self._frame: Frame = source if is_frame(source) else ()
        self.paths = [] if is_frame(source) else _paths_of(source)
        self.name = ", ".join(map(str, self.paths[:3])) or f"the {type(source).__name__}"
        self.short_name = ", ".join(path.absolute().name for path in self.paths[:3]) or type(source).__name__
        if len(self.paths) > 3:
            self.name += ", ..."
            self.short_name += f" and {len(self.paths) - 3} more"
        self.name = name or self.name
        self.parts: list[Table] = []
        self.unread: list[str] = []
        self.is_piped = False
        if len(self.paths) > 1 or any(map(Path.is_dir, self.paths)):
            self._split_into_files()
        elif self.paths and not self.paths[0].is_file():
            self._copy_pipe(self.paths[0])
        self.path = self.paths[0] if self.paths and not self.parts else None
        self.suffix = ending_of(self.path) if self.path else None

    def _split_into_files(self) -> None:
        contents = [files_in(path) if path.is_dir() else ([path], []) for path in self.paths]
        files = {file.resolve(): file for tables, _ in contents for file in tables}
        self.unread = [path.name for _, others in contents for path in others]
        if self.unread:
            logger.warning(f"In {self.name}, these are not read: {quote_all(self.unread, limit=5)}.")
        self.parts = [Table(file, self.encoding, self.sheet) for file in files.values()]
        self.paths = [part.paths[0] for part in self.parts]

    def _copy_pipe(self, path: Path) -> None:
        if str(path) == STANDARD_INPUT:
            self.name = self.short_name = "standard input"
        elif not path.exists():
            raise FileNotFoundError(f"There is no file {self.name}. Check the path, which is read from {Path.cwd()}.")
        self.is_piped = True
        self._copies = tempfile.TemporaryDirectory(prefix="tdbert-")
        self.paths = [copy_stream(path, self._copies)]

    def rows(
        self, needs: Needs, log: ReadingLog, every_row: bool = False, targets: Sequence[str] = ()
    ) -> Iterator[Row]:
        """Stream the rows below the header, each with its line number.

        Args:
            needs: The required columns, by which the header is found. JSON has no header, so the caller must check.
            log: Collects bad rows and notes.
            every_row: Yield blank rows too, so that rows keep their positions. A text in an Excel cell that is merged
                over several rows is then yielded once, and again only for the rows that have a target.
            targets: The names that the target column may have.
        """
        if self.parts:
            return self.joined(lambda part, part_log: part.rows(needs, part_log, every_row, targets), log)
        self.check_format()
        if self.path and self.suffix in (*DELIMITED, *PLAIN):
            return read_delimited(self.path, needs, log, self.encoding, every_row)
        if self.path and self.suffix in EXCEL:
            from .excel import read_excel  # openpyxl is slow to import, and so is pandas below.

            return read_excel(self.path, needs, log, self.sheet, every_row, targets)
        # A field within a column, as in "attributes.body", needs that column.
        roots = {need: [*names, *(name.partition(".")[0] for name in names)] for need, names in needs.items()}
        if self.path is None:
            from .frames import read_frame

            rows = read_frame(self._frame, roots, log)
        elif self.suffix in JSON:
            rows = read_json(self.path, needs, log, self.encoding)
        else:
            rows = read_parquet(self.path, roots, log)
        has_fields = any("." in name for names in needs.values() for name in names)
        return ((line, with_fields(row, needs)) for line, row in rows) if has_fields else rows

    def check_format(self, other_endings: str = "") -> None:
        """Refuse an unsupported extension. `other_endings` is added to the message, for formats the caller reads."""
        if self.path is None or self.suffix in (*DELIMITED, *PLAIN, *JSON):
            return
        ending = f"{self.suffix}.gz" if self.path.suffix.lower() == ".gz" else self.suffix
        if ending not in (*EXCEL, *PARQUET):
            raise NoTableError(
                f"{self.name}: {ending} files cannot be read.",
                "Save it, uncompressed, as .csv, .tsv, .xlsx, .jsonl or .parquet, or give it that ending if it already "
                f"is one{other_endings}.",
            )

    def joined(self, read: Callable[["Table", ReadingLog], Iterator[Row]], log: ReadingLog) -> Iterator[Row]:
        """Chain the rows that `read` yields for each file. With several, a `file` column has each row's file name."""
        if not self.parts:
            yield from read(self, log)
        names = [part.short_name for part in self.parts]
        are_names_unique = len(set(names)) == len(names)
        # One spelling for a column, whatever each file's letter case.
        spellings: dict[str, str] = {}
        for part in self.parts:
            part_log, column = log.part(part.name), "file"
            file_name = part.short_name if are_names_unique else part.name
            for line, row in read(part, part_log):
                while column in row or (column == "file" and column in map(fold_name, row)):
                    column = f"source_{column}"
                respelt = {spellings.setdefault(fold_name(key), key): cell for key, cell in row.items()}
                cells = respelt if len(respelt) == len(row) else row
                yield part_log.offset + line, cells | {column: file_name}

    def without_folders(self, message: str) -> str:
        """Remove the folders from the file names in a message, so that it is safe to share."""
        for table in (self, *self.parts):
            message = message.replace(table.name, table.short_name)
        return message

    def open_text(self) -> AbstractContextManager[TextIO]:
        if self.path is None:
            raise ValueError(f"{self.name} is not one file. Name a file.")
        return open_text(self.path, self.name, self.encoding)

    def stamp(self) -> object:
        """Return each file's size and modification time, or a frame's length, as a quick check for changes."""
        return [(path.stat().st_size, path.stat().st_mtime_ns) for path in self.paths] or len(self._frame)

    def digest(self) -> str:
        if self.path:
            with self.path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
        digest = hashlib.sha256()
        for row in [(part.short_name, part.digest()) for part in self.parts] or self.rows({}, ReadingLog(self.name)):
            digest.update(repr(row).encode())
        return digest.hexdigest()
