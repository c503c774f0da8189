"""Reading a long text as passages that do not overlap, so that each word is encoded once."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .pipeline_inputs import Block
from .schema import Prediction, Span, move_spans

# Where to cut, the best first: after a sentence, after a comma, between words.
_CUTS = tuple(map(re.compile, (r"[.!?؟]+[\"'”’)]*\s+|[\n。！？]\s*", r"[,;，；、]\s*", r"\s+")))


def passage_starts(text: str, length: int) -> list[int]:
    """Cut a text into passages of like size, with at most `length` characters each."""
    starts = [0]
    while (left := len(text) - (start := starts[-1])) > length:
        even = start + left // math.ceil(left / length)
        ends = ([match.end() for match in cut.finditer(text, start + length // 4, start + length)] for cut in _CUTS)
        starts.append(min(next(filter(None, ends), [start + length]), key=lambda end: abs(end - even)))
    return starts


class Passages(list[tuple[str, list[Prediction] | None]]):
    """A block with its long texts cut up. Where a text is cut does not depend on the targets that are given."""

    def __init__(self, block: Block, length: int) -> None:
        super().__init__()
        self.source = block
        # For each text that is cut, its passages and the places among its targets of those in each.
        self._parts: list[dict[Span, list[int]] | None] = []
        for text, given in block:
            parts = _parts_of(text, given, length) if len(text) > length and given != [] else None
            self._parts.append(parts)
            if parts is None:
                self.append((text, given))
            for (start, end), places in (parts or {}).items():
                self.append((text[start:end], given and move_spans([given[at] for at in places], (-start).__add__)))

    def join(self, results: list[list[Prediction]]) -> Iterator[list[Prediction]]:
        """From the passages' predictions, give those of each text."""
        passages = iter(results)
        for (_, given), parts in zip(self.source, self._parts, strict=True):
            if parts is None:
                yield next(passages)
                continue
            joined: dict[int, Any] = {}
            for (start, end), places in parts.items():
                for number, item in enumerate(move_spans(next(passages), start.__add__)):
                    if item["label"] is not None and item["start"] is not None:
                        item.setdefault("window", {"start": start, "end": end})
                    joined[places[number] if given else len(joined)] = item
            yield [joined[place] for place in range(len(joined))]


def _parts_of(text: str, given: list[Prediction] | None, length: int) -> dict[Span, list[int]]:
    edges = [*passage_starts(text, length), len(text)]
    if given is None:
        return {(edges[at], edges[at + 1]): [] for at in range(len(edges) - 1)}
    parts = defaultdict(list)
    for place, item in enumerate(given):
        if item["start"] is None or item["end"] is None:
            parts[0, 0].append(place)
            continue
        first, stop = bisect_right(edges, item["start"]) - 1, bisect_right(edges, max(item["start"], item["end"] - 1))
        stop = min(stop, len(edges) - 1)  # One that was all markup may be empty, and at the very end.
        # A target across a cut is read in both passages. Longer ones share one copy of the whole text.
        parts[(edges[first], edges[stop]) if stop - first <= 2 else (0, len(text))].append(place)
    return parts
