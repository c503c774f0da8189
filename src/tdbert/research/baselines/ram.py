"""RAM, recurrent attention on memory (Chen et al. 2017)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import HIDDEN_SIZE, AdditiveAttention, BiLSTM, Head, Tokens, mean, offsets, select


class RAM(Head):
    """A GRU combines several rounds of attention over a BiLSTM's states, weighted by their nearness to the target."""

    def __init__(self, size: int, hidden_size: int = HIDDEN_SIZE, hops: int = 3) -> None:
        super().__init__()
        self.hops = hops
        self.lstm = BiLSTM(size, hidden_size)
        self.attention = AdditiveAttention(2 * hidden_size + 1, hidden_size + size, hidden_size)
        self.gru = nn.GRUCell(2 * hidden_size + 1, hidden_size)
        self.num_features = hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        text = select(tokens.vectors, tokens.text)
        offset = (select(offsets(tokens.target), tokens.text).values / text.mask.sum(1, keepdim=True))[..., None]
        memory = torch.cat([self.lstm(text) * (1 - offset.abs()), offset], -1)
        target = mean(tokens.vectors, tokens.target)
        episode = target.new_zeros(len(target), self.num_features)
        for _ in range(self.hops):
            episode = self.gru(self.attention(memory, text.mask, torch.cat([episode, target], 1)), episode)
        return episode
