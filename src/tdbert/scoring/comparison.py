"""Two models on the same texts: each one's figures, and a paired interval for their difference."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tdbert.files.terminal import format_table
from tdbert.modeling.schema import Record

from .bootstrap import RESAMPLES
from .evaluation import RecordPredictions
from .metrics import Matches, extraction_matches, scored_targets
from .opinion_metrics import opinion_matches

_RESAMPLES_AT_ONCE = 100
# The verdict is based on the first of these metrics that both models have.
_MAIN = ("end_to_end_f1", "accuracy")
# A verdict needs this many differences. With fewer, a sign test cannot reach p < 0.05, whatever the interval says.
_MIN_DIFFERING = 6
_UNCLEAR = "no clear difference"


class _F1Counts:
    """The matches of each text and class. Every compared metric is a mean F1 over classes, most with a single class."""

    def __init__(self, texts: Sequence[Sequence[Matches]]) -> None:
        self.hits = np.array([[matches.hits for matches in text] for text in texts], dtype=float)
        self.sizes = np.array([[(matches.true + matches.predicted) / 2 for matches in text] for text in texts])

    def score(self, weights: np.ndarray) -> np.ndarray:
        """Return the metric. `weights` says how often each text counts, and is `[texts]` or `[resamples, texts]`."""
        hits, sizes = weights @ self.hits, weights @ self.sizes
        return (hits / np.maximum(sizes, 1e-9)).sum(-1) / np.maximum((sizes > 0).sum(-1), 1)


def compare_predictions(
    records: Sequence[Record], first: RecordPredictions, second: RecordPredictions, labels: Sequence[str]
) -> dict[str, Any]:
    """Return each metric for both, the second's minus the first's with its 95% interval, and a verdict on the second.

    Texts are resampled, since the targets of one tend to be right or wrong together.
    """
    a, b = _count(records, first, labels), _count(records, second, labels)
    rng, size = np.random.default_rng(0), len(records)
    differences: dict[str, list[float]] = {name: [] for name in a if name in b}
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        weights = rng.multinomial(size, [1 / size] * size, _RESAMPLES_AT_ONCE)
        for name, resampled in differences.items():
            resampled.extend(b[name].score(weights) - a[name].score(weights))
    metrics = {}
    for name, resampled in differences.items():
        before, after = float(a[name].score(np.ones(size))), float(b[name].score(np.ones(size)))
        low, high = map(float, np.percentile(resampled, [2.5, 97.5]))
        metrics[name] = {"a": before, "b": after, "difference": after - before, "low": low, "high": high}
    main = next(name for name in _MAIN if name in metrics)
    differing = ((a[main].hits != b[main].hits) | (a[main].sizes != b[main].sizes)).sum()
    if differing < _MIN_DIFFERING or metrics[main]["low"] <= 0 <= metrics[main]["high"]:
        verdict = _UNCLEAR
    else:
        verdict = "better" if metrics[main]["low"] > 0 else "worse"
    return {"texts": size, "metrics": metrics, "judged_by": main, "verdict": verdict}


def format_comparison(comparison: Mapping[str, Any], first: str, second: str) -> str:
    rows = [["", first, second, "difference", "95% interval"]]
    for name, fractions in comparison["metrics"].items():
        a, b, difference, low, high = (100 * fractions[key] for key in ("a", "b", "difference", "low", "high"))
        rows.append([name, f"{a:.1f}", f"{b:.1f}", f"{difference:+.1f}", f"{low:+.1f} to {high:+.1f}"])
    verdict, basis = comparison["verdict"], f"{comparison['judged_by']} on {comparison['texts']:,} texts"
    if verdict == _UNCLEAR:
        return "\n".join([*format_table(rows), f"No clear difference in {basis}. More texts could show one."])
    return "\n".join([*format_table(rows), f"Clearly {verdict}: {second}, by {basis}."])


def _count(records: Sequence[Record], predictions: RecordPredictions, labels: Sequence[str]) -> dict[str, _F1Counts]:
    overall, by_label = [], []
    for record, classified in zip(records, predictions.classified, strict=True):
        true = [target["label"] for target in scored_targets(record, labels)]
        predicted = [item["label"] for item in classified]
        hits = [label for label, guess in zip(true, predicted, strict=True) if label == guess]
        overall.append([Matches(len(true), len(predicted), len(hits))])
        by_label.append([Matches(true.count(label), predicted.count(label), hits.count(label)) for label in labels])
    counts = {"accuracy": _F1Counts(overall), "macro_f1": _F1Counts(by_label)}
    if predictions.extracted:
        texts = [extraction_matches(*pair, labels) for pair in zip(records, predictions.extracted, strict=True)]
        for name in ("extraction", "end_to_end"):
            counts[f"{name}_f1"] = _F1Counts([[matches[name]] for matches in texts])
    if predictions.extracted and predictions.has_opinions:
        texts = [opinion_matches(*pair, categories=False) for pair in zip(records, predictions.extracted, strict=True)]
        if any("triplet" in matches for matches in texts):
            counts["triplet_f1"] = _F1Counts([[matches.get("triplet", Matches(0, 0, 0))] for matches in texts])
    return counts
