"""The layers and losses on top of the encoder. The label head and the taggers are plain linear layers."""

import torch
from torch import Tensor, nn

from .configuration_tdbert import TargetDependentConfig
from .pairs import IMPLIED, KINDS, PAIR_WIDTH, PairColumns, TruthColumns

TAGS = OUTSIDE, BEGIN, INSIDE = range(3)
_WIDTH = 256


def pool_targets(hidden_states: Tensor, target_mask: Tensor) -> Tensor:
    """Max-pool each target's token vectors into one vector, touching only the targets' own tokens.

    From `[rows, tokens, hidden]` and a mask of `[rows, targets, tokens]`, it gives `[rows, targets, hidden]`.
    A padding target has no tokens and gets zeros.
    """
    rows, targets, tokens = target_mask.shape
    row, target, token = target_mask.nonzero(as_tuple=True)
    vectors = hidden_states.flatten(0, 1).index_select(0, row * tokens + token)
    owner = (row * targets + target)[:, None].expand_as(vectors)
    pooled = vectors.new_zeros(rows * targets, vectors.shape[1])
    return pooled.scatter_reduce(0, owner, vectors, "amax", include_self=False).view(rows, targets, -1)


def summed_loss(logits: Tensor, labels: Tensor, smoothing: float = 0) -> Tensor:
    """Add up the cross-entropy of everything that has a label. The classes are the last axis of `logits`."""
    flat = logits.flatten(0, -2).float()  # The default `ignore_index` is `NO_LABEL`.
    return nn.functional.cross_entropy(flat, labels.flatten(), reduction="sum", label_smoothing=smoothing)


def split_link_logits(logits: Tensor, num_labels: int) -> tuple[Tensor, Tensor, Tensor]:
    """Split the opinion head's output into the logits of a link, of its labels and of its categories."""
    return logits[:, 0], logits[:, 1 : 1 + num_labels], logits[:, 1 + num_labels :]


class OpinionHead(nn.Module):
    """Tags opinion words, and gives each pair the logits of a link, of each label and of each category."""

    def __init__(self, config: TargetDependentConfig) -> None:
        super().__init__()
        hidden_size, self.num_labels = config.encoder_config.hidden_size, len(config.label_names)
        self.tagger = nn.Linear(hidden_size, len(TAGS))
        self.target = nn.Linear(3 * hidden_size, _WIDTH)
        self.opinion = nn.Linear(3 * hidden_size, _WIDTH)
        self.between = nn.Linear(hidden_size, _WIDTH)
        self.kind = nn.Embedding(KINDS, _WIDTH)  # For an unnamed target, it is the target's whole vector.
        self.mix = nn.Linear(4 * _WIDTH, _WIDTH)
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.output = nn.Linear(_WIDTH, 1 + self.num_labels + len(config.categories or ()))

    def forward(self, hidden_states: Tensor, pairs: Tensor) -> Tensor:
        """From `[rows, tokens, hidden]` and `[pairs, 6]`, give `[pairs, 1 + labels + categories]`."""
        pair = PairColumns(*pairs.unbind(1))
        states = self.dropout(hidden_states).flatten(0, 1)
        base = pair.row * hidden_states.shape[1]
        # With running sums, the mean over a clause costs as little as that over a word.
        sums = hidden_states.float().cumsum(1).flatten(0, 1)

        def sum_before(position: Tensor) -> Tensor:
            return sums.index_select(0, base + (position - 1).clamp(min=0)).masked_fill((position <= 0)[:, None], 0)

        def mean(first: Tensor, stop: Tensor) -> Tensor:
            total = (sum_before(stop) - sum_before(first)).masked_fill((stop <= first)[:, None], 0)
            return (total / (stop - first).clamp(min=1)[:, None]).to(states.dtype)

        def span(first: Tensor, stop: Tensor) -> Tensor:
            edges = [states.index_select(0, base + position) for position in (first, (stop - 1).clamp(min=0))]
            return torch.cat([*edges, self.dropout(mean(first, stop))], dim=-1)

        is_unnamed, kind = (pair.kind < IMPLIED)[:, None], self.kind(pair.kind)
        target = self.target(span(pair.target_first, pair.target_stop)).masked_fill(is_unnamed, 0) + kind
        opinion = self.opinion(span(pair.opinion_first, pair.opinion_stop))
        gap = mean(pair.target_stop.minimum(pair.opinion_stop), pair.target_first.maximum(pair.opinion_first))
        between = self.between(gap).masked_fill(is_unnamed, 0) + kind
        parts = nn.functional.gelu(torch.cat([target, opinion, between], dim=-1))
        mixed = nn.functional.gelu(self.mix(torch.cat([parts, target * opinion], dim=-1)))
        return self.output(self.dropout(mixed)).float()

    def loss(self, hidden_states: Tensor, links: Tensor) -> Tensor:
        """Add up the losses of the links, of their labels and of their categories."""
        truth = TruthColumns(*links[:, PAIR_WIDTH:].unbind(1))
        linked, labels, categories = split_link_logits(self(hidden_states, links[:, :PAIR_WIDTH]), self.num_labels)
        total = summed_loss(labels, truth.label)
        if categories.shape[1]:
            total = total + summed_loss(categories, truth.category)
        return total + nn.functional.binary_cross_entropy_with_logits(linked, truth.is_linked.float(), reduction="sum")
