"""The layers and losses on top of the encoder. The label head and the taggers are plain linear layers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration_tdbert import KINDS, TargetDependentConfig
from .pairs import IMPLIED, PAIR_WIDTH, RELATIONS, PairColumns, TruthColumns

TAGS = OUTSIDE, BEGIN, INSIDE = range(3)
# A statement has fewer tokens than this on each side of its opinion's words.
STATEMENT_REACH = 32
_WIDTH, _EDGE_WIDTH = 256, 64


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


class LinkLogits(NamedTuple):
    """The opinion head's output in its parts, each `[pairs, choices]`. A part that the model lacks has no columns.

    The last two are the log-probabilities of each number of tokens that the statement may have on that side.
    """

    linked: Tensor
    labels: Tensor
    categories: Tensor
    kinds: Tensor
    implied: Tensor
    before: Tensor
    after: Tensor

    @classmethod
    def split(cls, logits: Tensor, config: TargetDependentConfig) -> "LinkLogits":
        widths = [1, len(config.label_names), len(config.categories or ()), len(KINDS) if config.kinds else 0]
        widths += [2, STATEMENT_REACH, STATEMENT_REACH] if config.statements else [0, 0, 0]
        return cls(*logits.split(widths, dim=1))


class StatementHead(nn.Module):
    """Tells whether a pair's opinion is implied, and where its statement ends.

    It steps outwards from the opinion's words, and predicts at each token whether the statement stops there, as in a
    discrete hazard model. So the nearest likely edge wins, whatever the tokens beyond it are.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.implied = nn.Linear(_WIDTH, 2)
        # Each has a half for the statement's first token, and one for its last.
        self.token = nn.Linear(hidden_size, 2 * _EDGE_WIDTH)
        self.pair = nn.Linear(_WIDTH, 2 * _EDGE_WIDTH)
        self.distance = nn.Embedding(2 * STATEMENT_REACH, _EDGE_WIDTH)
        self.place = nn.Embedding(3, _EDGE_WIDTH)  # Short of the target's far edge, at that edge, or beyond it.
        self.stops = nn.Linear(_EDGE_WIDTH, 1)

    def forward(self, hidden_states: Tensor, pair: PairColumns[Tensor], vectors: Tensor) -> Tensor:
        """From `[rows, tokens, hidden]` and the pairs' `[pairs, width]`, give the last three of `LinkLogits`."""
        tokens, steps = hidden_states.shape[1], torch.arange(STATEMENT_REACH, device=vectors.device)
        side = torch.arange(2, device=vectors.device)[:, None]
        outwards = 2 * side - 1
        # From here on, tensors are [pairs, sides, steps].
        position = torch.stack([pair.opinion_first, pair.opinion_stop - 1], dim=1)[..., None] + outwards * steps
        target_edge = torch.stack([pair.target_first, pair.target_stop - 1], dim=1)[..., None]
        place = (outwards * (position - target_edge)).clamp(-1, 1) + 1
        place = place.masked_fill((pair.relation < IMPLIED)[:, None, None], 2)
        index = 2 * (pair.row[:, None, None] * tokens + position.clamp(min=0).clamp(max=tokens - 1)) + side
        features = nn.functional.embedding(index, self.token(hidden_states).reshape(-1, _EDGE_WIDTH))
        features = features + self.pair(vectors).view(-1, 2, 1, _EDGE_WIDTH)
        features = features + self.distance.weight.view(2, STATEMENT_REACH, _EDGE_WIDTH) + self.place(place)
        stops = self.stops(features.relu())[..., 0].float()
        # log P(length = k) = log sigmoid(stops[k]) + the sum of log sigmoid(-stops[j]) over j < k.
        lengths = stops - nn.functional.softplus(stops).cumsum(-1)
        return torch.cat([self.implied(vectors).float(), lengths.flatten(1)], dim=1)


class OpinionHead(nn.Module):
    """Tags opinion words, and gives each pair of a target and an opinion its `LinkLogits`."""

    def __init__(self, config: TargetDependentConfig) -> None:
        super().__init__()
        hidden_size, self.config = config.encoder_config.hidden_size, config
        self.tagger = nn.Linear(hidden_size, len(TAGS))
        self.target = nn.Linear(3 * hidden_size, _WIDTH)
        self.opinion = nn.Linear(3 * hidden_size, _WIDTH)
        self.between = nn.Linear(hidden_size, _WIDTH)
        # Embeds `PairColumns.relation`, not `KINDS`: checkpoints store this name. An unnamed target gets only this.
        self.kind = nn.Embedding(RELATIONS, _WIDTH)
        self.mix = nn.Linear(4 * _WIDTH, _WIDTH)
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.output = nn.Linear(_WIDTH, 1 + len(config.label_names) + len(config.categories or ()))
        self.kind_classifier = nn.Linear(_WIDTH, len(KINDS)) if config.kinds else None
        self.statements = StatementHead(hidden_size) if config.statements else None

    def forward(self, hidden_states: Tensor, pairs: Tensor) -> Tensor:
        """From `[rows, tokens, hidden]` and `[pairs, 6]`, give the parts of `LinkLogits`, side by side."""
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

        is_unnamed, relation = (pair.relation < IMPLIED)[:, None], self.kind(pair.relation)
        target = self.target(span(pair.target_first, pair.target_stop)).masked_fill(is_unnamed, 0) + relation
        opinion = self.opinion(span(pair.opinion_first, pair.opinion_stop))
        gap = mean(pair.target_stop.minimum(pair.opinion_stop), pair.target_first.maximum(pair.opinion_first))
        between = self.between(gap).masked_fill(is_unnamed, 0) + relation
        parts = nn.functional.gelu(torch.cat([target, opinion, between], dim=-1))
        mixed = self.dropout(nn.functional.gelu(self.mix(torch.cat([parts, target * opinion], dim=-1))))
        logits = [self.output(mixed).float()]
        if self.kind_classifier is not None:
            logits.append(self.kind_classifier(mixed).float())
        if self.statements is not None:
            logits.append(self.statements(states.view_as(hidden_states), pair, mixed))
        return torch.cat(logits, dim=1)

    def loss(self, hidden_states: Tensor, links: Tensor) -> Tensor:
        """Add up the link loss and the losses of the opinion's fields. A field that is -100 is masked out."""
        truth = TruthColumns(*links[:, PAIR_WIDTH:].unbind(1))
        logits = LinkLogits.split(self(hidden_states, links[:, :PAIR_WIDTH]), self.config)
        is_linked = truth.is_linked[:, None].float()
        total = nn.functional.binary_cross_entropy_with_logits(logits.linked, is_linked, reduction="sum")
        total = total + summed_loss(logits.labels, truth.label)
        if self.config.categories:
            total = total + summed_loss(logits.categories, truth.category)
        if self.config.kinds:
            total = total + summed_loss(logits.kinds, truth.kind)
        if self.config.statements:
            total = total + summed_loss(logits.implied, truth.is_implied)
            total = total + nn.functional.nll_loss(logits.before, truth.tokens_before, reduction="sum")
            total = total + nn.functional.nll_loss(logits.after, truth.tokens_after, reduction="sum")
        return total
