"""A text with some stretches replaced, and the way back to the stored text's offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

from .predictions import Span


class Replacement(NamedTuple):
    """What to put in place of `text[start:end]`."""

    start: int
    end: int
    new: str


class RewrittenText:
    """`text` is `stored` after each step. A step gives its replacements in order, for the text of the step before."""

    def __init__(self, stored: str, *steps: Callable[[str], Iterable[Replacement]]) -> None:
        self.stored = self.text = stored
        self._stretches: list[tuple[list[Span], list[Span]]] = []  # What each step replaced, before it and after it.
        self.changed_by = []
        for step in steps:
            if replacements := list(step(self.text)):
                self._replace(replacements)
                self.changed_by.append(step)
        self.is_changed = bool(self.changed_by)

    def _replace(self, replacements: list[Replacement]) -> None:
        pieces, after = [], []
        position = length = 0
        for start, end, new in replacements:
            length += start - position
            after.append((length, length + len(new)))
            pieces += [self.text[position:start], new]
            position, length = end, length + len(new)
        self.text = "".join([*pieces, self.text[position:]])
        self._stretches.append(([(start, end) for start, end, _ in replacements], after))

    def to_stored(self, start: int, end: int) -> Span:
        """Map a span to the stored text. It grows to cover whole replacements, but not deletions at its edges."""
        for before, after in reversed(self._stretches):
            start, end = _moved(start, end, after, before)
        return start, end

    def to_seen(self, start: int, end: int) -> Span:
        """Return a stored span's offsets in `text`. One that lies within a removed stretch comes out empty."""
        for before, after in self._stretches:
            start, end = _moved(start, end, before, after)
        return start, end

    def reveal(self, value: object) -> Any:
        """Copy targets or predictions, converting their offsets and words from `stored` to `text`."""
        return respan(value, self.to_seen, self.text)


def _moved(start: int, end: int, source: list[Span], target: list[Span]) -> Span:
    """Move a span from one text to another, given the stretches in which the two differ."""

    def beyond(stretch: int, offset: int) -> int:
        return offset if stretch < 0 else target[stretch][1] + offset - source[stretch][1]

    first, last = bisect_right(source, start, key=itemgetter(0)) - 1, bisect_left(source, end, key=itemgetter(0)) - 1
    return (
        target[first][0] if first >= 0 and start < source[first][1] else beyond(first, start),
        target[last][1] if last >= 0 and end < source[last][1] else beyond(last, end),
    )


def respan(value: object, move: Callable[[int, int], Span], text: str) -> Any:
    """Copy predictions, or any part of one, with each span moved and its words taken from `text`."""
    if isinstance(value, list):
        return [respan(item, move, text) for item in value]
    if not isinstance(value, dict):
        return value
    moved = {key: respan(item, move, text) for key, item in value.items()}
    if value.get("start") is not None and value.get("end") is not None:
        start, end = move(int(value["start"]), int(value["end"]))
        moved |= {"start": start, "end": end}
        moved |= {key: text[start:end] for key in ("target", "text", "word") if value.get(key) is not None}
    return moved
