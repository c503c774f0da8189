"""Clauses, which are the spans of opinions that no words carry."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from .schema import Span

MAX_CLAUSE_LENGTH = 300
# Not commas: what lies between two is seldom fit to quote. A stop within "3.5" or "site.com" ends nothing.
_BREAK = re.compile(r"[.!?;؟]+(?!\w)|[\n\r。！？；]|\s[-–—]+\s|\sbut\s", re.IGNORECASE)
_TRIMMED = re.compile(r"[^\s,;:\"”)'’](?:.*[^\s,;:(])?", re.DOTALL)
_WORD = re.compile(r"\w")


def clauses_of(text: str) -> list[Span]:
    """Cut a text at the ends of sentences, at semicolons and dashes, and at "but". No piece is without a word."""
    edges = [0, *(edge for match in _BREAK.finditer(text) for edge in match.span()), len(text)]
    pieces = (piece for start, end in zip(edges[::2], edges[1::2], strict=True) for piece in _short(text, start, end))
    return [_TRIMMED.search(text, *piece).span() for piece in pieces if _WORD.search(text, *piece)]  # type: ignore[union-attr]


def clause_at(clauses: Sequence[Span], offset: int) -> int:
    """Give the number of the clause that holds this character, or else of the one before it, or the first."""
    return max(0, bisect_right(clauses, offset, key=lambda clause: clause[0]) - 1)


def _short(text: str, start: int, end: int) -> Iterator[Span]:
    """Cut a run-on at its last comma or space within the limit."""
    while end - start > MAX_CLAUSE_LENGTH:
        half, most = start + MAX_CLAUSE_LENGTH // 2, start + MAX_CLAUSE_LENGTH
        cut = next((at for mark in (", ", " ") if (at := text.rfind(mark, half, most)) >= 0), most)
        yield start, cut
        start = cut
    yield start, end
