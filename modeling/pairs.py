"""Which targets and opinions of a text might be linked, and the columns of the tensors `pairs` and `links`."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import torch

from .clauses import clause_at
from .configuration_tdbert import NO_LABEL
from .predictions import Span
from .windows import Window, token_range

# A target is paired with at most NEAREST opinions, up to REACH tokens away, so the number of pairs grows linearly.
NEAREST, REACH = 16, 64
# Relation ids: words with no target, a clause with no target, and a target with its clause. Higher ids are a target
# with opinion words: one id for overlapping spans, and then one for each side and each distance bucket in `_GAPS`.
UNNAMED, UNNAMED_IMPLIED, IMPLIED = range(3)
_GAPS = (0, 1, 2, 3, 4, 6, 9, 14, 22, 36)
RELATIONS = 4 + 2 * len(_GAPS)

# A first token, and one past the last.
Tokens = tuple[int, int]
Cell = TypeVar("Cell", int, torch.Tensor)


class PairColumns(NamedTuple, Generic[Cell]):
    """A row of `pairs`, or its whole columns: a window of the batch, and the positions of two spans in it."""

    row: Cell
    target_first: Cell
    target_stop: Cell
    opinion_first: Cell
    opinion_stop: Cell
    relation: Cell


class TruthColumns(NamedTuple, Generic[Cell]):
    """What follows the `PairColumns` in `links`: 1 if the pair is linked, and what is known of its opinion.

    Its statement has `tokens_before` and `tokens_after` the opinion's words. What is not known is -100.
    """

    is_linked: Cell
    label: Cell
    category: Cell
    kind: Cell
    is_implied: Cell
    tokens_before: Cell
    tokens_after: Cell


PAIR_WIDTH = len(PairColumns._fields)
LINK_WIDTH = PAIR_WIDTH + len(TruthColumns._fields)
UNLINKED = TruthColumns(0, NO_LABEL, NO_LABEL, NO_LABEL, NO_LABEL, NO_LABEL, NO_LABEL)


class Pair(NamedTuple):
    """A target's number or `None`, the span of an opinion's words or clause, and what the head reads of the two."""

    target: int | None
    span: Span
    columns: PairColumns[int]

    @property
    def is_implied(self) -> bool:
        return self.columns.relation in (UNNAMED_IMPLIED, IMPLIED)


class Candidates:
    """A text's targets, opinion words and clauses. The relations in `unnamed` are tried with no target too."""

    def __init__(
        self, offsets: list[Span], targets: list[Span], words: list[Span], clauses: list[Span], unnamed: Collection[int]
    ) -> None:
        self.unnamed, self.clause_spans = unnamed, clauses
        self.targets = sorted((token_range(span, offsets), span, number) for number, span in enumerate(targets))
        self.words = sorted((token_range(span, offsets), span) for span in words)
        self.clauses = [(token_range(span, offsets), span) for span in clauses]

    def pairs_in(self, window: Window, row: int = 0) -> Iterator[Pair]:
        """Yield the pairs that start in this window's `tagged` tokens. No target's pairs depend on other targets."""
        size, shift = len(window) - window.heading_length, window.shift

        def tagged(items: Sequence[tuple]) -> Sequence[tuple]:
            return items[bisect_left(items, ((window.tagged.start,),)) : bisect_left(items, ((window.tagged.stop,),))]

        def placed(number: int | None, target: Tokens, opinion: Tokens, span: Span, relation: int) -> Iterator[Pair]:
            first, stop = max(opinion[0] + shift, 0), min(opinion[1] + shift, size)
            if first < stop:
                columns = PairColumns(row, target[0] + shift, min(target[1] + shift, size), first, stop, relation)
                yield Pair(number, span, columns)

        for relation in self.unnamed:
            for opinion, span in tagged(self.words if relation == UNNAMED else self.clauses):
                yield from placed(None, (-shift, -shift), opinion, span, relation)
        for target, (start, _), number in tagged(self.targets):
            if target[0] >= target[1]:
                continue
            middle = bisect_left(self.words, (target,))
            near = self.words[max(0, middle - NEAREST) : middle + NEAREST]
            if len(near) > NEAREST:
                near = sorted(near, key=lambda words: _gap(target, words[0]))[:NEAREST]
            for opinion, span in near:
                if _gap(target, opinion) <= REACH:
                    yield from placed(number, target, opinion, span, relation_of(target, opinion))
            if self.clauses:
                yield from placed(number, target, *self.clauses[clause_at(self.clause_spans, start)], IMPLIED)


def relation_of(target: Tokens, words: Tokens) -> int:
    """Return the relation of a pair of a named target and opinion words."""
    gap = _gap(target, words)
    relation = IMPLIED + 1 + bisect_right(_GAPS, gap)
    return relation + len(_GAPS) if gap >= 0 and words[0] < target[0] else relation


def _gap(one: Tokens, other: Tokens) -> int:
    """Count the tokens between two spans. It is negative if they overlap."""
    return max(one[0] - other[1], other[0] - one[1])
