"""Training pairs from the taggers' own mistakes, so that the opinion head learns not to link spans that are wrong."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from .heads import BEGIN, OUTSIDE
from .pairs import IMPLIED, PAIR_WIDTH, REACH, UNLINKED, UNNAMED, UNNAMED_IMPLIED, PairColumns, Tokens, relation_of

# The limit for each tagger, in each row. An untrained tagger finds spans everywhere.
_MAX_WRONG_SPANS = 4


def with_hard_negatives(
    links: Tensor, target_tags: tuple[Tensor, Tensor], word_tags: tuple[Tensor, Tensor], has_unnamed: bool
) -> Tensor:
    """Add unlinked pairs for the taggers' false positives. `target_tags` and `word_tags` are (logits, true tags)."""
    targets, words = _spans(*target_tags), _spans(*word_tags)
    clauses: dict[int, set[Tokens]] = defaultdict(set)
    for pair in (PairColumns[int](*cells) for cells in links[:, :PAIR_WIDTH].tolist()):
        if pair.relation in (IMPLIED, UNNAMED_IMPLIED):
            clauses[pair.row].add((pair.opinion_first, pair.opinion_stop))
    pairs = []
    for row, ((true_targets, wrong_targets), (true_words, wrong_words)) in enumerate(zip(targets, words, strict=True)):
        for target, opinion in [*product(wrong_targets, true_words + wrong_words), *product(true_targets, wrong_words)]:
            if abs(target[0] - opinion[0]) <= REACH:
                pairs.append(PairColumns(row, *target, *opinion, relation_of(target, opinion)))
        for target, clause in product(wrong_targets, sorted(clauses[row])):
            if clause[0] <= target[0] < clause[1]:
                pairs.append(PairColumns(row, *target, *clause, IMPLIED))
        if has_unnamed:
            pairs += [PairColumns(row, 0, 0, *opinion, UNNAMED) for opinion in wrong_words]
    return torch.cat([links, links.new_tensor([(*pair, *UNLINKED) for pair in pairs]).view(-1, links.shape[1])])


def _spans(logits: Tensor, tags: Tensor) -> Iterator[tuple[list[Tokens], list[Tokens]]]:
    """Yield each row's true spans and false positives. A near miss does not count, since a user may well pass one."""
    for predicted, true in zip(logits.argmax(-1).tolist(), tags.tolist(), strict=True):
        wrong = [(first, stop) for first, stop in _runs(predicted) if set(true[first:stop]) == {OUTSIDE}]
        yield _runs(true), wrong[:_MAX_WRONG_SPANS]


def _runs(tags: list[int]) -> list[Tokens]:
    runs: list[Tokens] = []
    for position, tag in enumerate(tags):
        if tag > OUTSIDE:
            if tag != BEGIN and runs and runs[-1][1] == position:
                runs[-1] = runs[-1][0], position + 1
            else:
                runs.append((position, position + 1))
    return runs
