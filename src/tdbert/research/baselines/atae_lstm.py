"""ATAE-LSTM (Wang et al. 2016)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import HIDDEN_SIZE, AdditiveAttention, Head, Tokens, last, mean, select


class ATAELSTM(Head):
    """An LSTM reads each word with the target's vector attached, and the target then attends to its states."""

    def __init__(self, size: int, hidden_size: int = HIDDEN_SIZE) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2 * size, hidden_size, batch_first=True)
        self.attention = AdditiveAttention(hidden_size, size, hidden_size)
        self.combine = nn.Linear(2 * hidden_size, hidden_size, bias=False)
        self.num_features = hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        words, mask = select(tokens.vectors, tokens.text)
        target = mean(tokens.vectors, tokens.target)
        states = self.lstm(torch.cat([words, target[:, None].expand_as(words)], -1))[0]
        return torch.tanh(self.combine(torch.cat([self.attention(states, mask, target), last(states, mask)], 1)))
