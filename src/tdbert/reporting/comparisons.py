"""Clear differences between groups: each against the rest, one against another, and a version against the last."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from .counting import count_reviews
from .phrases import share_with_base
from .reading.group_names import BLANK
from .result import Comparison, Difference, Group, Reason, Trend, group_column
from .significance import MIN_REVIEWS, fisher_tails, is_worth_telling, split_level

# Of more groups, the smaller are counted but not tested.
_MAX_TESTED, _MAX_PAIRED = 200, 12
# For two groups that a reader picks, and so apart from the report's own claims.
_PAIR_LEVEL = 0.01

_Pair = tuple[str, str | None]


def compare_groups(
    reviews: pd.DataFrame,
    opinions: pd.DataFrame,
    reasons: Sequence[Reason],
    name: str,
    versions: Sequence[str],
    trends: Mapping[str, Trend],
    level: float,
) -> Comparison:
    """Compare the groups of one column. `versions` has them in order, if that is what they are."""
    column = group_column(name)
    ratings = reviews.rating.groupby(reviews[column], observed=True).agg(["size", "count", "mean"])
    whole = count_reviews(opinions, reviews, None, column).reindex(ratings.index, fill_value=0)
    groups = [
        Group(group, size, complaints, likes, rated, mean if rated else None, trends.get(group))
        for group, size, rated, mean, complaints, likes in ratings.join(whole[["complaints", "likes"]]).itertuples()
    ]
    sizes = ratings["size"].sort_values(ascending=False, kind="stable")
    large = [group for group in sizes.index[sizes >= MIN_REVIEWS] if group != BLANK][:_MAX_TESTED]

    counts = pd.DataFrame(0, large, [reason.name for reason in reasons])
    if reasons and large:
        found = count_reviews(opinions, reviews, "reason", column).reviews
        found = found[found.index.isin(large, level=0)]
        counts = found.unstack(fill_value=0).reindex(index=counts.index, columns=counts.columns, fill_value=0)
    table = _Counts(
        large,
        np.column_stack([whole.complaints[large], counts]).astype(int),
        sizes[large].to_numpy(),
        np.array([whole.complaints.sum(), *(reason.reviews for reason in reasons)]),
        len(reviews),
        [None, *reasons],
    )
    pairs: list[_Pair] = [(group, None) for group in large if len(reviews) - sizes[group] >= MIN_REVIEWS]
    if versions:
        pairs = [(later, earlier) for earlier, later in pairwise(filter(set(large).__contains__, versions))]
    elif len(large) == 2 == len(set(sizes.index) - {BLANK}):
        pairs = [(large[0], large[1])]
    differences = table.differences(pairs, level / max(len(pairs), 1), keeps_order=bool(versions))
    paired = table.differences(list(combinations(large[:_MAX_PAIRED], 2)), _PAIR_LEVEL, keeps_order=False)
    return Comparison(name, column, bool(versions), groups, differences, large[:_MAX_PAIRED], paired)


class _Counts:
    """How many reviews of each group have each measure: any complaint (`None`), and then each reason."""

    def __init__(
        self,
        groups: Sequence[str],
        counts: np.ndarray,
        sizes: np.ndarray,
        totals: np.ndarray,
        reviews: int,
        measures: Sequence[Reason | None],
    ) -> None:
        self._sides = {group: (row, int(size)) for group, row, size in zip(groups, counts, sizes, strict=True)}
        self._totals, self._reviews, self._measures = totals, reviews, measures

    def differences(self, pairs: Sequence[_Pair], level: float, keeps_order: bool) -> list[Difference]:
        """Test each pair at `level`. Unless it `keeps_order`, the one of two groups that has more comes first."""
        levels, found = split_level(level, self._totals / self._reviews), []
        for group, against in pairs:
            counts, base = self._sides[group]
            others, other_base = self._sides[against] if against else (self._totals - counts, self._reviews - base)
            chances = 2 * fisher_tails(counts, np.asarray(base), others, np.asarray(other_base))
            for measure in np.flatnonzero(chances < levels).tolist():
                one, other = (group, int(counts[measure]), base), (against, int(others[measure]), other_base)
                if is_worth_telling(one[1] / base, other[1] / other_base):
                    if against and not keeps_order and one[1] / base < other[1] / other_base:
                        one, other = (against, *other[1:]), one
                    found.append((chances[measure], _difference(self._measures[measure], *one, *other)))
        # That the others have less of what one group has more of is the same news again.
        excesses = {each.reason and each.reason.name for _, each in found if _is_more(each)}
        news = [
            (chance, each)
            for chance, each in found
            if each.against or _is_more(each) or (each.reason and each.reason.name) not in excesses
        ]
        return [each for _, each in sorted(news, key=lambda pair: (_is_praise(pair[1]), pair[0]))]


def _is_more(difference: Difference) -> bool:
    return difference.count * difference.other_base > difference.other_count * difference.base


def _is_praise(difference: Difference) -> bool:
    return bool(difference.reason and difference.reason.kind == "praise")


def _difference(
    reason: Reason | None, group: str, count: int, base: int, against: str | None, other_count: int, other_base: int
) -> Difference:
    amount = "more" if count / base > other_count / other_base else "fewer"
    what = f"say “{reason.name}”" if reason else "have a complaint"
    text = (
        f"In {group}, {amount} reviews {what}: {share_with_base(count, base)}, "
        f"against {share_with_base(other_count, other_base)} in {against or 'the rest'}"
    )
    return Difference(group, against, reason, count, base, other_count, other_base, text)
