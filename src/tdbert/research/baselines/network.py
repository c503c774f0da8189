"""A head on token vectors, as a model that `Trainer` can train."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from tdbert.modeling.schema import NO_LABEL
from tdbert.research.baselines.layers import Head, Run, Tokens, select


class Network(nn.Module):
    """Token vectors, a head, dropout and one linear layer.

    Args:
        body: An encoder, or a table of word vectors.
        head: What makes each target's features.
        num_labels: The classes.
        dropout: On the features, and on word vectors, which have had none in an encoder.
        special_ids: The tokens that frame a text.
    """

    def __init__(
        self, body: nn.Module, head: Head, num_labels: int, dropout: float, special_ids: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.body, self.head, self.special_ids = body, head, list(special_ids)
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(head.num_features, num_labels)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        target_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        """From a batch of windows, give `logits` of shape `[rows, slots, classes]` and, with labels, `loss`."""
        row, slot = target_mask.any(-1).nonzero(as_tuple=True)
        vectors = self._encode(input_ids, attention_mask, token_type_ids)[row]
        ids, real, target = input_ids[row], attention_mask[row].bool(), target_mask[row, slot]
        frame = real & torch.isin(ids, ids.new_tensor(self.special_ids))
        alone = self._encode_alone(ids, frame, target) if self.head.reads_target_alone else None
        # The heads are small, and not every device has their recurrent layers in bf16.
        with torch.autocast(ids.device.type, enabled=False):
            found = self.classifier(self.dropout(self.head(Tokens(vectors, real & ~frame, target, alone))))
        logits = found.new_zeros(*target_mask.shape[:2], found.shape[1]).index_put((row, slot), found)
        if labels is None:
            return {"logits": logits}
        loss = nn.functional.cross_entropy(
            found, labels[row, slot], ignore_index=NO_LABEL, label_smoothing=self.head.label_smoothing
        )
        return {"loss": loss, "logits": logits}

    def _encode(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor | None = None) -> torch.Tensor:
        if isinstance(self.body, nn.Embedding):
            return self.dropout(self.body(ids))
        segments: dict[str, Any] = {} if types is None else {"token_type_ids": types}
        return self.body(input_ids=ids, attention_mask=mask, **segments).last_hidden_state.float()

    def _encode_alone(self, ids: torch.Tensor, frame: torch.Tensor, target: torch.Tensor) -> Run:
        framed = select(ids, frame | target)
        return select(self._encode(framed.values, framed.mask.long()), select(target, frame | target).values)
