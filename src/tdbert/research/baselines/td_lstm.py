"""TD-LSTM (Tang et al. 2016)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import HIDDEN_SIZE, Head, Tokens, last, offsets, select


class TDLSTM(Head):
    """One LSTM reads from the start to the target's end, and one from the end to the target's start."""

    def __init__(self, size: int, hidden_size: int = HIDDEN_SIZE) -> None:
        super().__init__()
        self.left = nn.LSTM(size, hidden_size, batch_first=True)
        self.right = nn.LSTM(size, hidden_size, batch_first=True)
        self.num_features = 2 * hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        offset = offsets(tokens.target)
        left = select(tokens.vectors, tokens.text & (offset <= 0))
        right = select(tokens.vectors, tokens.text & (offset >= 0), backwards=True)
        return torch.cat([last(self.left(left.values)[0], left.mask), last(self.right(right.values)[0], right.mask)], 1)
