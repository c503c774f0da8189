"""Grouping reasons into topics, and finding the topic that each opinion is nearest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..spellings import fold
from .embedding import Embedder
from .reasons import centres_of, cluster, unit
from .topics_file import OTHER, OVERALL, ListedReason, Topic, can_be_written

MAX_FOUND_TOPICS = 18  # Beside "Overall" and "Other".
# Cosines: the mean between two groups of reasons that are one topic, and the least from an opinion to its topic.
_JOIN, _FIT = 0.45, 0.2
_TARGET_WEIGHT, _COUNT_WEIGHT = 0.5, 0.05
_LONGEST_NAME, _CANDIDATES = 30, 30
_CHUNK = 10_000


def find_topics(reasons: Sequence[ListedReason], members: pd.DataFrame, embed: Embedder) -> list[Topic]:
    """Group reasons by their subject, the largest group first, and name each by a target that its opinions have.

    Args:
        reasons: All that were found.
        members: For each opinion that has one, `reason` (an index of `reasons`) and `target`.
        embed: The sentence encoder.
    """
    centres = embed.for_topics(centres_of(reasons, embed))
    sizes = np.bincount(members.reason, minlength=len(reasons))
    groups = pd.Series(sizes).groupby(cluster(centres, _JOIN)).indices.values()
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
    """The commonest target may be the whole thing, as "app" is, so what it means counts for more."""
    counts = targets.dropna().astype(str).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = [name for name in counts.index if 0 < len(name) <= _LONGEST_NAME and can_be_written(name)]
    names = [name for name in names if fold(name) not in (fold(OTHER), fold(OVERALL))][:_CANDIDATES]
    if not names:
        return None
    scores = embed.for_topics(embed(names).vectors) @ centre + _COUNT_WEIGHT * np.log(counts[names].to_numpy())
    name = names[scores.argmax()]
    return name[0].upper() + name[1:]


def nearness(
    vectors: np.ndarray, rows: np.ndarray, targets: pd.Series, topics: Sequence[Topic], embed: Embedder
) -> np.ndarray:
    """Give `[opinions, topics]`: how near each statement and its target are to a topic's name, words or reasons.

    Args:
        vectors: Those of the statements and the targets.
        rows: Each opinion's statement, as a row of `vectors`.
        targets: Each opinion's target, as a row of `vectors`, or missing.
        topics: Of these, "Other" is as near as the least that fits any.
        embed: The sentence encoder.
    """
    hints = [
        np.vstack([embed([topic.name, *topic.words]).vectors, centres_of(topic.reasons, embed)]) for topic in topics
    ]
    firsts, all_hints = np.cumsum([0, *map(len, hints)])[:-1], embed.for_topics(np.vstack(hints))
    cosines = np.empty((len(vectors), len(topics)), np.float16)
    for first in range(0, len(vectors), _CHUNK):
        part = slice(first, first + _CHUNK)
        cosines[part] = np.maximum.reduceat(embed.for_topics(vectors[part]) @ all_hints.T, firsts, axis=1)
    scores, has_target = cosines[rows], targets.notna().to_numpy()
    scores[has_target] += _TARGET_WEIGHT * cosines[targets[has_target].astype(int)]
    scores[has_target] /= 1 + _TARGET_WEIGHT
    scores[:, [fold(topic.name) == fold(OTHER) for topic in topics]] = _FIT
    return scores
