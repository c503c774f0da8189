"""Grouping reasons into topics, and finding the topic that each opinion is nearest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..spellings import fold
from .embedding import Embedder
from .reasons import CHUNK, centres_of, cluster, unit
from .topics_file import OTHER, OVERALL, ListedReason, Topic, can_be_written

MAX_FOUND_TOPICS = 18  # Beside "Overall" and "Other".
# Thresholds on cosine similarity.
_LINKAGE_COSINE = 0.45  # The mean between two groups of reasons, to join them.
_MEMBER_COSINE = 0.15  # From an opinion to a topic, to count under it.
_OVERALL_COSINE = 0.3  # From a topic's name to "Overall", for it to stand for the whole product.
_TARGET_WEIGHT, _COUNT_WEIGHT = 0.33, 0.05
_LONGEST_NAME, _LONGEST_ACRONYM, _CANDIDATES = 30, 4, 30


def find_topics(reasons: Sequence[ListedReason], members: pd.DataFrame, embed: Embedder) -> list[Topic]:
    """Group reasons by their subject, the largest group first, and name each by a target that its opinions have.

    Args:
        reasons: All that were found.
        members: For each opinion that has one, `reason` (an index of `reasons`) and `target`.
        embed: The sentence encoder.
    """
    centres = embed.for_topics(centres_of(reasons, embed))
    sizes = np.bincount(members.reason, minlength=len(reasons))
    groups = pd.Series(sizes).groupby(cluster(centres, _LINKAGE_COSINE)).indices.values()
    found: dict[str, Topic] = {}
    for rows in sorted(groups, key=lambda rows: -sizes[rows].sum()):
        if len(found) == MAX_FOUND_TOPICS:
            break
        targets = members.target[members.reason.isin(rows)]
        if name := _name(targets, unit(sizes[rows] @ centres[rows]), embed):
            topic = found.get(fold(name), Topic(name))  # Two groups with one name are one topic.
            found[fold(name)] = topic._replace(reasons=(*topic.reasons, *(reasons[at] for at in rows)))
    return [*found.values(), Topic(OVERALL), Topic(OTHER)]


def _name(targets: pd.Series, centre: np.ndarray, embed: Embedder) -> str | None:
    """Choose a target as the name, mainly by similarity: the commonest is often the whole product, such as "app"."""
    counts = targets.dropna().astype(str).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = [name for name in counts.index if 0 < len(name) <= _LONGEST_NAME and can_be_written(name)]
    names = [name for name in names if fold(name) not in (fold(OTHER), fold(OVERALL))][:_CANDIDATES]
    if not names:
        return None
    scores = embed.for_topics(embed(names).vectors) @ centre + _COUNT_WEIGHT * np.log(counts[names].to_numpy())
    name = names[scores.argmax()]
    name = name.lower() if name.isupper() and len(name) > _LONGEST_ACRONYM else name
    return name[0].upper() + name[1:]


def nearest_topics(opinions: pd.DataFrame, vectors: np.ndarray, topics: Sequence[Topic], embed: Embedder) -> np.ndarray:
    """Return the topic whose name, words or reasons each statement and its target are nearest, or else "Other".

    Args:
        opinions: Has `row` and `target_row`, which are rows of `vectors`. Without a target, the two are the same.
        vectors: Those of the statements and the targets.
        topics: One of them is "Other".
        embed: The sentence encoder.
    """
    other = [fold(topic.name) for topic in topics].index(fold(OTHER))
    anchors = [embed([topic.name, *topic.words]).vectors for topic in topics]
    for at, topic in enumerate(topics):
        if not topic.words:  # The user's words are enough, and a misplaced reason would attract similar opinions.
            anchors[at] = np.vstack([anchors[at], centres_of(topic.reasons, embed)])
    # A topic for the whole thing, such as "hotel", takes the verdicts, and what fits no other.
    overall = embed([OVERALL]).vectors
    to_overall = embed.for_topics(embed([topic.name for topic in topics]).vectors) @ embed.for_topics(overall)[0]
    to_overall[other] = -1
    leftover = other
    if to_overall.max() >= _OVERALL_COSINE:
        whole = to_overall.argmax()
        anchors[whole] = np.vstack([anchors[whole], overall])
        leftover = other if fold(topics[whole].name) == fold(OVERALL) else whole
    firsts, all_anchors = np.cumsum([0, *map(len, anchors)])[:-1], embed.for_topics(np.vstack(anchors))

    def cosines(rows: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(rows, return_inverse=True)
        return np.maximum.reduceat(embed.for_topics(vectors[distinct]) @ all_anchors.T, firsts, axis=1)[places]

    pairs, places = np.unique(opinions[["row", "target_row"]].to_numpy(), axis=0, return_inverse=True)
    nearest = np.empty(len(pairs), int)
    for first in range(0, len(pairs), CHUNK):
        statements, targets = pairs[first : first + CHUNK].T
        scores = (1 - _TARGET_WEIGHT) * cosines(statements) + _TARGET_WEIGHT * cosines(targets)
        scores[:, other] = _MEMBER_COSINE
        nearest[first : first + CHUNK] = scores.argmax(1)
    return np.where(nearest == other, leftover, nearest)[places.reshape(-1)]
