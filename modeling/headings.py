"""Headings: the question or column name that a text answers, which some models read as context."""

import re
from functools import lru_cache

_MAX_LENGTH = 300
# A name made of these, of single letters and of numbers only says that the column holds text.
_PLAIN_WORD = re.compile(
    r"[a-z]|(?:answer|comment|response|review|text)s?|body|clean(?:ed)?|col(?:umn)?|content|description|en|ended"
    r"|english|feedback|field|free|full|headline|input|item|message|open|optional|original|qid|question|raw|sentence"
    r"|subject|summary|title|translated|tweet|txt|unnamed|value|var|verbatim"
)
_WORD_GAP = re.compile(r"[\s_\ud800-\udfff]+")
_CAMEL_CASE_GAP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def read_heading(heading: object) -> str | None:
    """Return a heading in words, as in "what went well" for "what_went_well", or `None` for a code such as "Q7"."""
    if heading is not None and not isinstance(heading, str):
        raise ValueError(f"the heading is of type {type(heading).__name__}. Pass a string, or None.")
    return _in_words(heading[:_MAX_LENGTH]) if heading else None


@lru_cache(maxsize=1024)  # A file has few headings, and many texts.
def _in_words(heading: str) -> str | None:
    if " " not in heading.strip():  # In a sentence, "iPhone" is one word.
        heading = _CAMEL_CASE_GAP.sub(" ", heading)
    heading = _WORD_GAP.sub(" ", heading).strip()
    words = re.findall(r"[^\W\d]+", heading.lower())
    return None if all(map(_PLAIN_WORD.fullmatch, words)) else heading
