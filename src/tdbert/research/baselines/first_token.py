"""BERT's own classifier of a text or a pair: the head of BERT-FC, BERT-pair-QA-M and BERT-PT."""

import torch
from torch import nn

from tdbert.research.baselines.layers import Head, Tokens


class FirstToken(Head):
    """Dense and tanh on `[CLS]`. It knows of the target only what the encoder's input says."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(size, size)
        self.num_features = size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        return torch.tanh(self.dense(tokens.vectors[:, 0]))
