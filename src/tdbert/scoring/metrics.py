"""The metrics of classifying targets, and of extracting them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from tdbert.modeling.schema import Prediction, Record, Target, all_targets, named, span_of

_ECE_BINS = 15
_MATCHED = {"extraction": ("start", "end"), "end_to_end": ("start", "end", "label")}


class Matches(NamedTuple):
    """How many items of one text are true, how many are predicted, and how many are both."""

    true: int
    predicted: int
    hits: int


def compute_metrics(
    references: Sequence[int],
    predictions: Sequence[int],
    labels: Sequence[str],
    *,
    hard: Sequence[bool] | None = None,
    groups: Sequence[Hashable] | None = None,
    scores: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Score each target's predicted label id against the true one. Figures are fractions, and `None` on an empty slice.

    `hard` marks targets for `hard_accuracy`, `groups` has their ARTS ids for `ars`, and `scores` gives `ece`.
    """
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support  # It takes a second to import.

    if len(references) == 0:
        raise ValueError("There are no targets to score. Give at least one labelled target.")
    for name, values in {"predictions": predictions, "hard": hard, "groups": groups, "scores": scores}.items():
        if values is not None and len(values) != len(references):
            raise ValueError(f"`{name}` has {len(values)} values for {len(references)} references. Give one for each.")
    if unknown := {*references, *predictions} - set(range(len(labels))):
        raise ValueError(f"Unknown label id {min(unknown)}. The ids are 0 to {len(labels) - 1}: {', '.join(labels)}.")

    truth, guess = np.asarray(references), np.asarray(predictions)
    right = truth == guess
    ids = range(len(labels))
    precision, recall, f1, support = precision_recall_fscore_support(truth, guess, labels=ids, zero_division=0)

    metrics: dict[str, Any] = {
        "accuracy": _mean(right),
        # A label that is neither true nor predicted anywhere has no F1, and must not count as a zero.
        "macro_f1": _mean(f1[np.union1d(truth, guess)]),
        "neutral_accuracy": _mean(right[truth == labels.index("neutral")]) if "neutral" in labels else None,
        "hard_accuracy": None if hard is None else _mean(right[np.asarray(hard, dtype=bool)]),
        "ece": None if scores is None else _calibration_error(np.asarray(scores, dtype=float), right),
    }
    if groups is not None:
        failed = {group for group, is_right in zip(groups, right, strict=True) if not is_right}
        metrics["ars"] = 1 - len(failed) / len(set(groups))
    metrics["num_targets"] = len(truth)
    figures = {"precision": precision, "recall": recall, "f1": f1, "support": support.astype(int)}
    metrics["per_class"] = {
        label: {name: values[index].item() for name, values in figures.items()} for index, label in enumerate(labels)
    }
    counts = confusion_matrix(truth, guess, labels=ids)
    metrics["confusion_matrix"] = {"labels": list(labels), "counts": counts.tolist()}
    return metrics


def extraction_metrics(
    records: Iterable[Record], extracted: Iterable[Sequence[Prediction]], labels: Sequence[str]
) -> dict[str, float]:
    """Score the targets found in each record: micro precision, recall and F1 of exact spans, matched one to one.

    `extraction_*` counts spans, and `end_to_end_*` spans with the right label. A record's ignored spans, and targets
    whose label is not in `labels`, count neither way.
    """
    texts = [extraction_matches(record, items, labels) for record, items in zip(records, extracted, strict=True)]
    metrics: dict[str, float] = {}
    for name in _MATCHED:
        metrics |= micro_average(name, [matches[name] for matches in texts])
    return metrics


def extraction_matches(record: Record, predictions: Sequence[Prediction], labels: Sequence[str]) -> dict[str, Matches]:
    """Match one text's targets by their spans for "extraction", and by their labels too for "end_to_end"."""
    targets, predictions = scored_targets(record, labels), without_unscored(record, predictions, labels)
    matches = {}
    for name, fields in _MATCHED.items():
        true, predicted = (Counter(map(itemgetter(*fields), items)) for items in (targets, predictions))
        matches[name] = Matches(len(targets), len(predictions), hits=(true & predicted).total())
    return matches


def micro_average(name: str, texts: Sequence[Matches]) -> dict[str, float]:
    """Return the F1, precision and recall of all texts together, as `NAME_f1` and so on."""
    hits = sum(text.hits for text in texts)
    true, predicted = sum(text.true for text in texts), sum(text.predicted for text in texts)
    divisors = {"f1": (true + predicted) / 2, "precision": predicted, "recall": true}
    return {f"{name}_{kind}": hits / (divisor or 1) for kind, divisor in divisors.items()}


def scored_targets(record: Record, labels: Sequence[str]) -> list[Target]:
    """Return a record's named targets that have one of a model's labels."""
    return [target for target in named(record["targets"]) if target["label"] in labels]


def without_unscored(record: Record, predictions: Sequence[Prediction], labels: Sequence[str]) -> list[Prediction]:
    """Return the named predictions, except those of targets that are ignored or have a label that the model lacks."""
    unscored = set(map(span_of, all_targets(record))) - set(map(span_of, scored_targets(record, labels)))
    return [item for item in named(predictions) if span_of(item) not in unscored]


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _calibration_error(scores: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy in equal-width bins, weighted by each bin's share of the targets."""
    bins = np.minimum((scores * _ECE_BINS).astype(int), _ECE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=scores - right)).sum() / len(scores))
