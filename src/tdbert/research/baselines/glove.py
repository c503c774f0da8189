"""Reading word vectors in GloVe's text format."""

import math
import re
from collections.abc import Collection
from pathlib import Path

_FORMAT = "Each line must be a word and its numbers, with spaces between them, as in `good 0.25 -0.1 0.7`."
# Not any white space: GloVe has words that are a no-break space.
_GAP = re.compile(r"[ \t]+")
_COUNT_HEADER = re.compile(r"[0-9]+[ \t]+[0-9]+")
_LINES_TO_CHECK = 100


def check_glove(path: Path) -> None:
    """Refuse now a file whose first lines show that it is something else."""
    if not path.is_file():
        raise ValueError(f"There is no file {path}. Give --word_vectors a text file of vectors, such as GloVe's.")
    read_glove(path, (), stop=_LINES_TO_CHECK)


def read_glove(path: Path, words: Collection[str], stop: int | None = None) -> dict[str, list[float]]:
    """Give the vectors of those lower-case words that the file has, in lower case or else in its first other case."""
    exact: dict[str, list[float]] = {}
    other_case: dict[str, list[float]] = {}
    size = 0
    try:
        with path.open(encoding="utf-8-sig") as stream:
            for number, raw in enumerate(stream, 1):
                if number == stop:
                    break
                line = raw.strip(" \t\n")
                if not line or (not size and _COUNT_HEADER.fullmatch(line)):
                    continue
                word = _GAP.split(line, maxsplit=1)[0]
                if size and number > _LINES_TO_CHECK and word.lower() not in words:
                    continue
                vector = _parse(line, size, f"{path}, line {number}")
                size = size or len(vector)
                if vector and word.lower() in words:
                    (exact if word in words else other_case).setdefault(word.lower(), vector)
    except UnicodeError:
        raise ValueError(
            f"{path} is not UTF-8 text. Unpack it if it is an archive, or save the vectors as UTF-8 text."
        ) from None
    if not size:
        raise ValueError(f"{path} holds no vectors. {_FORMAT}")
    return other_case | exact


def _parse(line: str, size: int, place: str) -> list[float]:
    """Give a line's numbers, or none if its word has spaces in it, as ". . ." has in GloVe's largest file."""
    fields = _GAP.split(line)[1:]
    numbers = [_number(field) for field in fields]
    if 0 < size < len(fields) and math.isnan(numbers[0]) and all(map(math.isfinite, numbers[-size:])):
        return []
    for field, value in zip(fields, numbers, strict=True):
        if not math.isfinite(value):
            raise ValueError(f"{place}: {field[:30]!r} is not a number. {_FORMAT}")
    if not numbers:
        raise ValueError(f"{place}: {line[:30]!r} has no numbers after it. {_FORMAT}")
    if size and len(numbers) != size:
        raise ValueError(f"{place} has {len(numbers)} numbers, but the first vector has {size}. {_FORMAT}")
    return numbers


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan
