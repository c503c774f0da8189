"""Ratings as people save them: 4, 4/5, "4.0 out of 5 stars", ★★★★☆, "9 - very likely", or yes and no."""

import math
import re
import unicodedata

from tdbert.files.columns import is_blank
from tdbert.files.quoting import quote

from .placeholders import is_missing

# "1,000" is not taken for 1, nor "4-5" for 4.
_NUMBER = r"\d{1,15}(?:\.\d+|,\d\d?)?"
_RATING = re.compile(
    rf"(?:rated |rating:? )?([-+]?{_NUMBER}(?:e[-+]?0?\d)?)(?: ?stars?)?"
    rf"(?: ?(?:/|out of|of|von|sur|de|su) ?({_NUMBER}))?"
    r"(?: ?(?:stars?|star rating|points?|bubbles|sternen?|étoiles?|estrellas?|stelle|[★⭐*])"
    r"| ?[-–:=(.] ?[^\W\d]\D*)?"
)
_STARS = re.compile(r"([★⭐*]*)(1⁄2)?(☆*)")
_ANSWERS = dict.fromkeys(("yes", "y", "true", "recommended", "👍"), 1.0)
_ANSWERS |= dict.fromkeys(("no", "n", "false", "not recommended", "👎"), 0.0)
_WORDS = {word: str(number) for number, word in enumerate(("one", "two", "three", "four", "five"), 1)}
# With or without a code beside them, as in "6 - Don't know".
_NOT_RATED = re.compile(
    r"\b(?:do(?:n['’]?t| not) know|^not sure|^no opinion|not rated|unrated|no (?:rating|answer|response)"
    r"|not applicable|n/a|prefer not|refused)\b"
)
_YES_OR_NO = "yes or no"


class Ratings:
    """Reads the cells of one column, which must agree on their scale."""

    def __init__(self) -> None:
        self._scale: float | str | None = None
        self._stated_by: object = None  # The first cell that stated a scale.

    @property
    def is_yes_or_no(self) -> bool:
        return self._scale == _YES_OR_NO

    def __call__(self, cell: object) -> float:
        """Return a cell's rating, with 1 for yes and 0 for no, or NaN if it has none."""
        text = " ".join(unicodedata.normalize("NFKC", str(cell)).replace("\ufe0f", "").lower().split())
        if is_blank(cell) or is_missing(text) or _NOT_RATED.search(text):
            return math.nan
        text = _WORDS.get(text) or re.sub(r"^\D+\((\d+)\)$", r"\1", text)  # As in "Excellent (5)".
        scale: float | str | None = None
        if text in _ANSWERS:
            value, scale = _ANSWERS[text], _YES_OR_NO
        elif match := _RATING.fullmatch(text):
            value, scale = _number(match[1]), match[2] and _number(match[2])
        elif match := _STARS.fullmatch(text.replace(" ", "")):
            value = len(match[1]) + (0.5 if match[2] else 0.0)
            scale = float(math.ceil(value) + len(match[3])) if match[3] else None
        else:
            raise ValueError(f"the rating is {quote(cell)}. Make it a number such as 4 or 4/5, yes or no, or empty.")
        if scale is None and value not in (0, 1) and self.is_yes_or_no:
            scale = value  # Any other number conflicts with yes and no, and is refused below.
        if self._scale is None and scale is not None:
            self._scale, self._stated_by = scale, cell
        if scale not in (None, self._scale) or (isinstance(scale, float) and value > scale):
            other = f", and another is {quote(self._stated_by)}" if self._stated_by != cell else ""
            raise ValueError(f"the rating is {quote(cell)}{other}. Put all ratings on one scale.")
        return value


def _number(text: str) -> float:
    return float(text.replace(",", "."))
