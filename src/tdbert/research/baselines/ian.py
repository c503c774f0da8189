"""IAN, the interactive attention network (Ma et al. 2017)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import HIDDEN_SIZE, Head, Run, Tokens, mean, select, softmax, weighted_sum


class IAN(Head):
    """The text and the target have an LSTM each, and the mean state of each attends to the other's states."""

    def __init__(self, size: int, hidden_size: int = HIDDEN_SIZE) -> None:
        super().__init__()
        self.text_lstm = nn.LSTM(size, hidden_size, batch_first=True)
        self.target_lstm = nn.LSTM(size, hidden_size, batch_first=True)
        self.text_attention = _BilinearAttention(hidden_size)
        self.target_attention = _BilinearAttention(hidden_size)
        self.num_features = 2 * hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        text, target = select(tokens.vectors, tokens.text), select(tokens.vectors, tokens.target)
        text = Run(self.text_lstm(text.values)[0], text.mask)
        target = Run(self.target_lstm(target.values)[0], target.mask)
        return torch.cat([self.text_attention(text, mean(*target)), self.target_attention(target, mean(*text))], 1)


class _BilinearAttention(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.query = nn.Linear(size, size, bias=False)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, keys: Run, query: torch.Tensor) -> torch.Tensor:
        scores = torch.tanh((keys.values @ self.query(query)[..., None]).squeeze(-1) + self.bias)
        return weighted_sum(keys.values, softmax(scores, keys.mask))
