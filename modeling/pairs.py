"""Which targets and opinions of a text might be linked. Their number grows no faster than the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from .clauses import clause_at
from .schema import Span
from .windows import Window, token_range

# A target is tried with this many of the nearest opinions, up to this many tokens away.
NEAREST = 16
REACH = 64
# The kinds of pair. Those after these are a named target with opinion words, by the side that these are on and how far.
UNNAMED, UNNAMED_IMPLIED, IMPLIED = range(3)
_GAPS = (0, 1, 2, 3, 4, 6, 9, 14, 22, 36)
KINDS = 4 + 2 * len(_GAPS)

# A first token, and one past the last.
Tokens = tuple[int, int]


class Pair(NamedTuple):
    """A target's number or `None`, the span of an opinion's words or clause, and what the head reads of the two.

    `places` has the target's first and stop positions in the window, the opinion's, and the kind of pair.
    """

    target: int | None
    span: Span
    places: tuple[int, int, int, int, int]

    @property
    def is_implied(self) -> bool:
        return self.places[-1] in (UNNAMED_IMPLIED, IMPLIED)


class Candidates:
    """A text's targets, opinion words and clauses. The kinds in `unnamed` are tried with no target too."""

    def __init__(
        self,
        offsets: list[Span],
        targets: Sequence[Span],
        words: Sequence[Span],
        clauses: list[Span],
        unnamed: Collection[int],
    ) -> None:
        self.unnamed, self.clause_spans = unnamed, clauses
        self.targets = sorted((token_range(span, offsets), span, number) for number, span in enumerate(targets))
        self.words = sorted((token_range(span, offsets), span) for span in words)
        self.clauses = [(token_range(span, offsets), span) for span in clauses]

    def pairs_in(self, window: Window) -> Iterator[Pair]:
        """Give the pairs that start among the tokens which this window tags. A target's do not depend on the others."""
        size, shift, first, stop = len(window), window.shift, window.tagged.start, window.tagged.stop

        def own(items: list) -> list:
            return items[bisect_left(items, ((first,),)) : bisect_left(items, ((stop,),))]

        def placed(target: int | None, ours: Tokens, theirs: Tokens, span: Span, kind: int) -> Iterator[Pair]:
            start, end = max(theirs[0] + shift, 0), min(theirs[1] + shift, size)
            if start < end:
                yield Pair(target, span, (ours[0] + shift, min(ours[1] + shift, size), start, end, kind))

        for kind in self.unnamed:
            for tokens, span in own(self.words if kind == UNNAMED else self.clauses):
                yield from placed(None, (-shift, -shift), tokens, span, kind)
        for tokens, (start, _), number in own(self.targets):
            if tokens[0] >= tokens[1]:
                continue
            middle = bisect_left(self.words, (tokens,))
            near = self.words[max(0, middle - NEAREST) : middle + NEAREST]
            if len(near) > NEAREST:
                near = sorted(near, key=lambda item: _gap(tokens, item[0]))[:NEAREST]
            for theirs, span in near:
                if _gap(tokens, theirs) <= REACH:
                    yield from placed(number, tokens, theirs, span, kind_of(tokens, theirs))
            if self.clauses:
                yield from placed(number, tokens, *self.clauses[clause_at(self.clause_spans, start)], IMPLIED)


def kind_of(target: Tokens, words: Tokens) -> int:
    """Give the kind of a pair of a named target and opinion words."""
    if (gap := _gap(target, words)) < 0:
        return IMPLIED + 1
    return IMPLIED + 1 + bisect_right(_GAPS, gap) + len(_GAPS) * (words[0] < target[0])


def _gap(one: Tokens, other: Tokens) -> int:
    """Count the tokens between two spans. It is negative if they overlap."""
    return max(one[0] - other[1], other[0] - one[1])
