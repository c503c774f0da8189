"""GCAE, a gated convolutional network with aspect embedding (Xue and Li 2018)."""

from collections.abc import Sequence

import torch
from torch import nn

from tdbert.research.baselines.layers import Head, Run, Tokens, select


class GCAE(Head):
    """Tanh convolutions find sentiment, and ReLU convolutions that also see the target let it through or not."""

    def __init__(self, size: int, filters: int = 100, widths: Sequence[int] = (3, 4, 5)) -> None:
        super().__init__()
        self.sentiments = nn.ModuleList(nn.Conv1d(size, filters, width) for width in widths)
        self.gates = nn.ModuleList(nn.Conv1d(size, filters, width) for width in widths)
        self.target_filters = nn.Conv1d(size, filters, widths[0])
        self.target_gate = nn.Linear(filters, filters)
        self.num_features = filters * len(widths)

    def forward(self, tokens: Tokens) -> torch.Tensor:
        text, target = select(tokens.vectors, tokens.text), select(tokens.vectors, tokens.target)
        aspect = self.target_gate(_maximum(_convolve(self.target_filters, target).relu(), target.mask))[..., None]
        gated = [
            _convolve(sentiment, text).tanh() * (_convolve(gate, text) + aspect).relu()
            for sentiment, gate in zip(self.sentiments, self.gates, strict=True)
        ]
        return _maximum(torch.cat(gated, 1), text.mask)


def _convolve(filters: nn.Module, run: Run) -> torch.Tensor:
    """Give `[rows, filters, steps]`, with a window centred on each word, so that a one-word text has one too."""
    width = filters.get_parameter("weight").shape[-1]
    return filters(nn.functional.pad(run.values.transpose(1, 2), ((width - 1) // 2, width // 2)))


def _maximum(features: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return features.masked_fill(~mask[:, None], -torch.inf).amax(-1)
