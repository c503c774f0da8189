"""Scoring a pipeline on labelled records."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from tdbert.files.terminal import format_table, progress
from tdbert.modeling.schema import Prediction, Record, Span, all_targets, named, span_of, unknown_spans
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline

from .metrics import compute_metrics, extraction_metrics, scored_targets
from .opinion_metrics import opinion_metrics
from .overlap_metrics import overlap_metrics


class RecordPredictions(NamedTuple):
    """For each text, a model's predictions for its true targets and, if it extracts, for those that it finds."""

    classified: list[list[Prediction]]
    extracted: list[list[Prediction]] | None
    has_opinions: bool


def predict_records(
    classify: TargetSentimentPipeline, records: Sequence[Record], find: bool = True
) -> RecordPredictions:
    """Classify the true targets and, with `find`, extract targets from the bare texts too."""
    classified, extracted = classify_targets(classify, records), None
    if find and classify.extracts:
        inputs = (as_input(record) for record in records)
        results = progress("Extracting", classify(inputs), total=len(records), brief=True)
        extracted = [scorable(record, predictions) for record, predictions in zip(records, results, strict=True)]
    return RecordPredictions(classified, extracted, classify.finds_opinions and find)


def as_input(record: Record) -> dict[str, object]:
    """Return what a model may see of a record."""
    return {"text": record["text"], "heading": record.get("heading")}


def classify_targets(
    classify: TargetSentimentPipeline, records: Sequence[Record], **options: Any
) -> list[list[Prediction]]:
    """Return each record's predictions for its `scored_targets`."""
    inputs = (as_input(record) | {"targets": scored_targets(record, classify.labels)} for record in records)
    results = list(progress("Scoring", classify(inputs, **options), total=len(records), brief=True))
    for prediction in chain.from_iterable(results):
        if prediction["label"] is None:
            raise ValueError(f"Cannot score {prediction['target'][:60]!r}: {prediction['reason']}. Correct its span.")
    return results


def scorable(record: Record, predictions: list[Prediction]) -> list[Prediction]:
    """Of a text whose targets are only partly marked, keep the predictions that overlap a marked one."""
    if not unknown_spans(record, "targets"):
        return predictions
    marked = list(map(span_of, named(all_targets(record))))
    return [item for item in named(predictions) if any(overlap(span_of(item), span) for span in marked)]


def overlap(one: Span | None, other: Span | None) -> bool:
    return bool(one and other and one[0] < other[1] and other[0] < one[1])


def score_records(
    classify: TargetSentimentPipeline, records: Sequence[Record], outputs: RecordPredictions | None = None
) -> dict[str, Any]:
    """Score every target once. Those whose label the model lacks are left out, and counted in `num_left_out`."""
    outputs = outputs or predict_records(classify, records)
    targets = [target for record in records for target in scored_targets(record, classify.labels)]
    predictions = list(chain.from_iterable(outputs.classified))
    metrics = compute_metrics(
        [classify.labels.index(target["label"]) for target in targets],
        [classify.labels.index(str(prediction["label"])) for prediction in predictions],
        classify.labels,
        hard=[target["hard"] for target in targets],
        groups=[target["group"] for target in targets] if all(target.get("group") for target in targets) else None,
        scores=[prediction["score"] or 0.0 for prediction in predictions],
    )
    if outputs.extracted:
        metrics |= extraction_metrics(records, outputs.extracted, classify.labels)
        if classify.finds_opinions:
            metrics |= opinion_metrics(records, outputs.extracted, bool(classify.model.config.categories))
            metrics |= overlap_metrics(records, outputs.extracted)
    spans = sum(len(named(record["targets"])) + len(record["ignored"]) for record in records)
    return {**metrics, "num_left_out": spans - len(targets)}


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
