"""What people and programs put in a cell that has nothing to hold."""

import re
import unicodedata

_MISSING = r"n ?[/\\.]? ?a|none|null|nil|nan|\\n|undefined|blank|empty|not (?:applicable|available|provided|set)"
_NO_ANSWER = (
    r"nothing|no|nope|0|x+|deleted|removed|skipped"
    r"|did not answer|not answered|prefer not to (?:say|answer)"
    r"|no (?:comments?|response|answer|positive|negative)(?: given| provided)?|there are no comments available.*"
)
# Brackets, dashes and the like, as in "#N/A", "<null>" or "--". Emoji and emoticons say something.
_AROUND = " \t\r\n.,!-–—_?#/*<>()[]'\""
_EXCEL_ERRORS = ("#VALUE!", "#REF!", "#NAME?")  # Without their marks, these are answers.
_MAX_LENGTH = 60
_IS_MISSING = re.compile(f"{_MISSING}|")
_IS_NO_ANSWER = re.compile(f"{_MISSING}|{_NO_ANSWER}|")


def is_missing(cell: str) -> bool:
    """Whether a cell stands for no value, as "N/A", "null", "-" and "" do."""
    return len(cell) <= _MAX_LENGTH and bool(_IS_MISSING.fullmatch(_bare(cell)))


def is_no_answer(text: str) -> bool:
    """Whether a whole text says only that there is none. A model would read "N/A" or "Nothing" as a complaint."""
    text = text.strip()
    return len(text) <= _MAX_LENGTH and (text.upper() in _EXCEL_ERRORS or bool(_IS_NO_ANSWER.fullmatch(_bare(text))))


def _bare(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().strip(_AROUND).split())
