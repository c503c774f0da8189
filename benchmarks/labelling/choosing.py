"""Choosing the passages that a model is least sure of. Its answers are never shown to the labeller."""

from collections import defaultdict
from math import sqrt

import tdbert
from tdbert.modeling.schema import Prediction
from tdbert.scoring.overlap_metrics import stated_opinions

from .batches import LINE_BREAK, Item

# Low enough to keep the opinions that the model would normally reject.
_LINK_THRESHOLD = 0.05


def least_sure(items: list[Item], model: str, count: int) -> list[Item]:
    """Keep about `count` items, in their order. The choice is stratified by source and by text length."""
    classify = tdbert.pipeline(model, precision="auto")
    classify.model.config.link_threshold = _LINK_THRESHOLD
    inputs = [{"text": item.text.replace(LINE_BREAK, "\n"), "heading": item.heading} for item in items]
    uncertainty = dict(zip(items, map(_uncertainty, classify(inputs)), strict=True))
    groups = defaultdict(list)
    for item in items:
        length_bucket = len(item.text).bit_length()  # Each bucket's texts are twice as long as the last one's.
        groups[item.source, length_bucket].append(item)
    kept = set()
    for group in groups.values():
        group.sort(key=lambda item: uncertainty[item], reverse=True)
        kept.update(group[: round(len(group) * count / len(items))])
    return [item for item in items if item in kept]


def _uncertainty(predictions: list[Prediction]) -> float:
    """The expected number of mistakes, scaled down for a text with many opinions, which takes longer to label."""
    scores = [opinion.score for opinion in stated_opinions(predictions)]
    return sum(min(score, 1 - score) for score in scores) / sqrt(len(scores) or 1)
