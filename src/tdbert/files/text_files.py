"""Opening a text file: in the encoding of its byte-order mark, or UTF-8, or else the one that the user names."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO, cast

from tdbert.modeling.spans import MAX_TEXT_LENGTH
from tdbert.options import OptionError, option

# A small compressed file can hold a line that fills the memory.
MAX_LINE_LENGTH = 32 * MAX_TEXT_LENGTH


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is not a whole gzip file ({error}). Copy or download it again.") from None


@contextmanager
def open_text(path: Path, name: str, encoding: str | None) -> Iterator[TextIO]:
    """Open a file past any byte-order mark, with its line ends unchanged, since offsets count them."""
    with open_bytes(path, name) as raw:
        # `detect_encoding` finds these three by their byte-order marks. Its other answers are guesses, and are ignored.
        detected = json.detect_encoding(raw.read(4))
        bom_encoding = detected if detected in ("utf-8-sig", "utf-16", "utf-32") else None
        raw.seek(0)
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)  # Only to check the name.
        except LookupError:
            cause = f"{option('encoding', encoding)} is not a known encoding."
            raise OptionError("encoding", f"{cause} Try cp1252, latin-1 or utf-16.") from None
        # The `encoding` option covers all the files of a run, so it applies only to those that are not valid UTF-8.
        chosen = bom_encoding or (encoding if encoding and not _is_utf8(raw) else "UTF-8")
        stream = io.TextIOWrapper(raw, chosen, newline="")
        try:
            raw.seek(0)
            if "\0" in stream.read(4):  # UTF-16 without a byte-order mark can pass for UTF-8.
                raise UnicodeError("it holds NUL bytes")
            stream.seek(0)
            yield stream
        except UnicodeError as error:
            raw.seek(0)
            if raw.read(2) == b"\x1f\x8b":
                raise ValueError(f"{name} is compressed. Add .gz to its name.") from None
            detail = str(error)
            if isinstance(error, UnicodeDecodeError):
                detail = f"near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
            cause = f"{name} is not {chosen} text ({detail})."
            if bom_encoding:
                cure = "Its byte-order mark says that it is, so it is damaged, or joined to another. Save it again."
                raise ValueError(f"{cause} {cure}") from None
            raise OptionError(
                "encoding",
                f"{cause} Name its encoding with {option('encoding')} (Excel on Windows often writes cp1252, or "
                "utf-16 for 'Unicode Text'), or save it as UTF-8.",
            ) from None


def read_lines(stream: TextIO, name: str) -> Iterator[str]:
    """Yield a file's lines, and refuse one that is longer than `MAX_LINE_LENGTH`."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise ValueError(
                f"{name}, line {number}: the line is far past the limit of {MAX_TEXT_LENGTH:,} characters for a text. "
                "Split it into shorter texts."
            )
        yield line.removeprefix("\ufeff")  # Concatenated files have byte-order marks in the middle.


def _is_utf8(raw: IO[bytes]) -> bool:
    """Whether a file is UTF-8. UTF-16 and ISO-2022 can decode as UTF-8 too, so NUL and escape bytes rule it out."""
    try:
        pieces = codecs.iterdecode(iter(lambda: raw.read(2**20), b""), "utf-8")
        return not any("\0" in piece or "\x1b$" in piece for piece in pieces)
    except UnicodeError:
        return False
