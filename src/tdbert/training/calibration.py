"""Fitting the temperature that makes a model's scores probabilities."""

from collections.abc import Sequence

import torch

from tdbert.commands.evaluate import predict_targets
from tdbert.dataset_scripts.records import Record
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline

# With fewer, one mistake more or less moves the temperature further than leaving it at 1 would.
MIN_TARGETS = 50
# Bounded, because on targets that are all right the best temperature is 0, and on all wrong ones infinite.
_TEMPERATURES = torch.logspace(-1, 3, steps=401, base=2)


def calibrate(classify: TargetSentimentPipeline, records: Sequence[Record]) -> float | None:
    """Fit a temperature for a model that has none, on records that it was not trained on, if they are enough."""
    if sum(len(record["targets"]) for record in records) < MIN_TARGETS:
        return None
    targets, predictions = predict_targets(classify, records, top_k=None)
    scores = torch.tensor([[prediction["scores"][label] for label in classify.labels] for prediction in predictions])
    references = torch.tensor([classify.labels.index(target["label"]) for target in targets])
    return best_temperature(scores.clamp(min=torch.finfo().tiny).log(), references)


def best_temperature(logits: torch.Tensor, references: torch.Tensor) -> float:
    """The temperature, from 0.5 to 8 and to within 1%, under which the true labels are most likely."""
    losses = torch.stack([torch.nn.functional.cross_entropy(logits / each, references) for each in _TEMPERATURES])
    return round(float(_TEMPERATURES[losses.argmin()]), 3)
