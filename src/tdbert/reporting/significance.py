"""How sure a report must be before it claims a change or a difference.

A report makes hundreds of tests. With nothing to find, the chance that any of them claims something is at most 5%,
since their significance levels add up to that (Bonferroni's inequality, with weights).
"""

from collections.abc import Iterable

import numpy as np

LEVEL = 0.05
# With fewer reviews on either side, nothing is compared.
MIN_REVIEWS = 20
# How the significance level is divided among the kinds of claim. Missing a growing problem costs the reader most.
_WEIGHTS = {
    "problems": 60,
    "praise": 3,
    "topics": 8,
    "complaints": 7,
    "rating": 6,
    "targets": 2,
    "targets by group": 1,
    "complaints by group": 4,
    "groups": 9,
}
# A change in a large file may be beyond doubt, and still too small to act on.
LEAST_RELATIVE_CHANGE = 0.15
_COMMON_SHARE, _EVEN_PART = 0.1, 0.15


def levels_by_claim(claims: Iterable[str]) -> dict[str, float]:
    """Return the significance level of each kind of claim that a report can make."""
    weights = {claim: _WEIGHTS[claim] for claim in claims}
    return {claim: LEVEL * weight / sum(weights.values()) for claim, weight in weights.items()}


def split_level(level: float, shares: np.ndarray) -> np.ndarray:
    """Split a significance level among reasons or topics, giving most to those with large `shares` of all reviews.

    The tests condition on each one's total count, so this does not bias them. A rare one loses little power: only a
    drastic change in it can be detected at all, and that is significant at any level.
    """
    weights = np.minimum(shares, _COMMON_SHARE) ** 2
    if not weights.any():
        return np.zeros(len(shares))
    return np.asarray(level * ((1 - _EVEN_PART) * weights / weights.sum() + _EVEN_PART / len(shares)))


def fisher_tails(counts: np.ndarray, bases: np.ndarray, others: np.ndarray, other_bases: np.ndarray) -> np.ndarray:
    """Return the one-sided p-values of Fisher's exact test, each in the direction in which the two shares differ.

    A normal approximation would flag rare things too often.
    """
    from scipy.stats import hypergeom  # It is slow to import, and not every report compares.

    is_more = counts * other_bases > others * bases
    larger, larger_base = np.where(is_more, counts, others), np.where(is_more, bases, other_bases)
    return np.asarray(hypergeom.sf(larger - 1, bases + other_bases, counts + others, larger_base))


def is_large_difference(share: float, other: float) -> bool:
    """Whether two shares differ by enough to act on."""
    middle = (share + other) / 2
    return abs(share - other) >= LEAST_RELATIVE_CHANGE * min(middle, 1 - middle)
