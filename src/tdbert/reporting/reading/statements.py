"""Finding an opinion's statement when the model has not marked one, and the span to quote for a statement."""

import re
from collections.abc import Sequence

from tdbert.modeling.clauses import clause_at, clauses_of
from tdbert.modeling.schema import Span

_COMMA = re.compile(r"[,:()，、،：（）]")
# A statement that ends this near to a comma or a stop runs on to it: "(not very) good food", "pay is lower (than
# elsewhere)".
_REACH = 24
_LONGEST_QUOTE = 200


class StatementFinder:
    """Finds the statements of one text. `marks` are the spans of all its targets and opinions."""

    def __init__(self, text: str, marks: Sequence[Span]) -> None:
        self._text, self._marks = text, marks
        self._clauses = clauses_of(text) or [(0, len(text))]

    def of(self, target: Span | None, opinion: Span | None) -> Span:
        """Return the words from the target to the opinion, or else the clause of whichever there is."""
        spans = [span for span in (target, opinion) if span]
        if len({clause_at(self._clauses, start) for start, _ in spans}) > 1:
            spans = spans[-1:]  # All that lies between the two would make several points.
        start, end = min(span[0] for span in spans), max(span[1] for span in spans)
        first, last = _whole_clauses(self._clauses, start, end)
        if len(spans) == 1 and self._is_unmarked(first, start) and self._is_unmarked(end, last):
            return first, last
        before, after = (
            _COMMA.split(self._text[first:start])[-1].lstrip(),
            _COMMA.split(self._text[end:last])[0].rstrip(),
        )
        reach = _REACH if len(spans) > 1 else _LONGEST_QUOTE
        if len(before) <= reach and self._is_unmarked(start - len(before), start):
            start -= len(before)
        if len(after) <= reach and self._is_unmarked(end, end + len(after)):
            end += len(after)
        return start, end

    def _is_unmarked(self, start: int, end: int) -> bool:
        return not any(start <= first and last <= end for first, last in self._marks)


def quote_span(text: str, start: int, end: int) -> Span:
    """Widen a statement to its clause, unless that is too long to quote."""
    first, last = _whole_clauses(clauses_of(text) or [(start, end)], start, end)
    return (first, last) if last - first <= _LONGEST_QUOTE else (start, end)


def _whole_clauses(clauses: Sequence[Span], start: int, end: int) -> Span:
    return min(start, clauses[clause_at(clauses, start)][0]), max(end, clauses[clause_at(clauses, end - 1)][1])
