"""Offsets from annotation tools, which may count an emoji as two characters, as JavaScript does."""

from typing import TypeVar

from tdbert.dataset_scripts.records import Annotation, StatedOpinion, StatedSpan
from tdbert.files.reading_log import ReadingLog

from .target_spans import is_whole_words

Marked = TypeVar("Marked", Annotation, StatedOpinion, StatedSpan)

_CONVERTED = "spans whose offsets count an emoji as two characters, as browsers do, and were converted: {count}."
_UNCERTAIN = (
    "spans after an emoji, which some annotation tools count as two characters and which was taken as one: {count}. "
    "Check that these mark the right words."
)


def convert_browser_offsets(text: str, annotations: list[Annotation], line: int, log: ReadingLog) -> list[Annotation]:
    """Convert offsets that count UTF-16 units, where the text shows that they do."""
    if text.isascii() or max(text) <= "\uffff":
        return annotations
    positions, units = {0: 0}, 0
    for position, character in enumerate(text, 1):
        units += 1 if character <= "\uffff" else 2
        positions[units] = position

    def convert(span: Marked, words: str | None) -> Marked:
        if not (isinstance(span.start, int) and isinstance(span.end, int)):
            return span
        start, end = positions.get(span.start), positions.get(span.end)
        if start is None or end is None or (start, end) == (span.start, span.end):
            return span
        fits_as_is, fits_converted = _fits(text, span.start, span.end, words), _fits(text, start, end, words)
        if fits_converted and not fits_as_is:
            log.note(line, _CONVERTED)
            return span._replace(start=start, end=end)
        if fits_converted == fits_as_is and words is None:
            log.note(line, _UNCERTAIN)
        return span

    def convert_opinion(opinion: StatedOpinion) -> StatedOpinion:
        statement = opinion.statement and convert(opinion.statement, opinion.statement.words)
        return convert(opinion, opinion.words)._replace(statement=statement)

    return [
        convert(target, target.target)._replace(opinions=list(map(convert_opinion, target.opinions)))
        for target in annotations
    ]


def _fits(text: str, start: int, end: int, words: str | None) -> bool:
    """Whether the offsets give the span's words or, where the export does not hold those (doccano), whole words."""
    if not 0 <= start < end <= len(text):
        return False
    return is_whole_words(text, start, end) if words is None else text[start:end] == words
