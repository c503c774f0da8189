"""What attention heads do: their general kind, and whether they link a target to the words about it."""

from dataclasses import dataclass, field
from typing import Any

import torch

OFFSETS = ("previous", "next")
KINDS = ("no-op", *OFFSETS, "broadcast")
# A head is of a kind if its measure for that kind reaches this.
KIND_THRESHOLD = 0.5
# A head links targets to some words if it gives them this many times what even attention would.
LINK_THRESHOLD = 3
_RANKED = 10


def measure_kinds(attention: torch.Tensor, is_text: torch.Tensor) -> torch.Tensor:
    """Measure one row's attention from the text's own tokens, for each of `KINDS`.

    The first three are the shares that go to special tokens, to the token before and to the token after. The last is
    the share of the row that attention is spread over: the exponential of its entropy, over the number of tokens.

    Args:
        attention: Shape `[layers, heads, from, to]`.
        is_text: False on `[CLS]`, `[SEP]` and their like, shape `[tokens]`.

    Returns:
        Shape `[layers, heads, 4]`.
    """
    neighbours = (is_text[:-1] & is_text[1:]) / is_text.sum()
    own = attention[:, :, is_text]
    measures = [
        own[..., ~is_text].sum(-1).mean(-1),
        (attention.diagonal(-1, -2, -1) * neighbours).sum(-1),
        (attention.diagonal(1, -2, -1) * neighbours).sum(-1),
        torch.special.entr(own).sum(-1).exp().mean(-1) / len(is_text),
    ]
    return torch.stack(measures, dim=-1)


def classify_heads(measures: torch.Tensor) -> list[dict[str, Any]]:
    """Give each head its kind and its measures, from their means. Layers and heads count from 1."""
    heads = []
    for layer, own in enumerate(measures.tolist(), 1):
        for head, values in enumerate(own, 1):
            named = dict(zip(KINDS, values, strict=True))
            kind = max(named, key=named.__getitem__) if max(values) >= KIND_THRESHOLD else "other"
            heads.append({"layer": layer, "head": head, "kind": kind, "measures": named})
    return heads


@dataclass
class Link:
    """The attention from targets to one sort of word, summed over the targets that have such a word.

    Attributes:
        total: Shape `[layers, heads]`.
        chance: What even attention over each row would have given.
        examples: Short texts, by their place in the sample, with each word's attention, `[layers, heads, words]`.
    """

    total: Any = 0
    chance: float = 0
    targets: int = 0
    examples: dict[int, tuple[dict[str, Any], torch.Tensor]] = field(default_factory=dict)

    def add(self, from_target: torch.Tensor, positions: list[int]) -> None:
        """Count a target's attention, shape `[layers, heads, tokens]`, to the tokens at these positions."""
        self.total = self.total + from_target[..., positions].sum(-1)
        self.chance += len(positions) / from_target.shape[-1]
        self.targets += 1


def rank_heads(train: Link, test: Link, heads: list[dict[str, Any]]) -> dict[str, Any]:
    """Rank the heads on the training texts, and give the best with their attention in the test texts."""
    chosen, shares = ((link.total / link.targets).flatten() for link in (train, test))
    order = chosen.argsort(descending=True, stable=True).tolist()
    ranked = [
        {key: heads[number][key] for key in ("layer", "head", "kind")} | {"attention": shares[number].item()}
        for number in order
    ]
    # An offset head would score on any word that tends to stand next to a target.
    others = [number for number in order if heads[number]["kind"] not in OFFSETS]
    linking = int((chosen[others] >= LINK_THRESHOLD * train.chance / train.targets).sum())
    best = (others or order)[0]
    return {
        "targets": test.targets,
        "chance": test.chance / test.targets,
        "mean_of_heads": shares.mean().item(),
        "linking_heads": linking,
        "best": ranked[order.index(best)],
        "heads": ranked[:_RANKED],
        "examples": [
            {**example, "attention": attention.flatten(0, 1)[best].tolist()}
            for _, (example, attention) in sorted(test.examples.items())
        ],
    }
