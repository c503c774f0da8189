"""The entry point of grouping: from a table of opinions to their reasons and topics."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..spellings import fold
from .business_names import find_business_names
from .embedding import Embedder, Embeddings
from .reasons import Statements, match_reasons
from .topic_words import topics_by_words, with_name_as_word
from .topics import find_topics, nearest_topics
from .topics_file import OTHER, ListedReason, Topic

KINDS = ("problem", "request", "praise")
_ADDRESSEES = re.compile(r"^(?:\.?@\w+[,:]? )+")  # A post starts with the handles that it is sent to.
_FEW_REVIEWS = 200  # A reason needs two reviews in a file with fewer than this, and otherwise three.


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
        opinions: Has the columns `review`, `statement` (its text), `target` (a name, or missing), the opinion's `kind`,
            and `reason_kind`: one of `KINDS`, or missing for a verdict or a neutral opinion, which gets no reason. If
            it has `spelling` (the target as it was written) and `opinion` (its words), the user's words are sought in
            those too.
        embed: The sentence encoder.
        topics: The user's topics and reasons. Without them, all are found in the opinions.
        language: The language in which the user's words are matched in any inflection, or "none".
    """
    is_verdict = opinions.kind.isin(["verdict"])
    business_names = find_business_names(opinions.target, is_verdict)
    # Statements that name a brand would all cluster together. Common nouns do no such harm, and may be a user's topic.
    embed.ignored_names = [name for name in business_names if name[0].isupper()]
    table, embeddings = _embed(opinions, embed)
    verdict_rows = table.row[is_verdict.to_numpy()].to_numpy()
    listed = [reason for topic in topics or () for reason in topic.reasons]
    least_reviews = 2 if table.review.nunique() < _FEW_REVIEWS else 3
    reasons: list[ListedReason] = []
    for kind in KINDS:
        rows = np.flatnonzero(opinions.reason_kind.isin([kind]))
        statements = Statements(table.iloc[rows], embeddings, least_reviews, verdict_rows)
        matches = match_reasons(statements, kind, [*listed, *reasons], embed)
        table.loc[rows, "reason"] = np.where(matches.nearest >= 0, len(reasons) + matches.nearest, -1)
        table.loc[rows, "closeness"] = matches.closeness
        reasons += matches.reasons

    if topics is None:
        members = table[["reason"]].assign(target=table.target.mask(table.target.isin(business_names)))
        topics = find_topics(reasons, members[members.reason >= 0], embed)
    topics = [with_name_as_word(topic) for topic in topics]
    if not any(fold(topic.name) == fold(OTHER) for topic in topics):
        topics.append(Topic(OTHER))
    by_words = topics_by_words(opinions, topics, language)
    opinion_topics = np.where(by_words >= 0, by_words, nearest_topics(table, embeddings.vectors, topics, embed))
    topics = _with_reasons(topics, reasons, table.reason, opinion_topics)

    # An opinion's topic comes from the user's words, or else from its reason, or else from its embedding.
    lines = _reasons_table(reasons, topics, listed)
    counted = lines.reindex(table.reason)
    numbers = counted.topic.cat.codes.to_numpy()
    nearest = nearest_topics(table, embeddings.vectors, topics, embed)
    numbers = np.select([by_words >= 0, numbers >= 0], [by_words, numbers], nearest)
    found = {
        "reason": counted.name.array,
        "closeness": np.where(counted.name.notna(), table.closeness, np.nan),
        "topic": pd.Categorical.from_codes(numbers, dtype=lines.topic.dtype),
    }
    different = lines.drop_duplicates("name").astype({"name": object, "topic": object}).reset_index(drop=True)
    return Grouping(pd.DataFrame(found, index=opinions.index), different, topics)


def _embed(opinions: pd.DataFrame, embed: Embedder) -> tuple[pd.DataFrame, Embeddings]:
    """Return a table of the opinions, as yet without reasons, and the embeddings that its rows refer to."""
    (codes, statements), (target_codes, targets) = opinions.statement.factorize(), opinions.target.factorize()
    # A statement may become an example in the topics file, which has a reason on each line and | between examples.
    texts = [_ADDRESSEES.sub("", " ".join(statement.replace("|", "/").split())) for statement in statements]
    rows, embeddings = embed.remember([*texts, *targets])
    columns = {
        "review": opinions.review.to_numpy(),
        "text": pd.Series(np.array(texts, object)[codes], dtype=object),
        "target": opinions.target.array,
        "row": rows[codes],
        "target_row": rows[np.where(target_codes >= 0, len(texts) + target_codes, codes)],
    }
    return pd.DataFrame(columns).assign(reason=-1, closeness=np.nan), embeddings


def _with_reasons(
    topics: list[Topic], reasons: list[ListedReason], numbers: pd.Series, opinion_topics: np.ndarray
) -> list[Topic]:
    """Put each reason that no topic lists under the commonest of its opinions' topics."""
    placed, topics = {reason for topic in topics for reason in topic.reasons}, list(topics)
    for number, reason in enumerate(reasons):
        if reason not in placed:
            at = np.bincount(opinion_topics[numbers == number]).argmax()
            topics[at] = topics[at]._replace(reasons=(*topics[at].reasons, reason))
    return topics


def _reasons_table(reasons: list[ListedReason], topics: list[Topic], listed: list[ListedReason]) -> pd.DataFrame:
    """Return `name`, `kind`, `topic` and `is_new` by index in `reasons`, without those that the user ignores."""
    topic_of = {reason: topic.name for topic in topics for reason in topic.reasons}
    known = {fold(reason.name): reason.name for reason in reversed(listed) if not reason.is_ignored}
    rows = {
        at: (known.get(fold(line.name), line.name), line.kind, topic_of[line], bool(listed) and line not in listed)
        for at, line in enumerate(reasons)
        if not line.is_ignored
    }
    lines = pd.DataFrame(rows.values(), list(rows), ["name", "kind", "topic", "is_new"])
    return lines.assign(
        name=pd.Categorical(lines.name, lines.name.unique()),
        topic=pd.Categorical(lines.topic, [topic.name for topic in topics]),
    )
