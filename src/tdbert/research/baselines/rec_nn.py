"""Rec-NN, a recursive network over a tree whose root is the target (Dong et al. 2014)."""

import torch
from torch import nn

from tdbert.research.baselines.layers import HIDDEN_SIZE, Head, Tokens, last, mean, offsets, select


class RecNN(Head):
    """One function, `tanh(H head + D dependent + b)`, composes the tree from its leaves up to the target.

    There is no dependency parser, so each word depends on its neighbour on the target's side. The target takes in its
    left subtree, and then its right one.
    """

    def __init__(self, size: int, hidden_size: int = HIDDEN_SIZE) -> None:
        super().__init__()
        self.leaf = nn.Linear(size, hidden_size)
        # Along a chain, recursion is recurrence: the input is the head, and the state is its dependent.
        self.compose = nn.RNN(hidden_size, hidden_size, batch_first=True)
        self.num_features = hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        leaves, offset = self.leaf(tokens.vectors), offsets(tokens.target)
        root = mean(leaves, tokens.target)
        for side, backwards in ((offset < 0, False), (offset > 0, True)):
            words, mask = select(leaves, tokens.text & side, backwards=backwards)
            subtree = last(self.compose(words)[0], mask)
            root = torch.where(mask[:, :1], self.compose(root[:, None], subtree[None])[1][0], root)
        return root
