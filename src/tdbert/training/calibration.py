"""Fitting the temperature that makes a model's scores probabilities."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch

from tdbert.files.outputs import write_json
from tdbert.files.terminal import summary
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.modeling.schema import Record
from tdbert.scoring.evaluation import predict_targets

# With fewer, one mistake more or less moves the temperature further than leaving it at 1 would.
MIN_TARGETS = 50
# Bounded, because on targets that are all right the best temperature is 0, and on all wrong ones infinite.
_TEMPERATURES = torch.logspace(-1, 3, steps=401, base=2)


def calibrate_checkpoint(classify: TargetSentimentPipeline, folder: Path, records: Sequence[Record]) -> None:
    """Store a temperature in a checkpoint, and in the pipeline that has loaded it."""
    if temperature := calibrate(classify, records):
        config = folder / "config.json"
        write_json(config, json.loads(config.read_bytes()) | {"temperature": temperature})
        classify.model.config.temperature = temperature
        summary.info(f"Calibrated the scores on the validation split, with a temperature of {temperature}")
    else:
        summary.info(
            f"Scores are not calibrated: that takes {MIN_TARGETS} validation targets or more, from "
            "--validation_fraction or --validation_file."
        )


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
