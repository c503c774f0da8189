"""Everything that is shown while a command runs: log messages, progress bars and tables."""

import logging
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import transformers
from tqdm.auto import tqdm

from tdbert.modeling.cards import printable

# Progress and warnings, which a terminal gets on standard error.
logger = logging.getLogger("tdbert")
# What a command found or made, which a terminal gets on standard output.
summary = logger.getChild("summary")
# Rewrites the flags in a message as the caller would type them.
spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=str)

# Between updates of a bar in a log file, where each takes a line.
_LOG_SECONDS = 30


def _make_plain(record: logging.LogRecord) -> bool:
    record.msg, record.args = spelling.get()(printable(record.getMessage())), ()
    return True


logger.addFilter(_make_plain)
summary.addFilter(_make_plain)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stdout if record.name == summary.name else sys.stderr
        if stream is not None:  # A program without a console has none.
            tqdm.write(_encodable(self.format(record), stream), stream)
            stream.flush()


@contextmanager
def console(always: bool = False) -> Iterator[None]:
    """Show messages on the terminal, unless the caller has set up logging. A level that was set is kept."""
    with ExitStack() as undo:
        # The bars for loading and writing weights would bury our own.
        hook = transformers.logging.set_tqdm_hook(
            lambda make, args, options: make(*args, **options | {"disable": True})
        )
        undo.callback(transformers.logging.set_tqdm_hook, hook)
        if always or not logger.hasHandlers():
            logger.addHandler(handler := _Console())
            undo.callback(logger.removeHandler, handler)
            if logger.level == logging.NOTSET and logger.getEffectiveLevel() == logging.WARNING:
                logger.setLevel(logging.INFO)
                undo.callback(logger.setLevel, logging.NOTSET)
        yield


def progress(title: str, items: Any = None, *, brief: bool = False, **options: Any) -> Any:
    """Give a `tqdm` bar, which shows when INFO messages do. A `brief` one is erased, and stays out of log files."""
    is_live = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    hidden = options.pop("disable", False) or not logger.isEnabledFor(logging.INFO) or (brief and not is_live)
    timing: dict[str, Any] = {"miniters": 1, "smoothing": 0}
    if "TQDM_MININTERVAL" not in os.environ:
        timing["mininterval"] = 0.1 if is_live else _LOG_SECONDS
    return tqdm(items, title, leave=not brief, disable=hidden, **timing | options)


def format_table(rows: Iterable[Sequence[object]], most: int | None = None) -> list[str]:
    """Give a line for each row: a title on the left, cut to `most` columns, and the other cells on the right."""
    table = [[_encodable(printable(str(cell)), sys.stdout) for cell in row] for row in rows]
    for row in table if most else ():
        while display_width(row[0]) > (most or 0):
            row[0] = f"{row[0].removesuffix('...')[:most][:-1]}..."
    widths = [max(map(display_width, column)) for column in zip(*table, strict=True)]
    gaps = [[" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)] for row in table]
    return [
        "  ".join([row[0] + own[0], *map(str.__add__, own[1:], row[1:])]).rstrip()
        for row, own in zip(table, gaps, strict=True)
    ]


def display_width(text: str) -> int:
    """A Chinese character takes two columns, and an accent none."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))


def _encodable(text: str, stream: Any) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
