"""The forms of each word in the reviews, so that a search for "freeze" finds "froze" and "freezing"."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from tdbert.reporting.spellings import has_dictionary

_WORD = re.compile(r"[^\W\d_]{2,30}")
# Each dictionary takes time and memory to load.
_MAX_LANGUAGES = 3
# The English dictionary leaves "billing" and "fitting" as they are, and makes "cancell" of "cancelled".
_ENGLISH_ENDING = re.compile(r"(?<=\w{3})(?:(?<=(\w))\1(?:ing)?|(?<=\w{4})ing)$")


def find_word_forms(reviews: pd.DataFrame, names: Sequence[str], language: str) -> list[list[str]]:
    """Return the families of words in the reviews and in some `names`. A review with no language is in `language`."""
    if language == "none":
        return []
    languages = reviews.language.astype(object).fillna(language)
    families: list[list[str]] = []
    for code in filter(has_dictionary, languages.value_counts().index[:_MAX_LANGUAGES]):
        words: set[str] = set()
        for text in (*reviews.text[languages == code], *names):
            words.update(_WORD.findall(text.lower()))
        families += _group_by_lemma(words, code)
    return sorted(families)


def _group_by_lemma(words: set[str], language: str) -> list[list[str]]:
    import simplemma  # Slow to import, and only the report needs it.

    lemmas = {word: simplemma.lemmatize(word, lang=language).lower() for word in words}
    known = set(lemmas.values())
    families: defaultdict[str, set[str]] = defaultdict(set)
    for word, lemma in lemmas.items():
        stem = _ENGLISH_ENDING.sub("", lemma) if language == "en" else lemma
        families[stem if stem in known else lemma] |= {word, lemma}
    return [sorted(forms) for forms in families.values() if len(forms) > 1]
