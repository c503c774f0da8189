"""Finding the user's own words for topics in opinions, in any inflection."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from ..spellings import fold
from .topics_file import OTHER, OVERALL, Topic, can_be_written

# In Chinese and Japanese each character counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:'\w+)?")


def with_name_as_word(topic: Topic) -> Topic:
    """Add a topic's name to its words, unless it lists reasons: then the name may be only an automatic label."""
    is_word = can_be_written(topic.name) and fold(topic.name) not in map(fold, (OTHER, OVERALL, *topic.words))
    return topic._replace(words=(topic.name, *topic.words)) if is_word and not topic.reasons else topic


def topics_by_words(opinions: pd.DataFrame, topics: Sequence[Topic], language: str) -> np.ndarray:
    """Return the number of the topic whose word each opinion has, or -1.

    The first match wins, searching in this order: the target as written, its merged name, the opinion's words, and
    the statement if there is no target.
    """
    import simplemma  # Only this command needs it.

    @cache
    def base(word: str) -> str:
        return simplemma.lemmatize(word, lang=language).casefold() if language != "none" and word.isalpha() else word

    def words_of(text: str) -> tuple[str, ...]:
        return tuple(map(base, _WORD.findall(fold(text))))

    phrases = [(phrase, at) for at, topic in enumerate(topics) for phrase in topic.words]
    if not phrases:
        return np.full(len(opinions), -1)
    exact = {fold(phrase): at for phrase, at in phrases}
    inflected = {words_of(phrase): at for phrase, at in phrases}
    lengths = sorted({len(words) for words in inflected if words}, reverse=True)

    def topic_of(text: str) -> int | None:
        """The longest phrase wins and, of two as long, the later: a "seat belt" is a belt."""
        words = words_of(text)
        runs = (words[at : at + length] for length in lengths for at in range(len(words) - length, -1, -1))
        return exact.get(fold(text), next((inflected[run] for run in runs if run in inflected), None))

    places = opinions.reindex(columns=["spelling", "target", "opinion"])
    places["statement"] = opinions.statement.where(opinions.target.isna())
    found = np.full(len(opinions), -1)
    for _, texts in places.items():
        undecided = (found < 0) & texts.notna().to_numpy()
        codes, distinct = pd.factorize(texts[undecided])
        found[undecided] = np.array([-1 if at is None else at for at in map(topic_of, distinct)], int)[codes]
    return found
