"""Finding the points that many statements make, and the statements that make each.

A reason is defined by a few examples, and a statement belongs to the reason whose examples it is nearest. So the lines
of a topics file are all that is needed to count the same reasons again, in these reviews or in later ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ..spellings import fold
from .embedding import Embedder, Embeddings
from .topics_file import ListedReason

MAX_CLUSTERED, MAX_FOUND, EXAMPLES = 5000, 100, 8
# Cosines: the mean between two clusters that are joined, from a statement to its reason's centre, and between two
# centres that stand for the same point.
_JOIN, _FIT, _SAME = 0.45, 0.6, 0.8
_MAKES_POINT, _MAY_MAKE_POINT = 0.5, 0.2
_HEADLINE_WEIGHT, _LONG = 0.05, 80
_CHUNK = 10_000


class Statements(NamedTuple):
    """The statements of one kind: a table with `review`, `text` and `row`, which is a row of `embeddings`."""

    table: pd.DataFrame
    embeddings: Embeddings


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def cluster(vectors: np.ndarray, cosine: float) -> np.ndarray:
    """Number the clusters of average linkage, which joins two while their members' mean cosine is this or more."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), int)
    distances = squareform(1 - vectors @ vectors.T, checks=False).clip(0)
    return fcluster(linkage(distances, "average"), 1 - cosine, "distance") - 1


def centres_of(reasons: Sequence[ListedReason], embed: Embedder) -> np.ndarray:
    """Give the mean direction of each reason's examples."""
    examples = [reason.examples or (reason.name,) for reason in reasons]
    vectors = embed([text for texts in examples for text in texts]).vectors.astype(np.float32)
    return unit(np.add.reduceat(vectors, np.cumsum([0, *map(len, examples)], dtype=int)[:-1]))


def assign(statements: Statements, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each statement's nearest centre, or -1 if it fits none, and its cosine with it."""
    rows, (vectors, makes_point, _) = statements.table.row.to_numpy(), statements.embeddings
    nearest, cosines = np.full(len(rows), -1), np.zeros(len(rows), np.float32)
    for first in range(0, len(rows) if len(centres) else 0, _CHUNK):
        part = slice(first, first + _CHUNK)
        table = vectors[rows[part]].astype(np.float32) @ centres.T
        nearest[part], cosines[part] = table.argmax(1), table.max(1)
    return np.where((cosines >= _FIT) & (makes_point[rows] >= _MAY_MAKE_POINT), nearest, -1), cosines


def merit(statements: Statements, cosines: np.ndarray) -> np.ndarray:
    """Score statements as quotes and names: near their reason's centre, and whole."""
    is_headline = statements.embeddings.is_headline[statements.table.row].astype(np.float32)
    return cosines + _HEADLINE_WEIGHT * np.log(is_headline.clip(1e-3))


def find_reasons(
    statements: Statements, kind: str, listed: np.ndarray, taken: set[str], least_reviews: int
) -> list[ListedReason]:
    """Find the reasons that are not listed already, the largest first.

    Args:
        statements: Those of one kind.
        kind: That kind.
        listed: The centres of the user's reasons.
        taken: The folded names that other reasons have. The new ones are added to it.
        least_reviews: How many reviews must make a point.
    """
    table, embeddings = statements
    sample = table[embeddings.makes_point[table.row] >= _MAKES_POINT].drop_duplicates(["review", "row"])
    sample = sample.sort_values("row", kind="stable")  # So that the order of the reviews changes nothing.
    if len(sample) > MAX_CLUSTERED:
        sample = sample.sample(MAX_CLUSTERED, random_state=0)
    vectors = embeddings.vectors[sample.row].astype(np.float32)
    reviews = sample.review.to_numpy()

    def large(labels: np.ndarray) -> list[np.ndarray]:
        groups = [rows for label, rows in pd.Series(labels).groupby(labels).indices.items() if label >= 0]
        return sorted((rows for rows in groups if len(set(reviews[rows])) >= least_reviews), key=len, reverse=True)

    def centres(groups: list[np.ndarray]) -> np.ndarray:
        return unit(np.array([vectors[rows].mean(0) for rows in groups]).reshape(-1, vectors.shape[1]))

    # Linkage leaves one point in pieces where its wordings vary much, but the pieces have nearly the same centre.
    pieces = large(cluster(vectors, _JOIN))
    groups = [
        np.concatenate([pieces[at] for at in joined])
        for joined in pd.Series(range(len(pieces))).groupby(cluster(centres(pieces), _SAME)).indices.values()
    ]
    groups = large(assign(Statements(sample, embeddings), centres(groups))[0])[:MAX_FOUND]

    found = []
    for rows, centre in zip(groups, centres(groups), strict=True):
        members = Statements(sample.iloc[rows], embeddings)
        if (listed @ centre).max(initial=0) < _SAME and (name := _name(members, vectors[rows] @ centre, taken)):
            taken.add(fold(name))
            found.append(ListedReason(name, kind, _examples(members.table.text.tolist(), vectors[rows], centre)))
    return found


def _name(members: Statements, cosines: np.ndarray, taken: set[str]) -> str | None:
    for at in np.argsort(-merit(members, cosines), kind="stable"):
        text = members.table.text.iloc[at].strip(" .,;:!-–—…。、！")
        if text and fold(text) not in taken:
            text = text.lower() if text.isupper() else text
            return text[0].upper() + text[1:]
    return None


def _examples(texts: list[str], vectors: np.ndarray, centre: np.ndarray) -> tuple[str, ...]:
    """Choose statements one at a time, each the one that brings their mean nearest to the centre."""
    penalties = np.array([0.02 if len(text) > _LONG else 0.0 for text in texts])
    chosen, total = [], np.zeros_like(centre)
    while len(chosen) < EXAMPLES and np.isfinite(penalties).any():
        best = int((unit(total + vectors) @ centre - penalties).argmax())
        chosen.append(texts[best])
        total += vectors[best]
        penalties[[text.lower() == texts[best].lower() for text in texts]] = np.inf
    return tuple(chosen)
