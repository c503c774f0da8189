"""Turning the opinions that a file states, by offsets or as typed words, into checked spans."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache

from tdbert.dataset_scripts.records import StatedOpinion
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.clauses import STOPS, WIDE_STOPS
from tdbert.modeling.schema import OPINION_LAYERS, Record, Span, all_targets, is_unnamed
from tdbert.modeling.spans import check_span, find_mentions

_SENTENCE_BREAK = re.compile(rf"[{STOPS}{WIDE_STOPS};；\n]")
_CLAUSE_BREAK = re.compile(r"[,，、]|\b(?:and|but)\b")

_NEAREST = (
    "opinions whose words or target occur more than once in their text, where the nearest were taken: {count}. To "
    "choose, add `start` and `end`, and `opinion_start` and `opinion_end`."
)


class OpinionFinder:
    """Locates an opinion and a target that are given as words, by choosing the occurrences nearest each other."""

    def __init__(self, text: str, log: ReadingLog) -> None:
        self._text, self._log = text, log
        self._mentions = cache(lambda words: find_mentions(text, words))
        self._pairs: dict[object, Sequence[tuple[Span | None, Span]]] = {}
        self._turns: dict[object, int] = {}

    def place(
        self, line: int, opinion: Span | str | None, target: Span | str | None, among: Sequence[Span] = ()
    ) -> tuple[Span | None, Span] | None:
        """Return the spans of a target and an opinion, or `None` if the opinion has no words or the target no mention.

        Identical rows get successive pairs, nearest first. If `among` is given, the opinion must be one of its spans.
        """
        if opinion is None:
            return None
        places = among or (self._mentions(opinion) if isinstance(opinion, str) else [opinion])
        if not places:
            raise ValueError(
                f"the opinion {quote(opinion)} is not in the text {quote(self._text)} as whole words. "
                "Spell it as the text does, or leave it empty if no words carry it."
            )
        if isinstance(target, str):
            targets = self._mentions(target)
            if not targets:
                return None
        else:
            targets = [target] if target else []
        key = targets[0] if targets else None, isinstance(target, str), places[0], len(places)
        if key not in self._pairs:
            if targets:
                self._pairs[key] = _nearest_pairs(self._text, targets, places)
            else:
                self._pairs[key] = [(None, place) for place in places]
        if len(self._pairs[key]) > 1:
            self._log.note(line, _NEAREST)
        self._turns[key] = turn = self._turns.get(key, -1) + 1
        return self._pairs[key][turn % len(self._pairs[key])]


def statement_places(text: str, opinion: StatedOpinion) -> list[tuple[Span, Span | None]]:
    """List the possible pairs of a statement's span and its opinion's span, which is `None` if it has no words."""
    if (statement := opinion.statement) is None:
        return []
    if statement.start is None and statement.end is None:
        places = find_mentions(text, statement.words)
    else:
        places = [check_span(text, statement.start, statement.end)]
    if opinion.start is not None or opinion.end is not None:
        words = [check_span(text, opinion.start, opinion.end)]
    elif opinion.words:
        words = find_mentions(text, opinion.words)
    else:
        return [(place, None) for place in places]
    return [
        (place, span)
        for place in places
        for span in words[bisect_left(words, place[:1]) : bisect_left(words, place[1:])]
        if span[1] <= place[1]
    ]


def _nearest_pairs(text: str, targets: Sequence[Span], places: Sequence[Span]) -> list[tuple[Span, Span]]:
    def gap(pair: tuple[Span, Span]) -> tuple[int, ...]:
        """Rank a pair by whether a sentence ends between its spans, then a clause, and then by their distance."""
        start, end = min(pair[0][1], pair[1][1]), max(pair[0][0], pair[1][0])
        return bool(_SENTENCE_BREAK.search(text, start, end)), bool(_CLAUSE_BREAK.search(text, start, end)), end - start

    def around(span: Span, others: Sequence[Span]) -> Sequence[Span]:
        after = bisect_left(others, span)
        return others[max(after - 1, 0) : after + 1]

    pairs = {min(((target, place) for place in around(target, places)), key=gap) for target in targets}
    pairs |= {min(((target, place) for target in around(place, targets)), key=gap) for place in places}
    return sorted(pairs, key=lambda pair: (gap(pair), pair))


def infer_annotated(records: Iterable[Record]) -> None:
    """Set `annotated` on the records of a file that lack it, to the `OPINION_LAYERS` that occur in any of them."""
    undeclared = [record for record in records if "annotated" not in record]
    marked = set()
    for target in (target for record in undeclared for target in all_targets(record)):
        marked |= {"implied" if opinion.get("implied") else "words" for opinion in target.get("opinions", ())}
        if is_unnamed(target):
            marked.add("unnamed")
    layers = [layer for layer in OPINION_LAYERS if layer in marked]
    for record in undeclared:
        # A record with `unknown` spans was labelled only for given targets, so nobody looked for unnamed ones.
        record["annotated"] = [layer for layer in layers if layer != "unnamed" or "unknown" not in record]
