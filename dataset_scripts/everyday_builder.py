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
    ),
    "validation": ("games", "gyms"),
    "test": ("insurance", "transit"),
}
FILES = {split: tuple(f"everyday/{field}.txt" for field in fields) for split, fields in _FIELDS.items()}
_LABELS = {"-": "negative", "0": "neutral", "+": "positive"}
_NONE = "_"


class Line(NamedTuple):
    """A text with its kinds, and a target for each of its rows."""

    kinds: list[str]
    text: str
    rows: list[Target]


class Everyday(CorpusBuilder):
    """A file for each field. The span of an implied opinion is the words that tell of the event."""

    layers = OPINION_LAYERS
    has_domains = has_categories = True

    def _read(self, path: Path) -> Iterator[Record]:
        for line in map(parse_line, lines_of(path)):
            yield self._record(line.text, merge_opinions(line.rows), path.stem)


def parse_line(line: str) -> Line:
    """Read `kinds || text || target | opinion | label | category || ...`."""
    kinds, text, *rows = line.rstrip("\r\n").split(" || ")
    text, targets = text.replace("\\n", "\n"), list[Target]()
    for target, words, mark, category in (row.split(" | ") for row in rows):
        label, is_implied = _LABELS[mark], words.startswith("~")
        start, end = (None, None) if target == _NONE else _place(text, target)
        spans = [] if words == _NONE else [_place(text, words.removeprefix("~"))]
        opinions = [make_opinion(span, label, category, implied=is_implied) for span in spans]
        targets.append({"start": start, "end": end, "label": label, "opinions": opinions})
    return Line(kinds.split(","), text, targets)


def _place(text: str, quoted: str) -> Span:
    words, number = (quoted[:-2], int(quoted[-1])) if re.search(r".@\d$", quoted) else (quoted, 1)
    before = r"(?<!\w)" if words[0].isalnum() else ""
    after = r"(?!\w)" if words[-1].isalnum() else ""
    return [match.span() for match in re.finditer(before + re.escape(words) + after, text)][number - 1]
