"""AEN, the attentional encoder network (Song et al. 2019)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import Head, Run, Tokens, mean, select, softmax


class AEN(Head):
    """Attention in place of recurrence: within the text, from the target to it, and between the two results."""

    label_smoothing = 0.2
    reads_target_alone = True

    def __init__(self, size: int, hidden_size: int = 300, heads: int = 6) -> None:
        super().__init__()
        self.within_text = _Attention(size, hidden_size, heads)
        self.target_to_text = _Attention(size, hidden_size, heads)
        self.text_transform = _pointwise(hidden_size)
        self.target_transform = _pointwise(hidden_size)
        self.target_specific = _Attention(hidden_size, hidden_size, heads)
        self.num_features = 3 * hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        assert tokens.alone is not None
        words = select(tokens.vectors, tokens.text)
        text = Run(self.text_transform(self.within_text(words, words.values)), words.mask)
        target = Run(self.target_transform(self.target_to_text(words, tokens.alone.values)), tokens.alone.mask)
        specific = self.target_specific(text, target.values)
        return torch.cat([mean(*text), mean(*target), mean(specific, target.mask)], 1)


def _pointwise(size: int) -> nn.Module:
    return nn.Sequential(nn.Linear(size, size), nn.ELU(), nn.Linear(size, size))


class _Attention(nn.Module):
    """Multi-head attention that scores a pair as `tanh(w · [key; query])`, and sums the keys."""

    def __init__(self, size: int, hidden_size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.key = nn.Linear(size, hidden_size)
        self.query = nn.Linear(size, hidden_size)
        self.key_score = nn.Linear(hidden_size // heads, 1, bias=False)
        self.query_score = nn.Linear(hidden_size // heads, 1, bias=False)
        self.output = nn.Linear(hidden_size, hidden_size)

    def forward(self, keys: Run, queries: torch.Tensor) -> torch.Tensor:
        key, query = (
            vectors.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # [rows, heads, steps, size]
            for vectors in (self.key(keys.values), self.query(queries))
        )
        scores = torch.tanh(self.query_score(query) + self.key_score(key).transpose(2, 3))
        return self.output((softmax(scores, keys.mask[:, None, None]) @ key).transpose(1, 2).flatten(2))
