"""Everything that is shown while a command runs: log messages, progress bars and tables."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple, TextIO, TypeVar
from unicodedata import combining, east_asian_width

import transformers
from tqdm.auto import tqdm

from tdbert.files.quoting import printable

# Progress and warnings, which a terminal gets on standard error.
logger = logging.getLogger("tdbert")
# What a command found or made, which a terminal gets on standard output.
summary = logger.getChild("summary")

# Seconds between a bar's updates in a log file, where each takes a line.
_LOG_SECONDS = 30

T = TypeVar("T")


class Watcher(NamedTuple):
    """Callbacks through which an interface such as the demo follows a command."""

    on_progress: Callable[[int, int], None]  # Steps done, and steps in all.
    on_advice: Callable[[str, str], None]  # An option's name, and the message that suggests it.


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def _escape_control_characters(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


logger.addFilter(_escape_control_characters)
summary.addFilter(_escape_control_characters)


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


def advise(option: str, message: str) -> str:
    """Pass a message that suggests an option to the watcher, and give it back to be logged."""
    if callbacks := watcher.get():
        callbacks.on_advice(option, message)
    return message


class _WatchedBar(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        """This is where `tqdm` would draw."""
        if callbacks := watcher.get():
            callbacks.on_progress(int(self.n), int(self.total or 0))


def progress(
    title: str,
    items: Iterable[T] | None = None,
    *,
    total: int | None = None,
    initial: int = 0,
    unit: str = "it",
    brief: bool = False,
    disable: bool = False,
) -> "tqdm[T]":
    """Return a bar, which shows when INFO messages do. A `brief` one is erased, and no log file or watcher gets it."""
    is_live = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    hidden = disable or not logger.isEnabledFor(logging.INFO) or (brief and not is_live)
    make: Callable[..., tqdm[T]] = tqdm
    if watcher.get() and not brief:
        make, hidden = partial(_WatchedBar, mininterval=0), disable
    elif "TQDM_MININTERVAL" not in os.environ:
        make = partial(tqdm, mininterval=0.1 if is_live else _LOG_SECONDS)
    return make(
        items, title, total, initial=initial, unit=unit, leave=not brief, disable=hidden, miniters=1, smoothing=0
    )


def format_table(rows: Iterable[Sequence[object]], most: int | None = None) -> list[str]:
    """Return a line for each row. The first cell is left-aligned and cut to width `most`. The rest align right."""
    table = [[_encodable(printable(str(cell)), sys.stdout) for cell in row] for row in rows]
    for row in table:
        while most and display_width(row[0]) > most:
            row[0] = f"{row[0].removesuffix('...')[:most][:-1]}..."
    widths = [max(map(display_width, column)) for column in zip(*table, strict=True)]
    lines = []
    for title, *cells in table:
        aligned = (_padding(cell, width) + cell for cell, width in zip(cells, widths[1:], strict=True))
        lines.append("  ".join([title + _padding(title, widths[0]), *aligned]).rstrip())
    return lines


def display_width(text: str) -> int:
    """Count the terminal columns that a text takes: two for a Chinese character, and none for a combining accent."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text if not combining(character))


def _padding(cell: str, width: int) -> str:
    return " " * (width - display_width(cell))


def _encodable(text: str, stream: TextIO | None) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
