"""The builder of `everyday`, whose format is described in `everyday/README.md`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tdbert.modeling.schema import OPINION_LAYERS, Record, Span, Target

from .builders import CorpusBuilder, lines_of
from .links import make_opinion
from .records import merge_opinions

# Whole domains are held out, since users bring domains that no model has seen.
_DOMAINS = {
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
FILES = {split: tuple(f"everyday/{domain}.txt" for domain in domains) for split, domains in _DOMAINS.items()}
LANGUAGES = ("ar", "de", "es", "fr", "hi", "id", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "zh")
LANGUAGE_FILES = {"train": tuple(f"everyday/in_{language}.txt" for language in LANGUAGES)}
# Two adjacent digits or Latin, Greek or Cyrillic letters. A span may not start or end between them. Other scripts,
# such as Chinese, may be cut anywhere.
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
    """A file for each domain. An implied opinion spans the words that describe the event."""

    layers = OPINION_LAYERS
    has_domains = has_categories = has_statements = True

    def _read(self, path: Path) -> Iterator[Record]:
        for line in map(parse_line, lines_of(path)):
            yield self._record(line.text, merge_opinions(line.rows), path.stem, line.heading)


def parse_line(line: str) -> Line:
    """Read `traits: heading || text || target | opinion | label | category | kind | statement || ...`."""
    prefix, text, *rows = line.rstrip("\r\n").split(" || ")
    traits, _, heading = prefix.partition(": ")
    text = text.replace("\\n", "\n")
    return Line(traits.split(","), heading or None, text, [_parse_row(text, *row.split(" | ")) for row in rows])


def _parse_row(
    text: str, target: str, words: str, sign: str, category: str, kind: str | None = None, statement: str = _NONE
) -> Target:
    target_span = None if target == _NONE else _find_span(text, target)
    start, end = target_span or (None, None)
    row: Target = {"start": start, "end": end, "label": _LABELS[sign], "opinions": []}
    if words != _NONE:
        span = _find_span(text, words.removeprefix("~"))
        edges = (*span, *(target_span or ()))
        statement_span = (min(edges), max(edges)) if statement == _NONE else _find_span(text, statement)
        opinion = make_opinion(
            span,
            row["label"],
            None if category == _NONE else category,
            implied=words.startswith("~"),
            kind=kind,
            statement=statement_span,
        )
        row["opinions"] = [opinion]
    return row


def _find_span(text: str, quoted: str) -> Span:
    """Find the first occurrence of `words`, or the second of `words@2`, and so on."""
    words, number = (quoted[:-2], int(quoted[-1])) if re.search(r".@\d$", quoted) else (quoted, 1)
    return list(_occurrences(text, words.replace("\\n", "\n")))[number - 1]


def _occurrences(text: str, words: str) -> Iterator[Span]:
    """Find whole words with `str.find`. Compiling a regex for each quotation would dominate the build time."""
    start = text.find(words)
    while start >= 0:
        end = start + len(words)
        is_whole = not any(edge > 0 and _WITHIN_WORD.match(text, edge - 1) for edge in (start, end))
        if is_whole:
            yield start, end
        start = text.find(words, end if is_whole else start + 1)
