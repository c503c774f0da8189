"""The heads that the paper compares, each written from its authors' description."""

from collections.abc import Sequence

import torch
from torch import nn

from .layers import (
    HIDDEN_SIZE,
    AdditiveAttention,
    BiLSTM,
    Head,
    Padded,
    Tokens,
    last,
    mean,
    offsets,
    select,
    softmax,
    weighted_sum,
)


class FirstToken(Head):
    """Dense and tanh on `[CLS]`. It knows of the target only what the encoder's input says."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(size, size)
        self.num_features = size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        return torch.tanh(self.dense(tokens.vectors[:, 0]))


class RecNN(Head):  # Dong et al. 2014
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


class TDLSTM(Head):  # Tang et al. 2016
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


class ATAELSTM(Head):  # Wang et al. 2016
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


class MemNet(Head):  # Tang et al. 2016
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


class RAM(Head):  # Chen et al. 2017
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


class IAN(Head):  # Ma et al. 2017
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
        text = Padded(self.text_lstm(text.values)[0], text.mask)
        target = Padded(self.target_lstm(target.values)[0], target.mask)
        return torch.cat([self.text_attention(text, mean(*target)), self.target_attention(target, mean(*text))], 1)


class _BilinearAttention(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.query = nn.Linear(size, size, bias=False)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, keys: Padded, query: torch.Tensor) -> torch.Tensor:
        scores = torch.tanh((keys.values @ self.query(query)[..., None]).squeeze(-1) + self.bias)
        return weighted_sum(keys.values, softmax(scores, keys.mask))


class GCAE(Head):  # Xue and Li 2018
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


def _convolve(filters: nn.Module, sequences: Padded) -> torch.Tensor:
    """Return `[rows, filters, steps]`, with a window centred on each word, so that a one-word text has one too."""
    width = filters.get_parameter("weight").shape[-1]
    return filters(nn.functional.pad(sequences.values.transpose(1, 2), ((width - 1) // 2, width // 2)))


def _maximum(features: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return features.masked_fill(~mask[:, None], -torch.inf).amax(-1)


class AOA(Head):  # Huang et al. 2018
    """Each target word attends to the text, and counts as much as the text's words attend to it."""

    def __init__(self, size: int, hidden_size: int = HIDDEN_SIZE) -> None:
        super().__init__()
        self.text_lstm = BiLSTM(size, hidden_size)
        self.target_lstm = BiLSTM(size, hidden_size)
        self.num_features = 2 * hidden_size

    def forward(self, tokens: Tokens) -> torch.Tensor:
        text, target = select(tokens.vectors, tokens.text), select(tokens.vectors, tokens.target)
        states = self.text_lstm(text)
        interaction = states @ self.target_lstm(target).transpose(1, 2)  # [rows, text, target]
        to_text = softmax(interaction, text.mask[:, :, None], dim=1)
        to_target = mean(softmax(interaction, target.mask[:, None], dim=2), text.mask)
        return weighted_sum(states, (to_text @ to_target[..., None]).squeeze(-1))


class AEN(Head):  # Song et al. 2019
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
        text = Padded(self.text_transform(self.within_text(words, words.values)), words.mask)
        target = Padded(self.target_transform(self.target_to_text(words, tokens.alone.values)), tokens.alone.mask)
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

    def forward(self, keys: Padded, queries: torch.Tensor) -> torch.Tensor:
        key, query = (
            vectors.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # [rows, heads, steps, size]
            for vectors in (self.key(keys.values), self.query(queries))
        )
        scores = torch.tanh(self.query_score(query) + self.key_score(key).transpose(2, 3))
        return self.output((softmax(scores, keys.mask[:, None, None]) @ key).transpose(1, 2).flatten(2))
