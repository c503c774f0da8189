"""The stored labels of `open-feedback`, joined to their texts. `open_feedback/README.md` has the format."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from tdbert.modeling.schema import Span

from .open_texts import read_texts

LABELS_FOLDER = Path(__file__).parent / "open_feedback"
_LABELS = {"-": "negative", "0": "neutral", "+": "positive"}
_KINDS = {"s": "specific", "v": "verdict", "r": "request"}


class StoredLabels(TypedDict):
    """A line of `SOURCE.jsonl`."""

    row: int
    passage: Span
    round: int
    opinions: NotRequired[list[tuple[str, Span | None, Span, Span]]]
    mentions: NotRequired[list[Span]]
    skipped: NotRequired[bool]


class LabelledOpinion(NamedTuple):
    """One opinion of one target. `target` is None where the text names none."""

    target: Span | None
    words: Span
    statement: Span
    label: str
    kind: str
    implied: bool


class LabelledText(NamedTuple):
    """A labelled passage. Its spans are offsets into `text`."""

    row: int
    round: int
    text: str
    heading: str | None
    opinions: list[LabelledOpinion]
    mentions: list[Span]


def read_stored(source: str, folder: Path = LABELS_FOLDER) -> list[StoredLabels]:
    """Read a source's lines as they are stored, skipped passages included. A source with no labels has no file."""
    path = folder / f"{source}.jsonl"
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_labelled(source: str, folder: Path = LABELS_FOLDER) -> Iterator[LabelledText]:
    """Yield each labelled passage of a source with its text, downloading the source if need be."""
    texts = read_texts(source)
    for stored in read_stored(source, folder):
        if stored.get("skipped"):
            continue
        row, (start, end) = texts[stored["row"]], stored["passage"]
        opinions = opinions_of(stored)
        mentions = [_span(mention) for mention in stored.get("mentions", [])]
        yield LabelledText(stored["row"], stored["round"], row.text[start:end], row.heading, opinions, mentions)


def opinions_of(stored: StoredLabels) -> list[LabelledOpinion]:
    return [
        LabelledOpinion(
            target=None if target is None else _span(target),
            words=_span(words),
            statement=_span(statement),
            label=_LABELS[code[0]],
            kind=_KINDS[code[1]],
            implied=code.endswith("~"),
        )
        for code, target, words, statement in stored.get("opinions", [])
    ]


def _span(offsets: Span) -> Span:
    start, end = offsets  # JSON gives a list.
    return start, end
