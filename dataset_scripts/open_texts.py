"""The openly licensed texts of `open-feedback`, by source and row number.

Stored labels point into these rows by offset. Changing a reader's order or its texts invalidates them.
"""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from zipfile import ZipFile

from .sources import locate


class OpenText(NamedTuple):
    """One row of a source. An empty row keeps its number."""

    text: str
    heading: str | None = None
    is_happy: bool | None = None  # From the writer's rating. It balances a sample, and is never a label.
    original_row: int | None = None  # For an edited copy, the row that it was made from.


def read_texts(source: str) -> list[OpenText]:
    """Read one of `READERS`. A text's index in the list is its row number."""
    return list(READERS[source]())


def _read_file(name: str, member: str | None = None) -> str:
    path = locate(f"open/{name}")
    if member is None:
        return path.read_bytes().decode("utf-8")
    with ZipFile(path) as archive:
        return archive.read(member).decode("utf-8")


def _read_csv(name: str, member: str | None = None) -> Iterator[dict[str, str]]:
    return csv.DictReader(io.StringIO(_read_file(name, member), newline=""))


def _column(name: str, column: str) -> Iterator[OpenText]:
    for row in _read_csv(name):
        yield OpenText(row[column])


def _clothing(column: str) -> Iterator[OpenText]:
    for row in _read_csv("clothing.csv.zip", "Womens Clothing E-Commerce Reviews.csv"):
        yield OpenText(html.unescape(row[column]), is_happy=int(row["Rating"]) >= 4)


def _steam() -> Iterator[OpenText]:
    for row in _read_csv("steam.csv"):
        yield OpenText(row["cleaned_review"], is_happy=row["label_recommended"] == "1")


def _pros_cons() -> Iterator[OpenText]:
    for heading in ("Pros", "Cons"):
        content = _read_file("pros_cons.zip", f"pros_cons/Integrated{heading}.txt")
        for text in re.findall(f"<{heading}>(.*)</{heading}>", content):
            yield OpenText(html.unescape(text), heading, is_happy=heading == "Pros")


def _product_reviews() -> Iterator[OpenText]:
    """A row for each title and each sentence, without the published labels that come before `##`."""
    for name in ("product_reviews_1.zip", "product_reviews_2.zip"):
        with ZipFile(locate(f"open/{name}")) as archive:
            members = sorted(member for member in archive.namelist() if not member.endswith(("/", "README.txt")))
        for member in members:
            for text in re.findall(r"^(?:.*?##|\[t\])(.*)", _read_file(name, member), re.MULTILINE):
                yield OpenText(html.unescape(text).strip())


def _cebab() -> Iterator[OpenText]:
    # The other two training files are subsets of `train_inclusive`.
    reviews = [
        review
        for split in ("train_inclusive", "dev", "test")
        for review in json.loads(_read_file("cebab.zip", f"CEBaB-v1.1/{split}.json"))
    ]
    original_rows = {review["original_id"]: row for row, review in enumerate(reviews) if review["is_original"]}
    for review in reviews:
        original_row = None if review["is_original"] else original_rows[review["original_id"]]
        yield OpenText(review["description"], original_row=original_row)


def _dynasent() -> Iterator[OpenText]:
    for name in ("dynasent_dev.jsonl", "dynasent_test.jsonl"):
        for line in io.StringIO(_read_file(name)):
            yield OpenText(json.loads(line)["sentence"])  # `prompt_data` is Yelp's, under other terms.


READERS: dict[str, Callable[[], Iterator[OpenText]]] = {
    "austin": partial(_column, "austin.csv", "text"),
    "banking77": partial(_column, "banking77.csv", "text"),
    "cebab": _cebab,
    "cfpb": partial(_column, "cfpb.csv", "Consumer complaint narrative"),
    "clothing": partial(_clothing, "Review Text"),
    "clothing_titles": partial(_clothing, "Title"),
    "dynasent": _dynasent,
    "product_reviews": _product_reviews,
    "pros_cons": _pros_cons,
    "steam": _steam,
}
