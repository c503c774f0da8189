"""Finding the points that many statements make, and the statements that make each.

A reason is defined by a few examples, and a statement belongs to the reason whose examples it is nearest. So the lines
of a topics file are all that is needed to count the same reasons again, in these reviews or in later ones.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from ..spellings import fold
from .embedding import Embedder, Embeddings
from .topics_file import MAX_REASONS, ListedReason

MAX_CLUSTERED, MAX_FOUND, EXAMPLES = 5000, 100, 8
# Thresholds on cosine similarity.
_LINKAGE_COSINE = 0.35  # The mean between two clusters, to join them.
_MEMBER_COSINE = 0.5  # From a statement to a reason's centre, to count under it.
_SAME_POINT_COSINE = 0.7  # Between two centres, to be one reason.
# Thresholds on `Embeddings.makes_point`.
_MAKES_POINT = 0.75  # For a statement to be clustered.
_MAY_MAKE_POINT = 0.3  # For a statement to count under a reason.
_IS_CONCRETE = 0.88  # A reason with a lower mean is vague.
_VERDICTS_PER_MEMBER = 0.3
_HEADLINE_WEIGHT, _RARITY_WEIGHT, _LONG_NAME, _LONG_EXAMPLE = 0.15, 0.03, 45, 80
CHUNK, _ROWS = 10_000, 256


class Statements(NamedTuple):
    """The statements of one kind.

    Attributes:
        table: Has `review`, `text`, and `row`, which is a row of `embeddings`.
        least_reviews: How many reviews must make a point for it to be a reason.
        verdict_rows: The row of `embeddings` of each bare verdict in the file.
    """

    table: pd.DataFrame
    embeddings: Embeddings
    least_reviews: int
    verdict_rows: np.ndarray


class Matches(NamedTuple):
    """Reasons and, for each statement, the index of its reason (or -1) and its similarity to that reason."""

    reasons: list[ListedReason]
    nearest: np.ndarray
    closeness: np.ndarray


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def cluster(vectors: np.ndarray, cosine: float) -> np.ndarray:
    """Return each vector's cluster, by average linkage. Two clusters join if their mean cosine is at least `cosine`."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), int)
    # SciPy's condensed distance matrix. Computing it in blocks is several times as fast as row by row.
    blocks = (vectors[first : first + _ROWS] @ vectors[first:].T for first in range(0, len(vectors), _ROWS))
    distances = (1 - np.concatenate([row[at + 1 :] for block in blocks for at, row in enumerate(block)])).clip(0)
    return fcluster(linkage(distances, "average"), 1 - cosine, "distance") - 1


def centres_of(reasons: Sequence[ListedReason], embed: Embedder) -> np.ndarray:
    """Return the mean direction of each reason's examples."""
    examples = [reason.examples or (reason.name,) for reason in reasons]
    vectors = embed([text for texts in examples for text in texts]).vectors.astype(np.float32)
    return unit(np.add.reduceat(vectors, np.cumsum([0, *map(len, examples)], dtype=int)[:-1]))


def nearest_centres(vectors: np.ndarray, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the centre that each of these rows of `vectors` is nearest, or -1 if it fits none."""
    rows, places = np.unique(rows, return_inverse=True)
    nearest = np.full(len(rows), -1)
    for first in range(0, len(rows) if len(centres) else 0, CHUNK):
        cosines = vectors[rows[first : first + CHUNK]].astype(np.float32) @ centres.T
        nearest[first : first + CHUNK] = np.where(cosines.max(1) >= _MEMBER_COSINE, cosines.argmax(1), -1)
    return nearest[places]


def assign(statements: Statements, centres: np.ndarray) -> np.ndarray:
    """Return each statement's nearest centre, or -1 if it fits none or makes no point."""
    (vectors, makes_point, _), rows = statements.embeddings, statements.table.row.to_numpy()
    return np.where(makes_point[rows] >= _MAY_MAKE_POINT, nearest_centres(vectors, rows, centres), -1)


def match_reasons(statements: Statements, kind: str, listed: list[ListedReason], embed: Embedder) -> Matches:
    """Count the statements of one kind under the user's reasons, and under new ones for the points that those lack.

    `listed` may have reasons of other kinds, whose names a new one does not take.
    """
    table, known = statements.table, [reason for reason in listed if reason.kind == kind]
    found = find_reasons(statements, kind, centres_of(known, embed), {fold(reason.name) for reason in listed})
    found = found[: max(MAX_REASONS - len(listed), 0)]  # `read_topics` refuses a file with more.
    are_worth_naming = _are_worth_naming(statements, centres_of([*known, *found], embed))
    reasons = [*known, *compress(found, are_worth_naming[len(known) :])]
    centres = centres_of(reasons, embed)
    nearest, closeness = assign(statements, centres), np.full(len(table), np.nan, np.float32)
    # The best quotes are typical of their reason, and say what its name says.
    for at, direction in enumerate((centres + embed([reason.name for reason in reasons]).vectors) / 2):
        closeness[nearest == at] = statements.embeddings.vectors[table.row[nearest == at]] @ direction
    return Matches(reasons, nearest, closeness)


def _are_worth_naming(statements: Statements, centres: np.ndarray) -> np.ndarray:
    """A reason needs enough reviews. A vague one that lies among verdicts, as "app is annoying" does, is a verdict."""
    table, embeddings, least_reviews, verdict_rows = statements
    members = table.assign(makes_point=embeddings.makes_point[table.row].astype(float))
    by_centre = members.groupby(assign(statements, centres))
    verdicts = pd.Series(nearest_centres(embeddings.vectors, verdict_rows, centres)).value_counts()
    is_among_verdicts = verdicts.reindex(by_centre.size().index) >= _VERDICTS_PER_MEMBER * by_centre.size()
    is_verdict = is_among_verdicts & (by_centre.makes_point.mean() < _IS_CONCRETE)
    is_worth_it = (by_centre.review.nunique() >= least_reviews) & ~is_verdict
    return is_worth_it.reindex(range(len(centres)), fill_value=False).to_numpy()


def find_reasons(statements: Statements, kind: str, known: np.ndarray, taken: set[str]) -> list[ListedReason]:
    """Find the reasons that match none of the `known` centres, the largest first, under names not yet `taken`."""
    table, embeddings, least_reviews, _ = statements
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

    # A point with varied wording splits into several clusters with nearly the same centre, so cluster the centres too.
    pieces = large(cluster(vectors, _LINKAGE_COSINE))
    groups = [
        np.concatenate([pieces[at] for at in joined])
        for joined in pd.Series(range(len(pieces)))
        .groupby(cluster(centres(pieces), _SAME_POINT_COSINE))
        .indices.values()
    ]
    groups = large(assign(statements._replace(table=sample), centres(groups)))[:MAX_FOUND]

    found, taken = [], set(taken)
    for rows, centre in zip(groups, centres(groups), strict=True):
        texts, is_headline = sample.text.iloc[rows].tolist(), embeddings.is_headline[sample.row.iloc[rows]]
        merits = vectors[rows] @ centre + _HEADLINE_WEIGHT * np.log(is_headline.astype(float).clip(1e-3))
        if (known @ centre).max(initial=0) < _SAME_POINT_COSINE and (name := _name(texts, merits, taken)):
            taken.add(fold(name))
            found.append(ListedReason(name, kind, _examples(texts, vectors[rows], centre)))
    return found


def _name(texts: list[str], merits: np.ndarray, taken: set[str]) -> str | None:
    """Name a reason by its best statement that is not `taken`, penalising long ones and rare words."""
    excess = np.array([max(len(text) / _LONG_NAME - 1, 0) for text in texts])
    for at in np.argsort(0.2 * excess + _RARITY_WEIGHT * _rarities(texts) - merits, kind="stable"):
        text = texts[at].strip(" .,;:!-–—…。、！")
        if text and fold(text) not in taken:
            text = text.lower() if text.isupper() else text
            return text[0].upper() + text[1:]
    return None


def _rarities(texts: list[str]) -> np.ndarray:
    """Return how rare each text's rarest word is among them all. A name must not claim a detail that few texts have."""
    stems = [{word[:4] for word in re.findall(r"\w{3,}", text.lower())} for text in texts]
    counts = Counter(stem for text_stems in stems for stem in text_stems)
    return np.log([len(texts) / min((counts[stem] for stem in text_stems), default=1) for text_stems in stems])


def _examples(texts: list[str], vectors: np.ndarray, centre: np.ndarray) -> tuple[str, ...]:
    """Choose statements one at a time, each the one that brings their mean nearest to the centre."""
    penalties = np.array([0.02 if len(text) > _LONG_EXAMPLE else 0.0 for text in texts])
    chosen: list[str] = []
    total = np.zeros_like(centre)
    while len(chosen) < EXAMPLES and np.isfinite(penalties).any():
        best = int((unit(total + vectors) @ centre - penalties).argmax())
        chosen.append(texts[best])
        total += vectors[best]
        penalties[[text.lower() == texts[best].lower() for text in texts]] = np.inf
    return tuple(chosen)
