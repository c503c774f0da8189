"""Scoring a pipeline on labelled records."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from tdbert.files.terminal import format_table, progress
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.modeling.schema import Prediction, Record, Target, all_targets, named, span_of, unknown_spans

from .metrics import compute_metrics, extraction_metrics
from .opinion_metrics import opinion_metrics


class RecordPredictions(NamedTuple):
    """For each text, a model's predictions for its true targets and, if it extracts, for those that it finds."""

    given: list[list[Prediction]]
    found: list[list[Prediction]] | None
    has_opinions: bool


def predict_records(
    classify: TargetSentimentPipeline, records: Sequence[Record], find: bool = True
) -> RecordPredictions:
    """Run a model on some records."""
    predictions, found = iter(predict_targets(classify, records)[1]), None
    given = [list(islice(predictions, len(_scored(classify, record)))) for record in records]
    if find and classify.extracts:
        found = list(progress("Extracting", classify(own["text"] for own in records), total=len(records), brief=True))
        found = list(map(scorable, records, found))
    return RecordPredictions(given, found, classify.finds_opinions and find)


def scorable(record: Record, found: list[Prediction]) -> list[Prediction]:
    """Of a text whose targets are only partly marked, keep the predictions that overlap a marked one."""
    if not unknown_spans(record, "targets"):
        return found
    marked = list(map(span_of, named(all_targets(record))))

    def is_marked(item: Prediction) -> bool:
        start, end = span_of(item)
        return any(first < end and start < stop for first, stop in marked)

    return list(filter(is_marked, named(found)))


def score_records(
    classify: TargetSentimentPipeline, records: Sequence[Record], answers: RecordPredictions | None = None
) -> dict[str, Any]:
    """Score every target once. Those whose label the model lacks are left out, and counted in `num_left_out`."""
    given, found, _ = answers or predict_records(classify, records)
    targets = [target for record in records for target in _scored(classify, record)]
    predictions: list[Any] = [prediction for own in given for prediction in own]
    metrics = compute_metrics(
        [classify.labels.index(target["label"]) for target in targets],
        [classify.labels.index(prediction["label"]) for prediction in predictions],
        classify.labels,
        hard=[target["hard"] for target in targets],
        groups=[target["group"] for target in targets] if all(target.get("group") for target in targets) else None,
        scores=[prediction["score"] for prediction in predictions],
    )
    if found:
        metrics |= extraction_metrics(records, found, classify.labels)
        if classify.finds_opinions:
            metrics |= opinion_metrics(records, found, bool(classify.model.config.categories))
    spans = sum(len(named(record["targets"])) + len(record["ignored"]) for record in records)
    return {**metrics, "num_left_out": spans - len(targets)}


def predict_targets(
    classify: TargetSentimentPipeline, records: Sequence[Record], **options: Any
) -> tuple[list[Target], list[Any]]:
    """Give the named targets whose label the model has, and its prediction for each."""
    kept = [_scored(classify, record) for record in records]
    inputs = ({"text": record["text"], "targets": own} for record, own in zip(records, kept, strict=True))
    results = progress("Scoring", classify(inputs, **options), total=len(records), brief=True)
    predictions = [prediction for own in results for prediction in own]
    for prediction in predictions:
        if prediction["label"] is None:
            raise ValueError(f"Cannot score {prediction['target'][:60]!r}: {prediction['reason']}. Correct its span.")
    return [target for own in kept for target in own], predictions


def _scored(classify: TargetSentimentPipeline, record: Record) -> list[Target]:
    return [target for target in named(record["targets"]) if target["label"] in classify.labels]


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
