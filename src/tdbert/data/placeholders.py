"""Recognising placeholders for a missing value or answer, such as "N/A" and "No comment"."""

import re
import unicodedata

_MISSING = r"n ?[/\\.]? ?a|none|null|nil|nan|\\n|undefined|blank|empty|not (?:applicable|available|provided|set)"
_NO_ANSWER = (
    r"nothing|no|nope|0|x+|deleted|removed|skipped"
    r"|did not answer|not answered|prefer not to (?:say|answer)"
    r"|no (?:comments?|response|answer|positive|negative)(?: given| provided)?|there are no comments available.*"
)
# Stripped before matching, as in "#N/A", "<null>" or "--". Emoji and emoticons are kept, since they carry sentiment.
_AROUND = " \t\r\n.,!-–—_?#/*<>()[]'\""
_EXCEL_ERRORS = ("#VALUE!", "#REF!", "#NAME?")  # Matched with their punctuation: "Value" alone is a real answer.
_MAX_LENGTH = 60
_IS_MISSING = re.compile(f"{_MISSING}|")
_IS_NO_ANSWER = re.compile(f"{_MISSING}|{_NO_ANSWER}|")


def is_missing(cell: str) -> bool:
    """Whether a cell stands for no value, as "N/A", "null", "-" and "" do."""
    return len(cell) <= _MAX_LENGTH and bool(_IS_MISSING.fullmatch(_bare(cell)))


def is_no_answer(text: str) -> bool:
    """Whether a text is only a placeholder such as "N/A" or "Nothing", which a model would read as a complaint."""
    text = text.strip()
    return len(text) <= _MAX_LENGTH and (text.upper() in _EXCEL_ERRORS or bool(_IS_NO_ANSWER.fullmatch(_bare(text))))


def _bare(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().strip(_AROUND).split())
