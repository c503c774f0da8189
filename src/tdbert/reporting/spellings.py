"""Telling which spellings are one target."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from tdbert.options import OptionError, option

_GAPS = re.compile(r"[\s\-\u2010-\u2015]+")
_LETTER_GAPS = re.compile(r"(?<!\d) | (?!\d)")
_EDGES = " .,;:!?'\"()[]*“”‘«»…¡¿。、"  # Not + or #, which tell C++ from C.
_ENGLISH_EXTRAS = re.compile(r"^(?:the|my|our|their) |'s$")
# Alone, these mean something other than their singular. "Wine glasses" is still "wine glass".
_NOT_PLURALS = {"glasses", "goods", "shorts", "windows", "graphics", "customs", "grounds", "spirits", "ups", "ios"}
# Plurals without an s, and some that the dictionary takes for other words.
_IRREGULAR = {
    "lenses": "lens",
    "shelves": "shelf",
    "knives": "knife",
    "leaves": "leaf",
    "mice": "mouse",
    "feet": "foot",
    "children": "child",
}


def fold(spelling: str) -> str:
    """Return a spelling without its letter case, hyphens and surrounding punctuation."""
    text = unicodedata.normalize("NFKC", spelling).casefold().replace("’", "'")
    return _GAPS.sub(" ", text).strip(_EDGES) or text


def has_dictionary(language: str) -> bool:
    """Whether plurals can be merged in this language."""
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return language in SUPPORTED_LANGUAGES


def check_language(language: str | None) -> None:
    """Refuse a language that has no dictionary."""
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    if language not in (None, "none", *SUPPORTED_LANGUAGES):
        raise OptionError(
            "language",
            f"There is no dictionary for {option('language', language)}. Give none, to merge only by letter case, or "
            f"one of: {', '.join(sorted(SUPPORTED_LANGUAGES))}.",
        )


def base_forms(spellings: Iterable[str], language: str) -> dict[str, str]:
    """Give each spelling a form that it shares with the other spellings of its target."""
    import simplemma  # Only this command needs it.

    folded = {spelling: fold(spelling) for spelling in spellings}
    if language == "none":
        return folded
    lemma = cache(lambda word: simplemma.lemmatize(word, lang=language).casefold() if word.isalpha() else word)
    if language != "en":
        # German tells the noun "Zimmer" from the verb by its capital, which people do not always type.
        case = str.capitalize if language == "de" else str
        return {spelling: " ".join(lemma(case(word)) for word in text.split()) for spelling, text in folded.items()}

    folded = {spelling: _ENGLISH_EXTRAS.sub("", text) or text for spelling, text in folded.items()}
    seen = set(folded.values())

    def singular(text: str) -> str:
        # Only plurals, and only the last word: the dictionary would also make "seating" "seat".
        head, space, word = text.rpartition(" ")
        if word in _IRREGULAR:
            return head + space + _IRREGULAR[word]
        if text in _NOT_PLURALS or len(word) < 3 or word.endswith("ss") or not word.endswith(("s", "men")):
            return text
        # The dictionary lacks "SSDs" and makes "veggy" of "veggies", so a singular that the reviews have comes first.
        is_known = simplemma.is_known(word, lang="en")
        known = head + space + lemma(word) if is_known else text
        is_plural = word[-1] == "s" and (known != text or not is_known)
        if is_plural and text[:-1] in seen and (known == text or known not in seen):
            return text[:-1]
        return known

    # Without gaps, so that "Wi-Fi" is "wifi", but "1 2" is not "12".
    return {spelling: _LETTER_GAPS.sub("", singular(text)) for spelling, text in folded.items()}


def merge_spellings(
    counts: Mapping[str, int], groups: Mapping[str, str], language: str, languages: Mapping[str, str] | None = None
) -> tuple[dict[str, list[str]], list[str]]:
    """Return each target's spellings, commonest first, and the members of `groups` that no review has.

    A group covers its members' other spellings, unless those have a group of their own. A spelling is in `language`,
    unless `languages` gives it another.
    """
    by_language: defaultdict[str, list[str]] = defaultdict(list)
    for spelling in (*counts, *groups):
        by_language[(languages or {}).get(spelling, language)].append(spelling)
    base = {
        spelling: form for code, listed in by_language.items() for spelling, form in base_forms(listed, code).items()
    }
    exact = {fold(member): name for member, name in groups.items()}
    loose = {base[member]: name for member, name in groups.items()}
    merged: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)
    for spelling, _ in Counter(counts).most_common():
        name = exact.get(fold(spelling)) or loose.get(base[spelling])
        merged[name, "" if name else base[spelling]].append(spelling)
    used = {base[spelling] for spelling in counts}
    return (
        {name or spellings[0]: spellings for (name, _), spellings in merged.items()},
        [member for member, name in groups.items() if base[member] not in used and fold(member) != fold(name)],
    )
