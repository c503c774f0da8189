"""Choosing the passages that a model is least sure of. Its answers are never shown to the labeller."""

from collections import defaultdict
from math import sqrt

import tdbert
from tdbert.modeling.schema import Prediction
from tdbert.scoring.overlap_metrics import stated_opinions

from .batches import LINE_BREAK, Item

_EVERY_OPINION = 0.05


def least_sure(items: list[Item], model: str, count: int) -> list[Item]:
    """Keep about `count` items, in their order. Each source keeps its share, and so do its short and long texts."""
    classify = tdbert.pipeline(model, precision="auto")
    classify.model.config.link_threshold = _EVERY_OPINION
    inputs = [{"text": item.text.replace(LINE_BREAK, "\n"), "heading": item.heading} for item in items]
    doubts = dict(zip(items, map(_doubt, classify(inputs)), strict=True))
    groups = defaultdict(list)
    for item in items:
        groups[item.source, len(item.text).bit_length()].append(item)
    kept = set()
    for group in groups.values():
        kept.update(sorted(group, key=doubts.__getitem__, reverse=True)[: round(len(group) * count / len(items))])
    return [item for item in items if item in kept]


def _doubt(predictions: list[Prediction]) -> float:
    """The expected number of mistakes, scaled down for a text with many opinions, which takes longer to label."""
    scores = [opinion.score for opinion in stated_opinions(predictions)]
    return sum(min(score, 1 - score) for score in scores) / sqrt(len(scores) or 1)
