"""The metrics as an `evaluate` module, which needs no network."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import datasets
import evaluate

from tdbert.modeling.schema import LABELS

from .metrics import compute_metrics


class TargetSentiment(evaluate.Metric):
    """Accuracy, macro-F1, neutral and hard accuracy, ECE, ARS, per-class figures and the confusion matrix."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description=(
                "`predictions` and `references`: a label name or id per target. `compute` also takes `labels`, the "
                "names in id order, and `hard`, `groups` and `scores`, each with a value per target."
            ),
            features=datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string")),
        )

    def add_batch(self, *, predictions: Iterable[object] = (), references: Iterable[object] = ()) -> None:
        """Add a label name or id for each of several targets."""
        # This method and `add` must have docstrings, because `evaluate` appends to them.
        super().add_batch(predictions=[*map(_as_string, predictions)], references=[*map(_as_string, references)])

    def add(self, *, prediction: object = None, reference: object = None) -> None:
        """Add the label names or ids of one target."""
        self.add_batch(predictions=[prediction], references=[reference])

    def _compute(
        self, *, predictions: list[str], references: list[str], labels: Sequence[str] | None = None, **slices: Any
    ) -> dict[str, object]:
        seen = {*predictions, *references}
        if labels is None:
            labels = LABELS if seen & {_as_string(3), _as_string("conflict")} else LABELS[:3]
        ids = {_as_string(key): index for index, label in enumerate(labels) for key in (index, label)}
        if unknown := seen - ids.keys():
            raise ValueError(
                f"Unknown label {min(unknown)}. Use {', '.join(labels)} or their ids, leave out padding (-100), "
                "or name your own with `labels=`."
            )
        return compute_metrics([ids[key] for key in references], [ids[key] for key in predictions], labels, **slices)


def _as_string(label: object) -> str:
    """Return a label's `repr`, so that the id 1 and the name "1" differ. An integer column would turn 1.7 into 1."""
    label = label.item() if hasattr(label, "item") else label
    if not isinstance(label, str | Integral):
        raise ValueError(f"{label!r} is not a label. Give a name or an id for each target, not logits or lists.")
    return repr(label)
