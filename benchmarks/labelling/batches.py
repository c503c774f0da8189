"""A batch file: the texts to label, one a line, as `id <tab> source:row:start-end <tab> heading <tab> text`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

Span = tuple[int, int]
LINE_BREAK = "¶"


class Item(NamedTuple):
    """A passage to label. `text` is on one line."""

    source: str
    row: int
    passage: Span
    heading: str
    text: str


def on_one_line(text: str) -> str:
    """Replace one character by one, so that offsets into the result are offsets into the text."""
    return re.sub(r"\s", " ", text.replace("\n", LINE_BREAK))


def write_batch(path: Path, items: Iterable[Item]) -> None:
    with path.open("x", encoding="utf-8") as file:
        for number, (source, row, (start, end), heading, text) in enumerate(items, 1):
            file.write(f"{number}\t{source}:{row}:{start}-{end}\t{heading}\t{text}\n")


def read_batch(path: Path) -> dict[int, Item]:
    items = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        number, place, heading, text = line.split("\t")
        source, row, start, end = re.split("[:-]", place)
        items[int(number)] = Item(source, int(row), (int(start), int(end)), heading, text)
    return items
