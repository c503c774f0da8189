"""Which values of a column of ratings are on its scale. Surveys use others as codes, such as 99 for "don't know"."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from tdbert.options import OptionError, option

_SCALE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:-|–|to|\.\.|,|:)\s*\+?(-?\d+(?:\.\d+)?)\s*")
# On a scale up to 5, these are codes for a missing answer. On a scale up to 10, they are ratings.
SHORT_SCALE_CODES = {7, 8, 9}
_USUAL_CODES = {11, 55, 66, 77, 88, 96, 97, 98, 99}
# Values as rare as this are taken for typos, and do not extend the scale.
_TYPO_SHARE = 0.02


class Scale(NamedTuple):
    """The worst and the best rating, as the user states them."""

    worst: float
    best: float

    def holds(self, rating: float) -> bool:
        return min(self) <= rating <= max(self)


def read_scale(typed: str | None) -> Scale | None:
    if typed is None:
        return None
    match = _SCALE.fullmatch(str(typed))
    if not match or float(match[1]) == float(match[2]):
        cure = "Give the worst and the best rating: 1-5, or 5-1 if 1 is best."
        raise OptionError("rating_scale", f"{option('rating_scale')} is {typed!r}. {cure}")
    return Scale(float(match[1]), float(match[2]))


def find_codes(counts: Counter[float]) -> set[float]:
    """Infer the scale from each value's count, and return the values outside it, such as 99 among ratings of 1-5."""
    top = _top_of_scale(counts)
    highest = max((value for value in counts if value <= top), default=0)
    # A scale that runs below zero runs as far above it, though its top may be unused.
    bottom = -highest if -highest in counts else 0
    if highest <= 2 and 0 in counts and -1 in counts:
        bottom = -3
    codes = {value for value in counts if not bottom <= value <= top}
    return codes if codes < counts.keys() else set()


def _top_of_scale(counts: Counter[float]) -> float:
    def share(low: float, high: float, *, but: Collection[int] = ()) -> float:
        inside = (count for value, count in counts.items() if low < value <= high and value not in but)
        return sum(inside) / counts.total()

    if len([value for value in counts if value > 100]) > 5:
        return max(counts)
    beyond_ten = [value for value in counts if 10 < value <= 100 and value not in _USUAL_CODES]
    if len(beyond_ten) > 5 or share(10, 100, but=_USUAL_CODES) > 10 * _TYPO_SHARE:
        return 20 if share(20, 100, but=_USUAL_CODES) <= _TYPO_SHARE else 100
    # On a scale of ten, somebody would have given 6 or 10.
    is_short = share(-1, 1) > 0 and len([value for value in counts if 0 <= value <= 5]) > 1
    if is_short and share(5, 10, but=SHORT_SCALE_CODES) <= _TYPO_SHARE and not counts.keys() >= SHORT_SCALE_CODES:
        return 5
    is_of_seven = share(5, 6) > 0 and share(6, 7) > 0 and share(7, 10, but={9}) == 0 and share(8, 9) < share(-1, 7)
    return 7 if is_of_seven else 10
