"""The way in: from a table of opinions to their reasons and topics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..spellings import fold
from .embedding import Embedder
from .reasons import Statements, assign, centres_of, find_reasons, merit
from .topic_words import topics_by_words, with_name_as_word
from .topics import find_topics, nearness
from .topics_file import OTHER, ListedReason, Topic

KINDS = ("problem", "request", "praise")
_FEW_REVIEWS = 200  # In a file of fewer, two reviews make a reason. Otherwise it takes three.


class Grouping(NamedTuple):
    """What `group_opinions` finds.

    Attributes:
        opinions: With the index of the table that was given: `reason` (a name, or missing), `closeness` to that reason
            (the highest make the best quotes) and `topic` (never missing). The names are categorical.
        reasons: A row for each reason: `name` (unique), `kind`, `topic` and `is_new`.
        topics: The topics with their reasons, the new ones included, for `write_topics`.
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
            one of `KINDS`, or missing for a verdict or a neutral opinion, which gets no reason. If it has `spelling`
            (the target as it was written) and `opinion` (its words), the user's words are sought in those too.
        embed: The sentence encoder.
        topics: The user's topics and reasons. Without them, all are found in the opinions.
        language: The language in which the user's words are matched in any inflection, or "none".
    """
    # A statement may become an example in the topics file, which has a reason on each line and | between examples.
    texts = [" ".join(text.replace("|", "/").split()) for text in opinions.statement]
    target_codes, targets = pd.factorize(opinions.target)
    rows, embeddings = embed.remember([*texts, *targets])
    rows, target_rows = rows[: len(texts)], pd.Series(rows[len(texts) :]).reindex(target_codes)
    table = pd.DataFrame({"review": opinions.review.to_numpy(), "text": texts, "row": rows})
    by_kind = {kind: Statements(table[opinions.reason_kind.isin([kind]).to_numpy()], embeddings) for kind in KINDS}

    listed = [reason for topic in topics or () for reason in topic.reasons]
    reasons, numbers, closeness = _reasons(by_kind, listed, len(table), table.review.nunique(), embed)
    if topics is None:
        members = pd.DataFrame({"reason": numbers, "target": opinions.target.to_numpy()})
        topics = find_topics(reasons, members[numbers >= 0], embed)
    topics = [with_name_as_word(topic) for topic in topics]
    if not any(fold(topic.name) == fold(OTHER) for topic in topics):
        topics.append(Topic(OTHER))

    # A reason that no topic lists goes to the one that most of its opinions would go to alone.
    by_words = topics_by_words(opinions, topics, language)

    def place(topics: Sequence[Topic]) -> np.ndarray:
        nearest = nearness(embeddings.vectors, rows, target_rows, topics, embed).argmax(1)
        return np.where(by_words >= 0, by_words, nearest)

    places = place(topics)
    placed = {reason for topic in topics for reason in topic.reasons}
    added: list[list[ListedReason]] = [[] for _ in topics]
    for number, reason in enumerate(reasons):
        if reason not in placed and (numbers == number).any():
            added[np.bincount(places[numbers == number]).argmax()].append(reason)
    topics = [topic._replace(reasons=(*topic.reasons, *more)) for topic, more in zip(topics, added, strict=True)]
    return _tabulate(opinions.index, topics, reasons, listed, numbers, closeness, place(topics), by_words >= 0)


def _reasons(
    by_kind: dict[str, Statements], listed: list[ListedReason], opinions: int, reviews: int, embed: Embedder
) -> tuple[list[ListedReason], np.ndarray, np.ndarray]:
    """Give the listed reasons and the new ones, each opinion's index in those or -1, and its closeness."""
    reasons, taken = list(listed), {fold(reason.name) for reason in listed}
    numbers, closeness = np.full(opinions, -1), np.full(opinions, np.nan)
    for kind, statements in by_kind.items():
        known = centres_of([reason for reason in listed if reason.kind == kind], embed)
        reasons += find_reasons(statements, kind, known, taken, 2 if reviews < _FEW_REVIEWS else 3)
        of_kind = np.flatnonzero([reason.kind == kind for reason in reasons])
        nearest, cosines = assign(statements, centres_of([reasons[at] for at in of_kind], embed))
        members = statements.table.index[nearest >= 0]
        numbers[members], closeness[members] = of_kind[nearest[nearest >= 0]], merit(statements, cosines)[nearest >= 0]
    return reasons, numbers, closeness


def _tabulate(
    index: pd.Index,
    topics: list[Topic],
    reasons: list[ListedReason],
    listed: list[ListedReason],
    numbers: np.ndarray,
    closeness: np.ndarray,
    places: np.ndarray,
    is_by_words: np.ndarray,
) -> Grouping:
    known = {fold(reason.name) for reason in listed}
    lines = pd.DataFrame(
        [
            (fold(reason.name), reason.name, reason.kind, topic.name, bool(known) and fold(reason.name) not in known)
            for topic in topics
            for reason in topic.reasons
            if not reason.is_ignored
        ],
        columns=["key", "name", "kind", "topic", "is_new"],
    )
    table = lines.drop_duplicates("key").set_index("key")  # Lines with one name are one reason.
    keys = pd.Series([None if reason.is_ignored else fold(reason.name) for reason in reasons], dtype=object)
    found = table.reindex(keys.reindex(numbers))
    names = [topic.name for topic in topics]
    topic = np.where(found.topic.notna() & ~is_by_words, found.topic, np.array(names, object)[places])
    columns = {
        "reason": pd.Categorical(found.name, table.name),
        "closeness": np.where(found.name.notna(), closeness, np.nan),
        "topic": pd.Categorical(topic, names),
    }
    return Grouping(pd.DataFrame(columns, index=index), table.reset_index(drop=True), topics)
