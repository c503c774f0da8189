"""What adapting trains: a masked language model and, if there are ratings, a layer that predicts them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import EvalPrediction, PreTrainedModel

from tdbert.modeling.schema import NO_LABEL


def save_language_model(
    folder: Path, model: PreTrainedModel, weights: dict[str, Tensor], pooler: nn.Linear | None
) -> None:
    """Save the language model within an `AdaptationModel` that has these weights."""
    prefix = f"{AdaptationModel.base_model_prefix}."
    state = {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}
    if pooler is not None:  # A masked language model drops it, but the QA variants start from it.
        name = "pooler" if model.config.model_type == "albert" else "pooler.dense"
        state |= pooler.state_dict(prefix=f"{model.base_model_prefix}.{name}.")
    model.config.architectures = None
    model.save_pretrained(folder, state_dict=state)


class AdaptationModel(PreTrainedModel):
    """Adds the rating loss. `rating_scale` is the mean and standard deviation of the ratings, if there are any."""

    base_model_prefix = "language_model"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    accepts_loss_kwargs = True

    def __init__(self, language_model: PreTrainedModel, rating_scale: tuple[float, float] | None) -> None:
        super().__init__(language_model.config)
        self.language_model = language_model
        self.rating_scale = rating_scale or (0.0, 1.0)
        self.rater = nn.Linear(language_model.config.hidden_size, 1) if rating_scale else None
        if self.rater is not None:  # So that it starts by guessing the mean, and sends the encoder no noise.
            nn.init.zeros_(self.rater.weight)
            nn.init.zeros_(self.rater.bias)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        labels: Tensor,
        ratings: Tensor,
        num_items_in_batch: Tensor | int | None = None,
        **_: object,
    ) -> dict[str, Tensor]:
        """Return the `loss`, and for `held_out_metrics` each row's loss, masked tokens, rating error and ratings.

        Args:
            input_ids: Shape `[rows, tokens]`, as is `attention_mask`.
            labels: The masked tokens' ids, and -100 elsewhere.
            ratings: Shape `[rows]`, with NaN for a text that has none.
            num_items_in_batch: The masked tokens in all accumulated batches and processes, which `Trainer` counts.
        """
        masked = labels != NO_LABEL
        states, logits = self._encode(input_ids, attention_mask, masked)
        losses = nn.functional.cross_entropy(logits.float(), labels[masked], reduction="none")
        per_row, counts = losses.new_zeros(masked.shape).masked_scatter(masked, losses).sum(1), masked.sum(1)

        rated, errors = ~ratings.isnan(), torch.zeros_like(per_row)
        mean, deviation = self.rating_scale
        if self.rater is not None:
            # From the mean of all tokens and not from [CLS]: targets are pooled from their own tokens later.
            pooled = (states * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True)
            errors = (self.rater(pooled)[:, 0].float() - (ratings.nan_to_num() - mean) / deviation) * rated
        # A rating weighs as much as its row's masked tokens, the only count that `Trainer` sums across batches.
        total = (per_row + counts * errors**2).sum()
        sums = torch.stack([per_row, counts, errors.abs() * deviation, rated], dim=1).detach()
        return {"loss": total / (counts.sum() if num_items_in_batch is None else num_items_in_batch), "sums": sums}

    def _encode(self, input_ids: Tensor, attention_mask: Tensor, masked: Tensor) -> tuple[Tensor, Tensor]:
        """Return every token's vector, and the masked tokens' logits alone: the head is as large as a small encoder."""
        encoder, states = self.language_model.base_model, []

        def keep_masked(module: nn.Module, inputs: object, output: Any) -> None:
            if module is encoder:  # Copies on several GPUs share their hooks.
                states.append(output.last_hidden_state)
                output.last_hidden_state = output.last_hidden_state[masked][None]

        with encoder.register_forward_hook(keep_masked):
            logits = self.language_model(input_ids=input_ids, attention_mask=attention_mask).logits
        return states[0], logits[0]


def held_out_metrics(prediction: EvalPrediction) -> dict[str, float]:
    """The mean loss of a masked token and, if there are ratings, the mean distance from the true one."""
    loss, tokens, error, rated = np.asarray(prediction.predictions).sum(0, dtype=float).tolist()
    return {"masked_loss": loss / tokens, **({"rating_error": error / rated} if rated else {})}
