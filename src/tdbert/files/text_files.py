"""Opening a text file in the encoding that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

_CURE = (
    "Name its encoding with --encoding (Excel on Windows often writes cp1252, or utf-16 for 'Unicode Text'), "
    "or save it as UTF-8."
)


@contextmanager
def open_text(path: Path, name: str, encoding: str | None) -> Iterator[TextIO]:
    """Open a file past any byte-order mark, with its line ends unchanged, since offsets count them."""
    try:
        stream = path.open(encoding=encoding or "utf-8", newline="")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known encoding. Try cp1252, latin-1 or utf-16.") from None
    with stream:
        try:
            opening = stream.read(4)
            if "\0" in opening:  # UTF-16 without a byte-order mark can pass for UTF-8.
                raise UnicodeError("it holds NUL bytes")
            stream.seek(0)
            if opening.startswith("\ufeff"):
                stream.read(1)
            yield stream
        except UnicodeError as error:
            detail = str(error)
            if isinstance(error, UnicodeDecodeError):
                detail = f"near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
            raise ValueError(f"{name} is not {encoding or 'UTF-8'} text ({detail}). {_CURE}") from None
