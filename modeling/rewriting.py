"""A text with some stretches replaced, and the way back to the stored text's offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .schema import Span

# The fields that hold the words of their span.
_WORDS = ("target", "text", "word")


class Replacement(NamedTuple):
    """What to put in place of `text[start:end]`."""

    start: int
    end: int
    new: str


class _Edges(NamedTuple):
    """Where each replaced stretch starts and ends, in the text before a step or in the text after it."""

    starts: list[int]
    ends: list[int]


class RewrittenText:
    """`text` is `stored` after each step. A step gives its replacements in order, for the text of the step before."""

    def __init__(self, stored: str, *steps: Callable[[str], Iterable[Replacement]]) -> None:
        self.stored = self.text = stored
        self._edges: list[tuple[_Edges, _Edges]] = []
        self.changed_by = []
        for step in steps:
            if replacements := list(step(self.text)):
                self._replace(replacements)
                self.changed_by.append(step)
        self.is_changed = bool(self.changed_by)

    def _replace(self, replacements: list[Replacement]) -> None:
        before, after = _Edges([], []), _Edges([], [])
        pieces, position, length = [], 0, 0
        for start, end, new in replacements:
            length += start - position
            before.starts.append(start)
            before.ends.append(end)
            after.starts.append(length)
            after.ends.append(length + len(new))
            pieces += [self.text[position:start], new]
            position, length = end, length + len(new)
        self.text = "".join([*pieces, self.text[position:]])
        self._edges.append((before, after))

    def to_stored(self, start: int, end: int) -> Span:
        """Give a span's offsets in the stored text. They take in whole replacements, but none that left nothing."""
        for before, after in reversed(self._edges):
            start, end = _moved(start, end, after, before)
        return start, end

    def to_seen(self, start: int, end: int) -> Span:
        """Give a stored span's offsets in `text`. One that lies within a removed stretch comes out empty."""
        for before, after in self._edges:
            start, end = _moved(start, end, before, after)
        return start, end

    def restore(self, value: Any) -> Any:
        """Copy predictions that were made on `text`, with the offsets and words of the stored text."""
        return _respan(value, self.to_stored, self.stored)

    def reveal(self, value: Any) -> Any:
        """Copy targets or predictions of the stored text, with the offsets and words of `text`."""
        return _respan(value, self.to_seen, self.text)


def _moved(start: int, end: int, source: _Edges, target: _Edges) -> Span:
    def after(piece: int, offset: int) -> int:
        return offset if piece < 0 else target.ends[piece] + offset - source.ends[piece]

    first, last = bisect_right(source.starts, start) - 1, bisect_left(source.starts, end) - 1
    return (
        target.starts[first] if first >= 0 and start < source.ends[first] else after(first, start),
        target.ends[last] if last >= 0 and end < source.ends[last] else after(last, end),
    )


def _respan(value: Any, move: Callable[[int, int], Span], text: str) -> Any:
    if isinstance(value, list):
        return [_respan(item, move, text) for item in value]
    if not isinstance(value, dict):
        return value
    moved = {key: _respan(item, move, text) for key, item in value.items()}
    if value.get("start") is not None and value.get("end") is not None:
        start, end = move(int(value["start"]), int(value["end"]))
        moved |= {"start": start, "end": end} | {key: text[start:end] for key in _WORDS if value.get(key) is not None}
    return moved
