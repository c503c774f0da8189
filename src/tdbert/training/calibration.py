"""Fitting on held-out texts: the temperatures that make scores probabilities, and what counts as found."""

import json
import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from tdbert.files.outputs import write_json
from tdbert.files.terminal import summary
from tdbert.modeling.inference_opinions import with_opinions
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.modeling.schema import Record, all_targets, named, span_of
from tdbert.options import option
from tdbert.scoring.evaluation import predict_targets, scorable
from tdbert.scoring.metrics import extraction_metrics
from tdbert.scoring.opinion_metrics import opinion_metrics

# With fewer, one mistake more or less moves the temperature further than leaving it at 1 would.
MIN_TARGETS = 50
# Bounded, because on targets that are all right the best temperature is 0, and on all wrong ones infinite.
_TEMPERATURES = torch.logspace(-1, 3, steps=401, base=2)
_LINK_THRESHOLDS = (0.5, 0.4, 0.3, 0.6)
# Each threshold takes a pass over them.
_MAX_TEXTS = 600


def calibrate_checkpoint(classify: TargetSentimentPipeline, folder: Path, records: Sequence[Record]) -> None:
    """Store a temperature in a checkpoint, and in the pipeline that has loaded it."""
    if temperature := calibrate(classify, records):
        config, fitted = folder / "config.json", {"temperature": temperature}
        if classify.finds_opinions:
            fitted |= calibrate_opinions(classify, random.Random(0).sample(records, min(len(records), _MAX_TEXTS)))
        write_json(config, json.loads(config.read_bytes()) | fitted)
        classify.model.config.update(fitted)
        summary.info(f"Calibrated the scores on the validation split, with a temperature of {temperature}")
    else:
        summary.info(
            f"Scores are not calibrated: that takes {MIN_TARGETS} validation targets or more, from "
            f"{option('validation_fraction')} or {option('validation_file')}."
        )


def calibrate(classify: TargetSentimentPipeline, records: Sequence[Record]) -> float | None:
    """Fit a temperature for a model that has none, on records that it was not trained on, if they are enough."""
    if sum(len(named(record["targets"])) for record in records) < MIN_TARGETS:
        return None
    targets, predictions = predict_targets(classify, records, top_k=None)
    return _fit(classify.labels, [(item["scores"], t["label"]) for item, t in zip(predictions, targets, strict=True)])


def calibrate_opinions(classify: TargetSentimentPipeline, records: Sequence[Record]) -> dict[str, Any]:
    """Fit a temperature to the labels of the true links that are found, if enough are, and then two choices to F1."""
    config: Any = classify.model.config
    texts, cases = [record["text"] for record in records], []

    def links(targets: Any) -> dict[Any, Any]:
        return {(span_of(t), own.get("implied") or span_of(own)): own for t in targets for own in t.get("opinions", ())}

    @cache
    def found_at(threshold: float) -> Any:
        config.link_threshold = threshold
        return list(map(scorable, records, classify(texts)))

    def f1(threshold: float) -> float:
        metrics = opinion_metrics(records, found_at(threshold), bool(config.categories))
        return metrics["triplet_f1"] or metrics["category_f1"] or 0

    for record, found in zip(records, classify(texts, top_k=None), strict=True):
        true = links(all_targets(record))
        cases += [(own["scores"], true[key]["label"]) for key, own in links(found).items() if key in true]
    if len(cases) < MIN_TARGETS:
        return {}
    config.opinion_temperature = _fit(classify.labels, cases)
    best = max(_LINK_THRESHOLDS, key=f1)
    choices = found_at(best), list(map(with_opinions, found_at(best)))
    every, linked = (extraction_metrics(records, own, classify.labels)["end_to_end_f1"] for own in choices)
    return {"opinion_temperature": config.opinion_temperature, "link_threshold": best, "needs_opinion": linked > every}


def _fit(labels: list[str], cases: list[tuple[dict[str, float], str]]) -> float:
    scores = torch.tensor([[own[label] for label in labels] for own, _ in cases])
    references = torch.tensor([labels.index(label) for _, label in cases])
    return best_temperature(scores.clamp(min=torch.finfo().tiny).log(), references)


def best_temperature(logits: torch.Tensor, references: torch.Tensor) -> float:
    """The temperature, from 0.5 to 8 and to within 1%, under which the true labels are most likely."""
    losses = torch.stack([torch.nn.functional.cross_entropy(logits / each, references) for each in _TEMPERATURES])
    return round(float(_TEMPERATURES[losses.argmin()]), 3)
