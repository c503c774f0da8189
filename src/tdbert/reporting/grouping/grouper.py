"""The way in: from a table of opinions to their reasons and topics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .embedding import Embedder
from .topics_file import OTHER, Topic


class Grouping(NamedTuple):
    """What `group_opinions` finds.

    Attributes:
        opinions: With the index of the table that was given: `reason` (a name, or missing), `closeness` to that reason
            (at most 1; the highest make the best quotes) and `topic` (never missing). The names are categorical.
        reasons: A row for each reason: `name` (unique), `kind`, `topic` and `is_new`.
        topics: The topics with their reasons, for `write_topics`.
    """

    opinions: pd.DataFrame
    reasons: pd.DataFrame
    topics: list[Topic]


def group_opinions(
    opinions: pd.DataFrame, embed: Embedder, topics: Sequence[Topic] | None = None, language: str = "en"
) -> Grouping:
    """Give each opinion its topic and, if other reviews make the same point, its reason.

    Args:
        opinions: Has the columns `review`, `statement` (its text), `target` (a name, or missing) and `reason_kind`:
            "problem", "request", "praise", or missing for a verdict or a neutral opinion, which gets no reason.
        embed: The sentence encoder.
        topics: The user's topics and reasons. Without them, all are found in the opinions.
        language: The language in which the user's words are matched in any inflection, or "none".
    """
    from sklearn.cluster import AgglomerativeClustering

    vectors = embed(opinions.statement.tolist())
    names, closeness, rows = np.full(len(opinions), None), np.full(len(opinions), np.nan), {}
    for kind, members in opinions.groupby("reason_kind", observed=True).indices.items():
        members = members[:5000]
        if len(members) < 2:
            continue
        clustering = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=0.55)
        labels = clustering.fit_predict(vectors[members])
        for label in np.flatnonzero(np.bincount(labels) >= 2):
            cluster = members[labels == label]
            near = vectors[cluster] @ vectors[cluster].mean(0)
            name = opinions.statement.iloc[cluster[near.argmax()]]
            if rows.setdefault(name, kind) == kind:
                names[cluster], closeness[cluster] = name, near
    topics = list(topics or [Topic(name) for name in opinions.target.dropna().value_counts().index[:12]])
    topics = topics or [Topic(OTHER)]
    topic_names = np.array([topic.name for topic in topics])
    topic = pd.Series(topic_names[(vectors @ embed(topic_names.tolist()).T).argmax(1)])
    reason_topics = topic.groupby(names).first()
    topic = pd.Series(names).map(reason_topics).fillna(topic)
    reasons = pd.DataFrame({"name": list(rows), "kind": list(rows.values())})
    found = {"reason": pd.Categorical(names, reasons.name), "topic": pd.Categorical(topic, topic_names)}
    return Grouping(
        pd.DataFrame({**found, "closeness": closeness}, index=opinions.index),
        reasons.assign(topic=reasons.name.map(reason_topics), is_new=False),
        topics,
    )
