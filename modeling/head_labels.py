"""The head that labels each target: max-pooling, the true labels of a record, the loss, and labels from logits."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import torch
from torch import nn

from .kernels import probabilities_of
from .schema import NO_LABEL


class LabelHead(nn.Linear):
    """From each target's features to its logits."""

    outputs = ("logits",)


def pool_targets(hidden_states: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:
    """Max-pool each target's token vectors into one vector, touching only the targets' own tokens.

    Args:
        hidden_states: Encoder output, shape `[rows, tokens, hidden]`.
        target_mask: True or 1 on a target's tokens, shape `[rows, targets, tokens]`.

    Returns:
        Shape `[rows, targets, hidden]`. A padding target has no tokens and gets zeros.
    """
    rows, targets, tokens = target_mask.shape
    row, target, token = target_mask.nonzero(as_tuple=True)
    vectors = hidden_states.flatten(0, 1).index_select(0, row * tokens + token)
    owner = (row * targets + target)[:, None].expand_as(vectors)
    pooled = vectors.new_zeros(rows * targets, vectors.shape[1])
    return pooled.scatter_reduce(0, owner, vectors, "amax", include_self=False).view(rows, targets, -1)


def label_id(target: Mapping[str, Any], names: Sequence[str]) -> int:
    """Give the id of a target's label, which is a name or an id, or -100 if it has none."""
    label = target.get("label")
    if "label" not in target and (others := target.keys() - {"start", "end", "target"}):
        raise ValueError(
            f"a target has {', '.join(sorted(others))} but no `label`. "
            "Put its label under that key, or None if it has none."
        )
    if label is None:
        return NO_LABEL
    if label in names:
        return names.index(label)
    if isinstance(label, Integral) and int(label) in (NO_LABEL, *range(len(names))):
        return int(label)
    raise ValueError(
        f"unknown label {label!r}. Use one of {', '.join(names)} (ids 0 to {len(names) - 1}), or give the model your "
        "own with `id2label` and the collator its `config`."
    )


def summed_loss(logits: torch.Tensor, labels: torch.Tensor, smoothing: float = 0) -> torch.Tensor:
    """Add up the cross-entropy of everything that has a label. The classes are the last axis of `logits`."""
    flat = logits.flatten(0, -2).float()
    return nn.functional.cross_entropy(
        flat, labels.flatten(), ignore_index=NO_LABEL, reduction="sum", label_smoothing=smoothing
    )


def best_labels(
    logits: torch.Tensor, names: Sequence[str], top_k: int | None, min_score: float | None
) -> list[list[dict[str, Any]]]:
    """From `[rows, targets, classes]`, give the fields of each prediction that tell of its label."""
    scores, ids = torch.sort(probabilities_of(logits), descending=True, stable=True)

    def describe(ranking: list[int], values: list[float]) -> dict[str, Any]:
        fields: dict[str, Any] = {"label": names[ranking[0]], "score": values[0]}
        if top_k != 1:
            fields["scores"] = {names[i]: value for i, value in zip(ranking, values[:top_k], strict=False)}
        if min_score is not None:
            fields["doubtful"] = values[0] < min_score
        return fields

    return [list(map(describe, *row)) for row in zip(ids.tolist(), scores.tolist(), strict=True)]
