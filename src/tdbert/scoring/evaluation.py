"""Scoring a pipeline on labelled records."""

from collections.abc import Mapping, Sequence
from typing import Any

from tdbert.files.terminal import format_table, progress
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.modeling.schema import Record, Target, named

from .metrics import compute_metrics, extraction_metrics
from .opinions import opinion_metrics


def score_records(classify: TargetSentimentPipeline, records: Sequence[Record]) -> dict[str, Any]:
    """Score every target once. Those whose label the model lacks are left out, and counted in `num_left_out`."""
    targets, predictions = predict_targets(classify, records)
    metrics = compute_metrics(
        [classify.labels.index(target["label"]) for target in targets],
        [classify.labels.index(prediction["label"]) for prediction in predictions],
        classify.labels,
        hard=[target["hard"] for target in targets],
        groups=[target["group"] for target in targets] if all(target.get("group") for target in targets) else None,
        scores=[prediction["score"] for prediction in predictions],
    )
    if classify.extracts:
        found = progress("Extracting", classify(record["text"] for record in records), total=len(records), brief=True)
        found = list(found)
        metrics |= extraction_metrics(records, found, classify.labels)
        if classify.finds_opinions:
            metrics |= opinion_metrics(records, found, bool(classify.model.config.categories))
    spans = sum(len(named(record["targets"])) + len(record["ignored"]) for record in records)
    return {**metrics, "num_left_out": spans - len(targets)}


def predict_targets(
    classify: TargetSentimentPipeline, records: Sequence[Record], **options: Any
) -> tuple[list[Target], list[Any]]:
    """Give the named targets whose label the model has, and its prediction for each."""
    kept = [[t for t in named(record["targets"]) if t["label"] in classify.labels] for record in records]
    inputs = ({"text": record["text"], "targets": own} for record, own in zip(records, kept, strict=True))
    results = progress("Scoring", classify(inputs, **options), total=len(records), brief=True)
    predictions = [prediction for own in results for prediction in own]
    for prediction in predictions:
        if prediction["label"] is None:
            raise ValueError(f"Cannot score {prediction['target'][:60]!r}: {prediction['reason']}. Correct its span.")
    return [target for own in kept for target in own], predictions


def format_metrics(metrics: Mapping[str, Any]) -> str:
    """Lay the metrics out for a terminal: the headline figures, then each class with its confusion counts."""
    figures = {name: value for name, value in metrics.items() if isinstance(value, float)}
    lines = [f"{name:<18}{value:.4f}" for name, value in figures.items() if not name.endswith(("precision", "recall"))]
    lines.append(f"{'num_targets':<18}{metrics['num_targets']}")
    if metrics["num_left_out"]:
        lines.append(f"{'num_left_out':<18}{metrics['num_left_out']} (the model lacks their label)")
    if implied := metrics.get("num_implied_left_out"):
        lines.append(f"Implied opinions, which were left out because this data marks none: {implied:,}")

    labels = metrics["confusion_matrix"]["labels"]
    table = [["true label", "precision", "recall", "f1", *(f"as {label}" for label in labels)]]
    for label, counts in zip(labels, metrics["confusion_matrix"]["counts"], strict=True):
        scores = (f"{metrics['per_class'][label][name]:.4f}" for name in ("precision", "recall", "f1"))
        table.append([label, *scores, *map(str, counts)])
    return "\n".join([*lines, "", *format_table(table)])
