"""Two models on the same texts: each one's figures, and a paired interval for their difference."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tdbert.files.terminal import format_table
from tdbert.modeling.schema import Record, named

from .bootstrap import RESAMPLES
from .evaluation import RecordPredictions
from .metrics import extraction_counts
from .opinion_metrics import opinion_counts

_RESAMPLES_AT_ONCE = 100
# The figure that a verdict goes by: the first of these that both models have.
_MAIN = ("end_to_end_f1", "accuracy")
# Fewer texts than this fall all one way by chance more than 5% of the time, whatever their interval says.
_LEAST_DIFFERING = 6
_VERDICTS = {1: "better", -1: "worse", 0: "no clear difference"}


def compare_predictions(
    records: Sequence[Record], first: RecordPredictions, second: RecordPredictions, labels: Sequence[str]
) -> dict[str, Any]:
    """Give each figure for both, the second's less the first's with its 95% interval, and a verdict on the second.

    Texts are resampled, since the targets of one tend to be right or wrong together.
    """
    tallies = [_tally(records, answers, labels) for answers in (first, second)]
    names = [name for name in tallies[0] if name in tallies[1]]
    random, size = np.random.default_rng(0), len(records)
    differences: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = random.multinomial(size, [1 / size] * size, _RESAMPLES_AT_ONCE)
        for name in names:
            drawn = [_FIGURES.get(name, _ratio)(draws @ own[name]) for own in tallies]
            differences[name].append(drawn[1] - drawn[0])
    metrics = {}
    for name in names:
        before, after = (float(_FIGURES.get(name, _ratio)(own[name].sum(0, keepdims=True))[0]) for own in tallies)
        low, high = map(float, np.percentile(np.concatenate(differences[name]), [2.5, 97.5]))
        metrics[name] = {"a": before, "b": after, "difference": after - before, "low": low, "high": high}
    main = next(name for name in _MAIN if name in metrics)
    is_enough = (tallies[0][main] != tallies[1][main]).any(1).sum() >= _LEAST_DIFFERING
    verdict = _VERDICTS[(metrics[main]["low"] > 0) - (metrics[main]["high"] < 0) if is_enough else 0]
    return {"texts": size, "metrics": metrics, "judged_by": main, "verdict": verdict}


def format_comparison(comparison: Mapping[str, Any], first: str, second: str) -> str:
    """Lay a comparison out for a terminal."""
    rows = [["", first, second, "difference", "95% interval"]]
    for name, own in comparison["metrics"].items():
        interval = f"{100 * own['low']:+.1f} to {100 * own['high']:+.1f}"
        rows.append(
            [name, f"{100 * own['a']:.1f}", f"{100 * own['b']:.1f}", f"{100 * own['difference']:+.1f}", interval]
        )
    verdict, basis = comparison["verdict"], f"{comparison['judged_by']} on {comparison['texts']:,} texts"
    if verdict == _VERDICTS[0]:
        return "\n".join([*format_table(rows), f"No clear difference in {basis}. More texts could show one."])
    return "\n".join([*format_table(rows), f"Clearly {verdict}: {second}, by {basis}."])


def _tally(records: Sequence[Record], answers: RecordPredictions, labels: Sequence[str]) -> dict[str, np.ndarray]:
    """Give each figure's counts for each text: hits and their total, or both for each label."""
    by_label = np.zeros((len(records), len(labels), 2))
    for own, record, given in zip(by_label, records, answers.given, strict=True):
        true = [target["label"] for target in named(record["targets"]) if target["label"] in labels]
        for label, item in zip(true, given, strict=True):
            own[labels.index(label)] += label == item["label"], 0.5
            own[labels.index(str(item["label"])), 1] += 0.5
    tallies = {"accuracy": by_label.sum(1), "macro_f1": by_label.reshape(len(records), -1)}
    if answers.found:
        counts = [extraction_counts(*own, labels) for own in zip(records, answers.found, strict=True)]
        for name in ("extraction", "end_to_end"):
            tallies[f"{name}_f1"] = np.array([(own[name], (own["true"] + own["predicted"]) / 2) for own in counts])
    if answers.found and answers.has_opinions:
        triplets = [opinion_counts(*own, False)[0].get("triplet") for own in zip(records, answers.found, strict=True)]
        if any(triplets):
            rows = [(own["hits"], (own["true"] + own["predicted"]) / 2) if own else (0, 0) for own in triplets]
            tallies["triplet_f1"] = np.array(rows)
    return tallies


def _ratio(counts: np.ndarray) -> np.ndarray:
    return counts[..., 0] / np.maximum(counts[..., 1], 1e-9)


def _macro(counts: np.ndarray) -> np.ndarray:
    by_label = counts.reshape(len(counts), -1, 2)
    return _ratio(by_label).sum(1) / np.maximum((by_label[..., 1] > 0).sum(1), 1)


_FIGURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"macro_f1": _macro}
