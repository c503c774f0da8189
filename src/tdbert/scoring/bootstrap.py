"""Paired bootstrap intervals for the difference between two methods."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

RESAMPLES = 2000


class Bootstrap:
    """A cluster bootstrap that resamples whole texts, since the targets of one text tend to be right or wrong together.

    Each of `targets` has its label's `id` and `label`, the number of its `text`, and whether it is `hard`.
    """

    def __init__(self, targets: Sequence[Mapping[str, Any]], num_labels: int) -> None:
        self.num_labels = num_labels
        self.truth, self.texts = (np.array([target[name] for target in targets]) for name in ("id", "text"))
        self.slices = {  # The targets that count in each metric. Any other metric counts all.
            "neutral_accuracy": np.array([target["label"] == "neutral" for target in targets]),
            "hard_accuracy": np.array([target["hard"] for target in targets]),
        }
        count = int(self.texts.max()) + 1
        self.draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES).astype(np.float32)

    def interval(self, ours: Sequence[str], theirs: Sequence[str], metric: str) -> tuple[float, float]:
        """Return the 95% interval of our mean minus theirs, from a string of label ids for each seed.

        Both sides see the same texts in each resample, and each side's seeds are resampled too.
        """
        seeds = np.random.default_rng(1)
        means = []
        for runs in (ours, theirs):
            scores = np.stack([self.scores(predictions, metric) for predictions in runs], axis=1)
            drawn = np.take_along_axis(scores, seeds.integers(len(runs), size=scores.shape), 1).mean(1)
            # Drawing from n seeds gives only (n - 1) / n of their mean's variance.
            widening = np.sqrt(len(runs) / max(1, len(runs) - 1))
            means.append(scores.mean(1) + widening * (drawn - scores.mean(1)))
        low, high = np.nanpercentile(means[0] - means[1], [2.5, 97.5]).clip(-1, 1)
        return float(low), float(high)

    def scores(self, predictions: str, metric: str) -> np.ndarray:
        """Return one run's metric in each resample, or NaN where that has none of the metric's targets."""
        size = self.num_labels
        counts = np.zeros((self.draws.shape[1], size * size), dtype=np.float32)
        cells = self.truth * size + np.array(list(map(int, predictions)))
        np.add.at(counts, (self.texts, cells), self.slices.get(metric, 1))
        matrices = (self.draws @ counts).reshape(-1, size, size).astype(float)
        hits = matrices.diagonal(axis1=1, axis2=2)
        with np.errstate(invalid="ignore"):
            if metric == "macro_f1":
                return np.nanmean(2 * hits / (matrices.sum(1) + matrices.sum(2)), axis=1)
            return hits.sum(1) / matrices.sum((1, 2))
