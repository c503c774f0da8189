"""The words of a phrase in their base forms, by which like wordings are told."""

import re
from functools import lru_cache

from .spellings import fold

# In Chinese and Japanese each character counts as a word. So does an emoji.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:'\w+)?|[\u2600-\u27bf\u2b50\U0001f300-\U0001faff]")
_NEGATIONS = (
    r"not|no|never|cannot|without|hardly|barely|nothing|nobody|neither|nor|\w+n ?['’] ?t|n['’]t|dont|didnt|isnt"
)
_NEGATIONS += r"|less(?: than)?|far from|anything but|could(?: have)? been? (?:a bit |much )?more|could be more"
_NEGATIONS += "|doesnt|wasnt|wont|cant|nicht|kein|keine|nie|pas|jamais|nunca|non|não|niet|не|değil|لا|غير"
NEGATION = re.compile(rf"(?<!\w)(?:{_NEGATIONS})(?!\w)(?! only)|不(?![错錯])|没(?!问题)|ない|ません", re.IGNORECASE)
# A negation reaches over a few words, and not past these.
_BREAK = re.compile(r"[,:()，、،：（）]|\b(?:and|because|just|so far|though|since|with|to be)\b", re.IGNORECASE)
_REACH = 3


def base_words(text: str, language: str) -> tuple[str, ...]:
    """Give a phrase's words without case, inflection or punctuation."""
    return tuple(_base(word, language) for word in WORD.findall(fold(text)))


@lru_cache(maxsize=200_000)
def _base(word: str, language: str) -> str:
    import simplemma  # Only this command needs it.

    return simplemma.lemmatize(word, lang=language).casefold() if language != "none" and word.isalpha() else word


def negation_before(words: str) -> str:
    """Give the end of the words before an opinion, from where they negate it. Some corpora leave that unmarked."""
    near = _BREAK.split(words[-60:])[-1]
    for match in NEGATION.finditer(near):
        if len(WORD.findall(near[match.end() :])) < _REACH:
            return near[match.start() :]
    return ""
