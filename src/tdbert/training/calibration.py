"""Calibration on held-out texts: temperature scaling of the scores, and the threshold for opinions."""

import json
import random
from collections.abc import Sequence
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy

from tdbert.files.outputs import write_json
from tdbert.files.terminal import summary
from tdbert.modeling.decoding_opinions import with_opinions
from tdbert.modeling.schema import Prediction, Record, all_targets, named
from tdbert.options import option
from tdbert.runtime.redecoding import encode_once
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline
from tdbert.scoring.evaluation import as_input, classify_targets, scorable
from tdbert.scoring.metrics import extraction_metrics, scored_targets
from tdbert.scoring.opinion_metrics import links_of, opinion_metrics
from tdbert.scoring.overlap_metrics import marks_every_opinion, match_opinions, overlap_metrics, stated_opinions

# With fewer, one mistake more or less moves the temperature further than leaving it at 1 would.
MIN_TARGETS = 50
# Bounded, because on targets that are all right the best temperature is 0, and on all wrong ones infinite.
_TEMPERATURES = torch.logspace(-1, 3, steps=401, base=2)
_LINK_THRESHOLDS = (0.5, 0.4, 0.3, 0.6)
_EVERY_OPINION = 1e-6
# Enough for the few numbers that are fitted on opinions, and few enough that all their logits stay in memory.
_MAX_TEXTS = 600


def calibrate_checkpoint(classify: TargetSentimentPipeline, folder: Path, records: Sequence[Record]) -> None:
    """Calibrate on records that the model was not trained on. The checkpoint and its pipeline both get the result."""
    if sum(len(named(record["targets"])) for record in records) < MIN_TARGETS:
        cure = f"{option('validation_fraction')} or {option('validation_file')}"
        summary.info(f"Scores are not calibrated: that takes {MIN_TARGETS} validation targets or more, from {cure}.")
        return
    true_labels = [target["label"] for record in records for target in scored_targets(record, classify.labels)]
    scores = [item["scores"] for items in classify_targets(classify, records, top_k=None) for item in items]
    fitted: dict[str, object] = {"temperature": fit_temperature(classify.labels, scores, true_labels)}
    if classify.model.config.statements:
        fitted |= calibrate_statements(classify, records)
    elif classify.finds_opinions:
        fitted |= calibrate_opinions(classify, records)
    write_json(folder / "config.json", json.loads((folder / "config.json").read_bytes()) | fitted)
    classify.model.config.update(fitted)
    summary.info(f"Calibrated the scores on the validation split, with a temperature of {fitted['temperature']}")


def calibrate_opinions(classify: TargetSentimentPipeline, records: Sequence[Record]) -> dict[str, float]:
    """Fit a temperature on the correctly predicted links, if they are enough. Choose the other settings by F1."""
    records = _sample(records)
    config, decode = classify.model.config, encode_once(classify, map(as_input, records))

    def predict_at(threshold: float) -> list[list[Prediction]]:
        config.link_threshold = threshold
        return list(map(scorable, records, decode()))

    def opinion_f1(threshold: float) -> float:
        metrics = opinion_metrics(records, predict_at(threshold), bool(config.categories))
        return metrics["triplet_f1"] or metrics["category_f1"] or 0

    scores, true_labels = [], []
    for record, predictions in zip(records, decode(), strict=True):
        true = {(link.target, link.words): str(link.label) for link in links_of(all_targets(record))}
        predicted = {(link.target, link.words): link.scores for link in links_of(predictions)}
        scores += [predicted[key] for key in predicted if key in true]
        true_labels += [true[key] for key in predicted if key in true]
    if len(scores) < MIN_TARGETS:
        return {}
    config.opinion_temperature = fit_temperature(classify.labels, scores, true_labels)
    best = max(_LINK_THRESHOLDS, key=opinion_f1)
    fitted = {"opinion_temperature": config.opinion_temperature, "link_threshold": best}
    return fitted | {"needs_opinion": _needs_opinion(records, predict_at(best), classify.labels)}


def calibrate_statements(classify: TargetSentimentPipeline, records: Sequence[Record]) -> dict[str, object]:
    """Make an opinion's score the probability that it overlaps a true one with its label, and choose the threshold."""
    records = _sample(list(filter(marks_every_opinion, records)))
    config, decode = classify.model.config, encode_once(classify, map(as_input, records))

    def predict_at(threshold: float) -> list[list[Prediction]]:
        config.link_threshold = threshold
        return decode()

    default_threshold = config.link_threshold
    presences, is_there, scores, true_labels = [], [], [], []
    for record, predictions in zip(records, predict_at(_EVERY_OPINION), strict=True):
        predicted = stated_opinions(predictions)
        pairs = match_opinions(stated_opinions(all_targets(record)), predicted, by_label=False)
        presences += [sum((opinion.scores or {}).values()) for opinion in predicted]
        is_there += [any(opinion is matched for _, matched in pairs) for opinion in predicted]
        scores += [matched.scores or {} for _, matched in pairs]
        true_labels += [str(true.label) for true, _ in pairs]
    config.link_threshold = default_threshold
    if len(scores) < MIN_TARGETS or all(is_there):
        return {}
    curve = LogisticRegression().fit(torch.tensor(presences).logit(eps=1e-6)[:, None].numpy(), is_there)
    fitted = {
        "opinion_temperature": fit_temperature(classify.labels, scores, true_labels),
        "presence_calibration": [round(float(value), 3) for value in (curve.coef_[0, 0], curve.intercept_[0])],
    }
    config.update(fitted)
    best = max(_LINK_THRESHOLDS, key=lambda value: overlap_metrics(records, predict_at(value))["overlap_f1"] or 0)
    return fitted | {
        "link_threshold": best,
        "needs_opinion": _needs_opinion(records, predict_at(best), classify.labels),
    }


def _sample(records: Sequence[Record]) -> list[Record]:
    return random.Random(0).sample(records, min(len(records), _MAX_TEXTS))


def _needs_opinion(records: Sequence[Record], extracted: list[list[Prediction]], labels: list[str]) -> bool:
    all_f1 = extraction_metrics(records, extracted, labels)["end_to_end_f1"]
    return extraction_metrics(records, map(with_opinions, extracted), labels)["end_to_end_f1"] > all_f1


def fit_temperature(labels: list[str], scores: list[dict[str, float]], true_labels: list[str]) -> float:
    """The temperature, from 0.5 to 8 and to within 1%, under which the true labels are most likely."""
    probabilities = torch.tensor([[by_label[label] for label in labels] for by_label in scores])
    logits = probabilities.clamp(min=torch.finfo().tiny).log()
    references = torch.tensor([labels.index(label) for label in true_labels])
    losses = torch.stack([cross_entropy(logits / temperature, references) for temperature in _TEMPERATURES])
    return round(float(_TEMPERATURES[losses.argmin()]), 3)
