"""What the heads are made of. Padding never changes a result."""

from typing import NamedTuple

import torch
from torch import nn

HIDDEN_SIZE = 150


class Padded(NamedTuple):
    """Sequences that start at position 0: `values` is `[rows, steps, ...]`, and `mask` is False on the padding."""

    values: torch.Tensor
    mask: torch.Tensor


class Tokens(NamedTuple):
    """A head's input, with a row per target.

    Attributes:
        vectors: Shape `[rows, tokens, size]`.
        text: True on the text's tokens, and not on special tokens or padding. Shape `[rows, tokens]`.
        target: True on the target's tokens, shape `[rows, tokens]`.
        alone: For a head that asks for it, the target encoded without its text.
    """

    vectors: torch.Tensor
    text: torch.Tensor
    target: torch.Tensor
    alone: Padded | None = None


class Head(nn.Module):
    """Turns `Tokens` into `num_features` numbers for each target, which one linear layer then classifies."""

    num_features: int
    label_smoothing = 0.0
    reads_target_alone = False


def select(values: torch.Tensor, mask: torch.Tensor, *, backwards: bool = False) -> Padded:
    """Move each row's marked tokens to its front, and fill the rest with zeros."""
    if backwards:
        values, mask = values.flip(1), mask.flip(1)
    order = mask.byte().argsort(dim=1, descending=True, stable=True)[:, : max(1, int(mask.sum(1).max()))]
    rows = torch.arange(len(mask), device=mask.device)[:, None]
    kept = mask[rows, order]
    picked = values[rows, order]
    return Padded(picked * kept.view(*kept.shape, *[1] * (values.dim() - 2)), kept)


def mean(values: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Average the marked vectors of each row."""
    return weighted_sum(values, mask / mask.sum(1, keepdim=True).clamp(min=1))


def last(values: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return the last vector of each row of padded sequences, or zeros for an empty row."""
    return values[torch.arange(len(mask)), mask.sum(1) - 1] * mask[:, :1]


def weighted_sum(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """From `[rows, tokens, size]` and `[rows, tokens]`, give `[rows, size]`."""
    return (weights[:, None] @ values).squeeze(1)


def softmax(scores: torch.Tensor, mask: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """Softmax over the marked scores. Where none is marked, as when a text is only its target, all weights are 0."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim) * mask


def offsets(target: torch.Tensor) -> torch.Tensor:
    """How far each token is from the target: negative before it, 0 within it, and positive after it."""
    before = target.cumsum(1) == 0
    after = target.flip(1).cumsum(1).flip(1) == 0
    return after.cumsum(1) - before.flip(1).cumsum(1).flip(1)


class BiLSTM(nn.Module):
    """Reads padded sequences both ways. Two plain LSTMs, because on a CPU packed sequences miss the fast kernel."""

    def __init__(self, size: int, hidden_size: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(size, hidden_size, batch_first=True)
        self.backwards = nn.LSTM(size, hidden_size, batch_first=True)

    def forward(self, words: Padded) -> torch.Tensor:
        from_the_end = self.backwards(select(*words, backwards=True).values)[0]
        return torch.cat([self.forwards(words.values)[0], select(from_the_end, words.mask, backwards=True).values], -1)


class AdditiveAttention(nn.Module):
    """Sums vectors with the weights `softmax(w · tanh(K key + Q query))`.

    The ATAE-LSTM and RAM papers add a separate term for the query to each key's score. That term is the same for all
    keys, so the softmax cancels it. Here the key and the query share one tanh, so the query has an effect.
    """

    def __init__(self, key_size: int, query_size: int, hidden_size: int) -> None:
        super().__init__()
        self.key = nn.Linear(key_size, hidden_size, bias=False)
        self.query = nn.Linear(query_size, hidden_size)
        self.score = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, keys: torch.Tensor, mask: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        scores = self.score(torch.tanh(self.key(keys) + self.query(query)[:, None])).squeeze(-1)
        return weighted_sum(keys, softmax(scores, mask))
