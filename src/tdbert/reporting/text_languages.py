"""Which language a report merges words in, for the whole file and for each target."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from tdbert.runtime.languages import MULTILINGUAL_MODEL
from tdbert.runtime.ready import is_ready_name

from .mentions import LeftOut, Mentions
from .spellings import fold, has_dictionary

# Rarer ones are mostly the identifier's mistakes, such as Galician among Portuguese.
_LEAST_SHARE = 0.05


def readable_languages(facts: Mapping[str, Any], language: str | None) -> set[str] | None:
    """Give the languages that the model of some predictions can read, or `None` if there is no known limit."""
    model = facts.get("model")
    if is_ready_name(model):
        return None if model == MULTILINGUAL_MODEL else {"en"}
    # A user may have trained an English encoder on another language, and says so with `language`.
    return {"en", language or "en"} if facts.get("english_encoder") or facts.get("other_languages") else None


def choose_languages(found: Mentions) -> tuple[str, dict[str, str]]:
    """Give the language of most texts, and that of the texts in which each spelling of a target mostly occurs."""
    names = list(found.languages)
    languages = found.rows.language.map(names.__getitem__)
    shares = languages[(languages != "") & (found.rows.left_out == LeftOut.NO)].value_counts(normalize=True)
    common = list(shares.index[shares >= _LEAST_SHARE]) or ["en"]
    spellings = list(found.spellings)
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    if len(common) > 1:
        for spelling, language in zip(found.table.spelling, languages[found.table.row], strict=True):
            votes[fold(spellings[spelling])][language if language in common else common[0]] += 1

    def usable(language: str) -> str:
        return language if has_dictionary(language) else "none"

    by_spelling = {name: usable(votes[fold(name)].most_common(1)[0][0]) for name in spellings if votes.get(fold(name))}
    return usable(common[0]), by_spelling
