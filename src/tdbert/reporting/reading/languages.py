"""Which language each text is in, which the model can read, and in which a target's plurals are merged."""

from collections.abc import Mapping

import pandas as pd

from tdbert.options import OptionError, option
from tdbert.reporting.spellings import fold, has_dictionary
from tdbert.runtime.languages import MULTILINGUAL_MODEL, language_of
from tdbert.runtime.ready import is_ready_name

# Rarer ones are mostly the identifier's mistakes, such as Galician among Portuguese.
_LEAST_SHARE = 0.05
_SAMPLE = 2000


def readable_languages(facts: Mapping[str, object], language: str | None) -> set[str] | None:
    """Return the languages that the model of some predictions can read, or `None` if there is no known limit."""
    model = facts.get("model")
    if is_ready_name(model):
        return None if model == MULTILINGUAL_MODEL else {"en"}
    # A user may have trained an English encoder on another language, and says so with `language`.
    return {"en", language or "en"} if facts.get("english_encoder") or facts.get("other_languages") else None


def refuse_language() -> OptionError:
    """Make the error for a file of which the model can read nothing."""
    cure = f"Use {option('model', MULTILINGUAL_MODEL)}."
    return OptionError("model", "No review is in English, which is all that this model reads.", cure)


def identify_languages(texts: pd.Series, include_rare: bool) -> pd.Series:
    """Return each text's language. If a sample is all in one, the rest are left missing, which saves most of the time.

    Without `include_rare`, a sample counts as one language even if a few of its texts are in others.
    """
    sample = texts if len(texts) <= _SAMPLE else texts.sample(_SAMPLE, random_state=0)
    languages = sample.map(language_of).astype(object)
    if len(sample) < len(texts) and (languages.nunique() if include_rare else len(_common(languages))) > 1:
        # One at a time: `Series.map` would first copy every text into a Python string.
        return pd.Series([language_of(text) for text in texts], texts.index, object)
    return languages.reindex(texts.index)


def choose_dictionaries(reviews: pd.DataFrame, opinions: pd.DataFrame) -> tuple[str, dict[str, str]]:
    """Return the language of most reviews, and that of the reviews in which each spelling of a target mostly occurs."""
    common = _common(reviews.language) or ["en"]
    usable = {language: language if has_dictionary(language) else "none" for language in common}
    if len(common) == 1:
        return usable[common[0]], {}
    named = opinions[opinions.spelling.notna()]
    languages = named.review.map(reviews.language).astype(object)
    folded = {spelling: fold(spelling) for spelling in named.spelling.unique()}
    votes = pd.DataFrame({"form": named.spelling.map(folded), "language": languages.where(languages.isin(common))})
    winners = votes.fillna(common[0]).value_counts().reset_index().drop_duplicates("form").set_index("form").language
    return usable[common[0]], {spelling: usable[winners[form]] for spelling, form in folded.items()}


def _common(languages: pd.Series) -> list[str]:
    shares = languages.value_counts(normalize=True)
    return list(shares.index[shares >= _LEAST_SHARE])
