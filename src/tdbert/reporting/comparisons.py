"""Clear differences between groups: each against the rest, one against another, and a version against the last."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from .counting import count_reviews
from .phrases import share_with_base
from .reading.group_names import BLANK
from .result import Comparison, Difference, Group, Reason, Trend, group_column
from .significance import MIN_REVIEWS, fisher_tails, is_large_difference, split_level

# Only this many of the largest groups are tested against the rest, and pairwise. All are counted.
_MAX_TESTED, _MAX_PAIRED = 200, 12
# The significance level for two groups that a reader picks. It is not part of the report's overall 5%.
_PAIR_LEVEL = 0.01


class _Side(NamedTuple):
    """A group, or the rest if `name` is `None`. `counts` has its reviews with any complaint, then with each reason."""

    name: str | None
    reviews: int
    counts: np.ndarray


def compare_groups(
    reviews: pd.DataFrame,
    opinions: pd.DataFrame,
    reasons: Sequence[Reason],
    name: str,
    versions: Sequence[str],
    trends: Mapping[str, Trend],
    level: float,
) -> Comparison:
    """Compare the groups of one column. If they are versions, `versions` has them in order."""
    column = group_column(name)
    ratings = reviews.rating.groupby(reviews[column], observed=True).agg(["size", "count", "mean"])
    whole = count_reviews(opinions, reviews, None, column).reindex(ratings.index, fill_value=0)
    groups = [
        Group(group, size, complaints, likes, rated, mean if rated else None, trends.get(group))
        for group, size, rated, mean, complaints, likes in ratings.join(whole[["complaints", "likes"]]).itertuples()
    ]
    sizes = ratings["size"].sort_values(ascending=False, kind="stable")
    large = [group for group in sizes.index[sizes >= MIN_REVIEWS] if group != BLANK][:_MAX_TESTED]

    found = count_reviews(opinions, reviews, "reason", column).reviews
    counts = found[found.index.isin(large, level=0)].unstack(fill_value=0)
    counts = counts.reindex(index=large, columns=[reason.name for reason in reasons], fill_value=0)
    sides = {
        group: _Side(group, int(sizes[group]), np.array([whole.complaints[group], *counts.loc[group]], int))
        for group in large
    }
    totals = np.array([whole.complaints.sum(), *(reason.reviews for reason in reasons)])

    if versions:
        tested = [version for version in versions if version in sides]
        pairs = [(sides[new], sides[old]) for old, new in pairwise(tested)]
    elif len(sides) == 2 == len(set(sizes.index) - {BLANK}):
        pairs = [(sides[large[0]], sides[large[1]])]
    else:
        pairs = [(side, _Side(None, len(reviews) - side.reviews, totals - side.counts)) for side in sides.values()]
        pairs = [(side, rest) for side, rest in pairs if rest.reviews >= MIN_REVIEWS]
    measures, shares = [None, *reasons], totals / len(reviews)
    differences = _find_differences(pairs, measures, split_level(level / max(len(pairs), 1), shares))
    # If one group has more of something than the rest, do not also report that the other groups have less.
    excesses = [difference.reason for difference in differences if _is_more(difference)]
    differences = [each for each in differences if each.against or _is_more(each) or each.reason not in excesses]

    paired = large[:_MAX_PAIRED]
    both_ways = list(permutations((sides[group] for group in paired), 2))
    pair_differences = filter(_is_more, _find_differences(both_ways, measures, split_level(_PAIR_LEVEL, shares)))
    return Comparison(name, column, bool(versions), groups, differences, paired, list(pair_differences))


def _find_differences(
    pairs: Sequence[tuple[_Side, _Side]], measures: Sequence[Reason | None], levels: np.ndarray
) -> list[Difference]:
    """Test each measure at its level in each pair. Give the clearest first, with praise last."""
    found = []
    for side, other in pairs:
        p_values = 2 * fisher_tails(side.counts, np.asarray(side.reviews), other.counts, np.asarray(other.reviews))
        for at in np.flatnonzero(p_values < levels).tolist():
            reason, figures = measures[at], (int(side.counts[at]), side.reviews, int(other.counts[at]), other.reviews)
            if is_large_difference(side.counts[at] / side.reviews, other.counts[at] / other.reviews):
                order = bool(reason and reason.kind == "praise"), p_values[at]
                found.append((order, _difference(str(side.name), other.name, reason, *figures)))
    return [difference for _, difference in sorted(found, key=lambda pair: pair[0])]


def _is_more(difference: Difference) -> bool:
    return difference.count * difference.other_base > difference.other_count * difference.base


def _difference(
    group: str, against: str | None, reason: Reason | None, count: int, base: int, other_count: int, other_base: int
) -> Difference:
    amount = "more" if count / base > other_count / other_base else "fewer"
    what = f"say “{reason.name}”" if reason else "have a complaint"
    text = (
        f"In {group}, {amount} reviews {what}: {share_with_base(count, base)}, "
        f"against {share_with_base(other_count, other_base)} in {against or 'the rest'}"
    )
    return Difference(group, against, reason, count, base, other_count, other_base, text)
