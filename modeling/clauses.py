"""Where sentences and clauses end. A clause is the span of an implied opinion, and passages are cut at sentences."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import itemgetter

from .predictions import Span

# The punctuation that ends a sentence. The full-width marks of Chinese and Japanese need no space after them.
STOPS, WIDE_STOPS = ".!?", "。！？"
MAX_CLAUSE_LENGTH = 300
# Commas end no clause, since such short pieces make poor quotes. Nor does the dot in "3.5" or "site.com".
_CLAUSE_END = re.compile(rf"[{STOPS}؟;]+(?!\w)|[\n\r{WIDE_STOPS}；]|\s[-–—]+\s|\sbut\s", re.IGNORECASE)
# Where to cut a passage, the best first: after a sentence, after a comma, between words.
_CUTS = tuple(map(re.compile, (rf"[{STOPS}؟]+[\"'”’)]*\s+|[\n{WIDE_STOPS}]\s*", r"[,;，；、]\s*", r"\s+")))
_TRIMMED = re.compile(r"[^\s,;:\"”)'’](?:.*[^\s,;:(])?", re.DOTALL)
_WORD = re.compile(r"\w")


def clauses_of(text: str) -> list[Span]:
    """Cut a text at the ends of sentences, at semicolons and dashes, and at "but". Drop pieces with no word."""
    edges = [0, *(edge for match in _CLAUSE_END.finditer(text) for edge in match.span()), len(text)]
    pieces = (piece for span in zip(edges[::2], edges[1::2], strict=True) for piece in _split_long(text, *span))
    trimmed = (_TRIMMED.search(text, *piece) for piece in pieces if _WORD.search(text, *piece))
    return [match.span() for match in trimmed if match]


def clause_at(clauses: Sequence[Span], offset: int) -> int:
    """Return the number of the clause that holds this character, or else of the one before it, or the first."""
    return max(0, bisect_right(clauses, offset, key=itemgetter(0)) - 1)


def _split_long(text: str, start: int, end: int) -> Iterator[Span]:
    """Split a clause that is too long at the last comma or space within the limit."""
    while end - start > MAX_CLAUSE_LENGTH:
        half, most = start + MAX_CLAUSE_LENGTH // 2, start + MAX_CLAUSE_LENGTH
        cuts = (text.rfind(", ", half, most), text.rfind(" ", half, most), most)
        cut = next(offset for offset in cuts if offset >= 0)
        yield start, cut
        start = cut
    yield start, end


def passage_starts(text: str, length: int) -> list[int]:
    """Return the offsets that cut a text into passages of similar size, with at most `length` characters each."""
    starts = [0]
    while len(text) - starts[-1] > length:
        start, left = starts[-1], len(text) - starts[-1]
        even = start + left // math.ceil(left / length)
        ends = ([match.end() for match in cut.finditer(text, start + length // 4, start + length)] for cut in _CUTS)
        best_cuts = next(filter(None, ends), [start + length])  # Those of the first pattern that matches.
        starts.append(min(best_cuts, key=lambda end: abs(end - even)))
    return starts
