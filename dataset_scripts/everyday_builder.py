"""The builder of `everyday`, whose format is described beside its files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tdbert.modeling.schema import OPINION_LAYERS, Record, Span, Target

from .builders import CorpusBuilder, lines_of
from .links import make_opinion
from .records import merge_opinions

# Whole fields are held out, since users bring fields that no model has seen.
_FIELDS = {
    "train": (
        *("airlines", "apps", "banks", "cars", "delivery", "education", "gadgets", "health", "housing", "lodging"),
        *("outings", "shops", "telecoms", "utilities", "workplace", "care", "celebrations", "government", "holidays"),
        *("marketplaces", "moving", "pets", "salons", "subscriptions", "trades"),
        *("staff_surveys", "patient_surveys", "student_surveys", "customer_surveys"),
        *("messages", "quick_reviews", "verdicts", "senses", "nothing"),
        *("amounts", "events", "figures", "narration", "posts"),
    ),
    "validation": ("games", "gyms"),
    "test": ("insurance", "transit"),
}
FILES = {split: tuple(f"everyday/{field}.txt" for field in fields) for split, fields in _FIELDS.items()}
LANGUAGES = ("ar", "de", "es", "fr", "hi", "id", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "zh")
LANGUAGE_FILES = {"train": tuple(f"everyday/in_{language}.txt" for language in LANGUAGES)}
# Two letters of the scripts in which a quoted word is whole only if no such letter touches it.
_WITHIN_WORD = re.compile(r"[0-9A-Za-z\u00c0-\u052f\u1e00-\u1eff]{2}")
_LABELS = {"-": "negative", "0": "neutral", "+": "positive"}
_NONE = "_"


class Line(NamedTuple):
    """A text with its traits and heading, and a target for each of its rows."""

    traits: list[str]
    heading: str | None
    text: str
    rows: list[Target]


class Everyday(CorpusBuilder):
    """A file for each field. The span of an implied opinion is the words that tell of the event."""

    layers = OPINION_LAYERS
    has_domains = has_categories = has_statements = True

    def _read(self, path: Path) -> Iterator[Record]:
        for line in map(parse_line, lines_of(path)):
            yield self._record(line.text, merge_opinions(line.rows), path.stem, line.heading)


def parse_line(line: str) -> Line:
    """Read `traits: heading || text || target | opinion | label | category | kind | statement || ...`."""
    about, text, *rows = line.rstrip("\r\n").split(" || ")
    traits, _, heading = about.partition(": ")
    text = text.replace("\\n", "\n")
    return Line(traits.split(","), heading or None, text, [_parse_row(text, *row.split(" | ")) for row in rows])


def _parse_row(
    text: str, target: str, words: str, mark: str, category: str, kind: str | None = None, statement: str = _NONE
) -> Target:
    place = None if target == _NONE else _place(text, target)
    start, end = place or (None, None)
    row: Target = {"start": start, "end": end, "label": _LABELS[mark], "opinions": []}
    if words != _NONE:
        span = _place(text, words.removeprefix("~"))
        edges = (*span, *(place or ()))
        stated = (min(edges), max(edges)) if statement == _NONE else _place(text, statement)
        known = None if category == _NONE else category
        row["opinions"] = [
            make_opinion(span, row["label"], known, implied=words.startswith("~"), kind=kind, statement=stated)
        ]
    return row


def _place(text: str, quoted: str) -> Span:
    words, number = (quoted[:-2], int(quoted[-1])) if re.search(r".@\d$", quoted) else (quoted, 1)
    return list(_occurrences(text, words.replace("\\n", "\n")))[number - 1]


def _occurrences(text: str, words: str) -> Iterator[Span]:
    """Find whole words. A pattern for each would take far longer to compile than the rest of the corpus to build."""
    start = text.find(words)
    while start >= 0:
        end = start + len(words)
        is_whole = not any(edge and _WITHIN_WORD.match(text, edge - 1) for edge in (start, end))
        if is_whole:
            yield start, end
        start = text.find(words, end if is_whole else start + 1)
