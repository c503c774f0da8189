"""MemNet (Tang et al. 2016)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import Head, Tokens, mean, offsets, softmax, weighted_sum


class MemNet(Head):
    """Hops of attention over the context words, which count for less the further they are from the target."""

    def __init__(self, size: int, hops: int = 3) -> None:
        super().__init__()
        self.hops = hops
        self.memory_score = nn.Linear(size, 1)
        self.state_score = nn.Linear(size, 1, bias=False)
        self.carry = nn.Linear(size, size)
        self.num_features = size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        nearness = 1 - offsets(tokens.target).abs() / tokens.text.sum(1, keepdim=True)
        memory = tokens.vectors * nearness[..., None]
        context = tokens.text & ~tokens.target
        scores = self.memory_score(memory).squeeze(-1)
        state = mean(tokens.vectors, tokens.target)
        for _ in range(self.hops):
            weights = softmax(torch.tanh(scores + self.state_score(state)), context)
            state = weighted_sum(memory, weights) + self.carry(state)
        return state
