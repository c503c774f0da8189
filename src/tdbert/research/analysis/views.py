"""The t-SNE views of the last layer, and a number for how far apart each one's groups lie."""

from typing import TypedDict

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from sklearn.metrics.pairwise import cosine_similarity
from threadpoolctl import threadpool_limits

from .observing import Observations

POLARITIES = ("negative", "positive")
TEXTS_PER_DOMAIN = 150  # As in the paper.
MAX_POINTS = 1000
NEIGHBOURS = 10
_MAX_GROUPS = 6
_MIN_POINTS_PER_GROUP = 3


class Points(TypedDict):
    x: list[float]
    y: list[float]
    group: list[str]
    words: list[str]
    sentence: list[str]


class View(TypedDict):
    separation: float
    groups_left_out: int
    points: Points


def make_views(seen: Observations, seed: int) -> dict[str, View | None]:
    """Return each view, or `None` for one that the data has no two groups for."""
    # The texts are in random order, so the first of each domain are a fair draw.
    items = seen.items[seen.items.groupby("domain").text.rank(method="dense") <= TEXTS_PER_DOMAIN]
    targets, words, opinions = (items[items["sort"] == sort] for sort in ("target", "word", "opinion"))
    groupings = {
        "targets_by_domain": targets.domain,
        "targets_and_other_words": words.label,
        "targets_by_polarity": targets.label[targets.label.isin(POLARITIES)],
        "opinions_by_polarity": opinions.label[opinions.label.isin(POLARITIES)],
    }
    return {name: _view(seen.vectors[-1], items, groups.head(MAX_POINTS), seed) for name, groups in groupings.items()}


def separation(vectors: np.ndarray, groups: np.ndarray, texts: np.ndarray) -> float:
    """How often a point's nearest neighbours are of its own group: 0 is as by chance, and 1 is always.

    It is measured on the vectors, since t-SNE distorts distances. Points of one text are not each other's neighbours,
    because they share their context. Each group weighs the same, whatever its size.
    """
    similarity = np.where(texts[:, None] == texts, -np.inf, cosine_similarity(vectors - vectors.mean(0)))
    count = min(NEIGHBOURS, np.isfinite(similarity).sum(1).min())
    nearest = np.argsort(-similarity, axis=1, kind="stable")[:, :count]
    shares = pd.Series((groups[nearest] == groups[:, None]).mean(1)).groupby(groups).mean()
    return float((shares.sum() - 1) / (len(shares) - 1))


def _view(vectors: np.ndarray, items: pd.DataFrame, groups: pd.Series, seed: int) -> View | None:
    num_groups, sizes = groups.nunique(), groups.value_counts().head(_MAX_GROUPS)
    groups = groups[groups.isin(sizes.index[sizes >= _MIN_POINTS_PER_GROUP])]
    items, vectors = items.loc[groups.index], vectors[groups.index]
    if groups.nunique() < 2 or items.text.nunique() < 2:
        return None
    with threadpool_limits(1):  # Threads add up their parts in any order, and t-SNE magnifies the last digit.
        tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), metric="cosine", random_state=seed)
        x, y = tsne.fit_transform(vectors).astype(float).round(2).T.tolist()
    words = [words[:80] for words in items.words]
    return {
        "separation": separation(vectors, groups.to_numpy(), items.text.to_numpy()),
        "groups_left_out": num_groups - groups.nunique(),
        "points": {"x": x, "y": y, "group": groups.tolist(), "words": words, "sentence": items.sentence.tolist()},
    }
