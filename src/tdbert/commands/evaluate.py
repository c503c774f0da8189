"""Scoring a checkpoint on labelled records."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from tdbert.data.loading import load_data
from tdbert.data.options import ReadOptions
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.runtime.loading import pipeline
from tdbert.scoring.metrics import compute_metrics, extraction_metrics

_HEADLINE = (
    "accuracy",
    "macro_f1",
    "neutral_accuracy",
    "hard_accuracy",
    "ars",
    "ece",
    "extraction_f1",
    "end_to_end_f1",
)


def load_metric() -> Any:
    """Give the metrics as an `evaluate` module. It works offline."""
    from tdbert.scoring.metric_module import TargetSentiment  # `evaluate` takes a second to import.

    return TargetSentiment(keep_in_memory=True)


def evaluate(
    model: str | os.PathLike[str],
    *,
    dataset_name: str | None = None,
    dataset_config_name: str | None = None,
    test_file: str | os.PathLike[str] | None = None,
    split: str = "test",
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    precision: str = "fp32",
    batch_size: int | None = None,
    device: str | None = None,
    **read_options: Any,
) -> dict[str, Any]:
    """Score a checkpoint on a corpus or a labelled file, and give the metrics.

    Args:
        model: The folder or Hub id of a checkpoint or an ONNX export.
        dataset_name: A built-in corpus, a Hub dataset id or an exported folder.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        test_file: A labelled file, in place of `dataset_name`.
        split: Which split of the dataset.
        output: A JSON file for the metrics.
        overwrite: Whether `output` may be replaced.
        precision: As in `predict`, to see what bf16 or int8 costs in accuracy.
        batch_size: The most rows that go through the encoder at once.
        device: Where to run, such as "cpu" or "cuda:1". By default, the first GPU if there is one.
        **read_options: How to read the file, such as `text_column`.
    """
    options = ReadOptions(**read_options)
    if (dataset_name is None) == (test_file is None):
        raise ValueError("Say what to score, with either --dataset_name or --test_file.")
    output = None if output is None else Path(output).expanduser()
    if output is not None and output.is_dir():
        raise ValueError(f"{output} is a folder. Give --output a file name, such as metrics.json.")
    if output is not None and output.exists() and not overwrite:
        raise FileExistsError(f"{output} already exists. Choose another --output, or pass --overwrite.")

    classify = pipeline(model, precision=precision, batch_size=batch_size, device=device)
    data = load_data(
        dataset_name=dataset_name,
        dataset_config_name=dataset_config_name,
        files={} if test_file is None else {split: test_file},
        conflict="conflict" in classify.labels,
        options=options,
        model_labels=classify.labels,
        splits=[split],
    )
    print(data.summary())
    metrics = score_records(classify, data.splits[split])
    if output is not None:
        write_json(output, metrics)
    return metrics


def score_records(classify: TargetSentimentPipeline, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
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
        found = _with_progress(classify(record["text"] for record in records), "Extracting", len(records))
        metrics |= extraction_metrics(records, found, classify.labels)
    spans = sum(len(record["targets"]) + len(record["ignored"]) for record in records)
    return {**metrics, "num_left_out": spans - len(targets)}


def predict_targets(
    classify: TargetSentimentPipeline, records: Sequence[Mapping[str, Any]], **options: Any
) -> tuple[list[Any], list[Any]]:
    """Give the targets whose label the model has, and its prediction for each."""
    kept = [[target for target in record["targets"] if target["label"] in classify.labels] for record in records]
    inputs = ({"text": record["text"], "targets": own} for record, own in zip(records, kept, strict=True))
    results = _with_progress(classify(inputs, **options), "Scoring", len(records))
    predictions = [prediction for own in results for prediction in own]
    for prediction in predictions:
        if prediction["label"] is None:
            raise ValueError(f"Cannot score {prediction['target'][:60]!r}: {prediction['reason']}. Correct its span.")
    return [target for own in kept for target in own], predictions


def _with_progress(results: Iterable[Any], title: str, total: int) -> Iterable[Any]:
    return tqdm(results, desc=title, total=total, unit=" texts", leave=False, disable=None)


def format_metrics(metrics: Mapping[str, Any]) -> str:
    """Lay the metrics out for a terminal: the headline figures, then each class with its confusion counts."""
    lines = [f"{name:<18}{metrics[name]:.4f}" for name in _HEADLINE if metrics.get(name) is not None]
    lines.append(f"{'num_targets':<18}{metrics['num_targets']}")
    if metrics["num_left_out"]:
        lines.append(f"{'num_left_out':<18}{metrics['num_left_out']} (the model lacks their label)")

    labels = metrics["confusion_matrix"]["labels"]
    table = [["true label", "precision", "recall", "f1", *(f"as {label}" for label in labels)]]
    for label, counts in zip(labels, metrics["confusion_matrix"]["counts"], strict=True):
        figures = (f"{metrics['per_class'][label][name]:.4f}" for name in ("precision", "recall", "f1"))
        table.append([label, *figures, *map(str, counts)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
    return "\n".join([*lines, "", *rows])


def write_json(path: Path, value: Any) -> None:
    """Write a result file, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
