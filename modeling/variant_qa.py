"""The QA variants (Gao et al. 2019), which read a question about each target, in an encoder pass for each."""

import torch
from torch import Tensor, nn

from .modeling_tdbert import TargetDependentModel


class QuestionModel(TargetDependentModel):
    """The base of these variants. Their names start with "qa-", by which the config knows them."""

    asks_question = True

    def add_layers(self, hidden_size: int) -> None:
        self.pair_dense = nn.Linear(hidden_size, hidden_size)

    def pair_vector(self, hidden_states: Tensor) -> Tensor:
        """Dense and tanh on the first token of the (text, question) pair, shape `[rows, 1, hidden]`."""
        return torch.tanh(self.pair_dense(hidden_states[:, :1]))


class BertForTargetDependentQAMul(QuestionModel):
    """TD-BERT-QA-MUL: the normalised target vector times the pair's vector."""

    variant = "qa-mul"
    title = "TD-BERT-QA-MUL"

    def add_layers(self, hidden_size: int) -> None:
        super().add_layers(hidden_size)
        # The authors' BatchNorm fails on a batch of one, and depends on how a batch is split across processes.
        self.target_norm = nn.LayerNorm(hidden_size)

    def features(self, hidden_states: Tensor, pooled: Tensor) -> Tensor:
        return self.target_norm(pooled) * self.pair_vector(hidden_states)


class BertForTargetDependentQAConcat(QuestionModel):
    """TD-BERT-QA-CON: the target vector and the pair's vector, side by side."""

    variant = "qa-con"
    title = "TD-BERT-QA-CON"
    vectors_per_target = 2

    def features(self, hidden_states: Tensor, pooled: Tensor) -> Tensor:
        return torch.cat([pooled, self.pair_vector(hidden_states).expand_as(pooled)], dim=-1)
