"""What attention heads do: their general kind, and whether they link a target to the words about it."""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

import torch

OFFSETS = ("previous", "next")
KINDS = ("no-op", *OFFSETS, "broadcast")
# A head is of a kind if its measure for that kind reaches this.
KIND_THRESHOLD = 0.5
# A head links targets to some words if it gives them this many times what uniform attention would.
LINK_THRESHOLD = 3
_RANKED = 10


class Head(TypedDict):
    """An attention head. Layers and heads count from 1. One in a ranking has its `attention`, and no `measures`."""

    layer: int
    head: int
    kind: str
    measures: NotRequired[dict[str, float]]
    attention: NotRequired[float]


class Example(TypedDict):
    """A short text. A word's role is "target", "linked" or "other"."""

    words: list[str]
    roles: list[str]
    attention: NotRequired[list[float]]


class Ranking(TypedDict):
    targets: int
    chance: float
    mean_of_heads: float
    linking_heads: int
    best: Head
    heads: list[Head]
    examples: list[Example]


def name_head(head: Head) -> str:
    return f"{head['layer']}-{head['head']}"


def measure_kinds(attention: torch.Tensor, is_text: torch.Tensor) -> torch.Tensor:
    """Measure one row's attention from the text's tokens, for each of `KINDS`.

    The first three are the shares that go to special tokens, to the token before and to the token after. The last is
    the share of the row that attention is spread over: the exponential of its entropy, over the number of tokens.

    Args:
        attention: Shape `[layers, heads, from, to]`.
        is_text: False on `[CLS]`, `[SEP]` and their like, shape `[tokens]`.

    Returns:
        Shape `[layers, heads, 4]`.
    """
    neighbours = (is_text[:-1] & is_text[1:]) / is_text.sum()
    from_text = attention[:, :, is_text]
    measures = [
        from_text[..., ~is_text].sum(-1).mean(-1),
        (attention.diagonal(-1, -2, -1) * neighbours).sum(-1),
        (attention.diagonal(1, -2, -1) * neighbours).sum(-1),
        torch.special.entr(from_text).sum(-1).exp().mean(-1) / len(is_text),
    ]
    return torch.stack(measures, dim=-1)


def classify_heads(measures: torch.Tensor) -> list[Head]:
    """Give each head its kind, from the mean of `measure_kinds`."""
    heads: list[Head] = []
    for layer, layer_measures in enumerate(measures.tolist(), 1):
        for head, values in enumerate(layer_measures, 1):
            kind = KINDS[values.index(max(values))] if max(values) >= KIND_THRESHOLD else "other"
            heads.append(Head(layer=layer, head=head, kind=kind, measures=dict(zip(KINDS, values, strict=True))))
    return heads


@dataclass
class Link:
    """The attention from targets to one sort of word, summed over the targets that have such a word.

    Attributes:
        total: Shape `[layers, heads]`.
        chance: What uniform attention over each row would have given.
        examples: Short texts, by their place in the sample, with each word's attention, `[layers, heads, words]`.
    """

    total: torch.Tensor = field(default_factory=lambda: torch.zeros(()))
    chance: float = 0
    targets: int = 0
    examples: dict[int, tuple[Example, torch.Tensor]] = field(default_factory=dict)

    def add(self, from_target: torch.Tensor, positions: list[int]) -> None:
        """Count a target's attention, shape `[layers, heads, tokens]`, to the tokens at these positions."""
        self.total = self.total + from_target[..., positions].sum(-1)
        self.chance += len(positions) / from_target.shape[-1]
        self.targets += 1


def rank_heads(train: Link, test: Link, heads: list[Head]) -> Ranking | None:
    """Rank the heads on the training texts, and give the best with their attention in the test texts."""
    if not (train.targets and test.targets):
        return None
    train_shares, test_shares = ((link.total / link.targets).flatten() for link in (train, test))
    order = train_shares.argsort(descending=True, stable=True).tolist()
    scored = [
        Head(layer=head["layer"], head=head["head"], kind=head["kind"], attention=share)
        for head, share in zip(heads, test_shares.tolist(), strict=True)
    ]
    # An offset head would score on any word that tends to stand next to a target.
    others = [number for number in order if heads[number]["kind"] not in OFFSETS]
    linking = int((train_shares[others] >= LINK_THRESHOLD * train.chance / train.targets).sum())
    best = (others or order)[0]
    return {
        "targets": test.targets,
        "chance": test.chance / test.targets,
        "mean_of_heads": test_shares.mean().item(),
        "linking_heads": linking,
        "best": scored[best],
        "heads": [scored[number] for number in order[:_RANKED]],
        "examples": [
            {**example, "attention": attention.flatten(0, 1)[best].tolist()}
            for _, (example, attention) in sorted(test.examples.items())
        ],
    }
