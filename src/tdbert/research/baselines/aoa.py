"""AOA, attention over attention (Huang et al. 2018)."""

import torch

from tdbert.research.baselines.layers import HIDDEN_SIZE, BiLSTM, Head, Tokens, mean, select, softmax, weighted_sum


class AOA(Head):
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
