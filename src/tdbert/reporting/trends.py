"""Deciding trends: whether a share or a mean has changed, which way, when, and by how much."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr, stdtrit, xlogy

from .counting import share_of
from .phrases import because_of_mix, day_in_words, percent
from .result import Estimate, Stretch, Trend, group_column
from .significance import LEAST_RELATIVE_CHANGE, MIN_REVIEWS, fisher_tails, is_large_difference

TOO_FEW = Trend("too few reviews", "Too few reviews to tell")
# A step is tested after each of these shares of the reviews. They are denser at the end, to catch recent changes.
_TESTED_CUTS = np.array([0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99])
# The parts of a series' significance level that go to slopes rather than steps, and to rises rather than falls.
# A slope is much harder to detect than a step of the same height, so it gets more.
_SLOPE_PART, _RISE_PART = 0.8, 2 / 3
# A step has an extra parameter, its date, so it must beat a slope by this much deviance to be preferred.
_STEP_PENALTY = 7
# Choosing the best-fitting date inflates the step, so its confidence interval is widened by this factor.
_CHOSEN_DATE_WIDENING = 1.25
# With `since`, the recent reviews are compared with up to twice as many before them, and at least this many.
_LEAST_BASELINE = 100
_NEW_RATIO, _NEW_SHARE = 10, 0.01
# If less than this part of a change occurs within groups, it is attributed to a shift in the groups' sizes.
_LEAST_PART_WITHIN = 1 / 2


class _Change(NamedTuple):
    """A clear change. `cut` is where a step fits best, whatever the shape."""

    shape: Literal["step", "slope"]
    cut: int
    is_rise: bool


def decide_trend(days: np.ndarray, values: np.ndarray, level: float, since: date | None = None) -> Trend:
    """Judge how some reviews' values have moved. If they went one way and then back, the later change is reported.

    Args:
        days: The reviews' dates in order, as `datetime64[D]`.
        values: Booleans for a share, or numbers for a mean.
        level: The significance level.
        since: The day on which to look for a step. By default, steps on any day and slopes are looked for.
    """
    series = _Series(days, values)
    start, end = 0, len(days)
    if since:
        cut = int(np.searchsorted(days, np.datetime64(since)))
        start = int(np.searchsorted(days, days[max(0, cut - max(2 * (end - cut), _LEAST_BASELINE))])) if end else 0
        if min(cut - start, end - cut) < MIN_REVIEWS:
            return TOO_FEW
        is_clear = series.step_p_values(start, np.array([cut]), end)[0] < level / 2
        return series.verdict((start, cut), (cut, end), "step" if is_clear else None)

    if not len(cuts := series.cuts(start, end)):
        return TOO_FEW
    if not (change := series.find_change(start, end, level)):
        middle = _nearest(cuts, end / 2)
        return series.verdict((start, middle), (middle, end), None)
    # Move on to the latest reversal, and start its baseline after any earlier change in the other direction.
    while (later := series.find_change(change.cut, end, level)) and later.is_rise != change.is_rise:
        start, change = change.cut, later
    if (earlier := series.find_change(start, change.cut, level)) and earlier.is_rise != change.is_rise:
        start = earlier.cut
    if change.shape == "step":
        trend = series.verdict((start, change.cut), (change.cut, end), "step", _CHOSEN_DATE_WIDENING)
    else:
        trend = series.verdict(*series.outer_quarters(start, end), "slope")
    return series.with_first_stretch(trend, start) if start and trend.is_clear else trend


class Trends:
    """Decides trends among the dated reviews of one table, and says if one comes from the mix of some groups."""

    def __init__(self, reviews: pd.DataFrame, since: date | None, group_by: Sequence[str] = ()) -> None:
        dated = reviews.date.dropna().sort_values(kind="stable")
        self._order, self._since = dated.index.to_numpy(), since
        self._days = dated.to_numpy().astype("datetime64[D]")
        self._places = np.full(len(reviews), -1)
        self._places[self._order] = np.arange(len(dated))
        self._groups = {name: reviews[group_column(name)].cat.codes.to_numpy()[self._order] for name in group_by}

    def of_share(self, having: np.ndarray, level: float) -> Trend:
        """Judge the share of all reviews that are among those `having` something."""
        marks = np.zeros(len(self._places), bool)
        marks[having] = True
        return self._decide(slice(None), marks[self._order], level)

    def of_values(self, reviews: np.ndarray, values: np.ndarray, level: float) -> Trend:
        """Judge values that only some reviews have."""
        places = self._places[reviews]
        order = np.argsort(places)[(places < 0).sum() :]  # Undated reviews have the place -1, and are skipped.
        return self._decide(places[order], values[order], level)

    def of_groups(self, groups: pd.Series, having: np.ndarray, level: float) -> dict[str, Trend]:
        """Judge the share `having` something within each group that is large enough. The level is split evenly."""
        marks = np.isin(np.arange(len(groups)), having)
        members = groups.groupby(groups, observed=True).indices
        large = {group: reviews for group, reviews in members.items() if len(reviews) >= 2 * MIN_REVIEWS}
        judged = {
            group: self.of_values(reviews, marks[reviews], level / len(large)) for group, reviews in large.items()
        }
        return dict.fromkeys(members, TOO_FEW) | judged

    def _decide(self, places: np.ndarray | slice, values: np.ndarray, level: float) -> Trend:
        days = self._days[places]
        trend = decide_trend(days, values, level, self._since)
        if not (trend.is_clear and trend.before and trend.after and trend.change):
            return trend
        sides = [
            (days >= np.datetime64(side.first)) & (days <= np.datetime64(side.last))
            for side in (trend.before, trend.after)
        ]
        for name, groups in self._groups.items():
            if _change_within(groups[places], values, sides) / trend.change.value < _LEAST_PART_WITHIN:
                return replace(trend, text=f"{trend.text}, {because_of_mix(name)}", mix=name, is_new=False)
        return trend


def _change_within(groups: np.ndarray, values: np.ndarray, sides: Sequence[np.ndarray]) -> float:
    """Return the change from one side to the other within groups (Mantel and Haenszel's), or 0 if none has both."""
    size = int(groups.max()) + 1
    before, after = (np.bincount(groups[side], minlength=size) for side in sides)
    sum_before, sum_after = (np.bincount(groups[side], values[side], size) for side in sides)
    totals = np.maximum(before + after, 1)
    weight = (before * after / totals).sum()
    return float(((sum_after * before - sum_before * after) / totals).sum() / weight) if weight else 0


class _Series:
    """Values in the order of their days. A stretch is given by its first position and the one after its last."""

    def __init__(self, days: np.ndarray, values: np.ndarray) -> None:
        self.days, self.is_share = days, values.dtype == bool
        self.values = values.astype(float)
        self.sums = np.concatenate([[0], self.values.cumsum()])
        self.squares = self.sums if self.is_share else np.concatenate([[0], (self.values**2).cumsum()])
        self.day_starts = np.flatnonzero(days[1:] != days[:-1]) + 1

    def cuts(self, start: int, end: int) -> np.ndarray:
        """Return the positions between two days that leave enough reviews on each side."""
        return self.day_starts[(self.day_starts >= start + MIN_REVIEWS) & (self.day_starts <= end - MIN_REVIEWS)]

    def outer_quarters(self, start: int, end: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """Return the first and the last quarter of a stretch, in whole days."""
        cuts, quarter = self.cuts(start, end), (end - start) / 4
        return (start, _nearest(cuts, start + quarter)), (_nearest(cuts, end - quarter), end)

    def find_change(self, start: int, end: int, level: float) -> _Change | None:
        """Test for a slope and for steps, and if one is clear, give the shape that fits best."""
        cuts = self.cuts(start, end)
        if not len(cuts) or np.ptp(self.values[start:end]) == 0:
            return None
        tested = np.unique(cuts[np.abs(cuts[:, None] - (start + (end - start) * _TESTED_CUTS)).argmin(axis=0)])
        slope = self._slope_score(start, end)
        step_level = level * (1 if slope is None else 1 - _SLOPE_PART) / len(tested)
        rises = self._mean(tested, end) > self._mean(start, tested)
        has_step = (self.step_p_values(start, tested, end) < step_level * _part_of_level(rises)).any()
        has_slope = slope is not None and ndtr(-abs(slope)) < level * _SLOPE_PART * _part_of_level(slope > 0)
        if not (has_step or has_slope):
            return None
        gains = self._step_gains(start, cuts, end)
        cut = int(cuts[gains.argmax()])
        if slope is not None and slope**2 + _STEP_PENALTY >= gains.max():
            first, last = self.outer_quarters(start, end)
            if (self._mean(*last) > self._mean(*first)) == (slope > 0):
                return _Change("slope", cut, slope > 0)
        return _Change("step", cut, bool(self._mean(cut, end) > self._mean(start, cut)))

    def step_p_values(self, start: int, cuts: np.ndarray, end: int) -> np.ndarray:
        """Return the one-sided p-value of a step at each cut."""
        before, after = cuts - start, end - cuts
        if self.is_share:
            return fisher_tails(self.sums[end] - self.sums[cuts], after, self.sums[cuts] - self.sums[start], before)
        # Welch's error, or the pooled one if that is larger: a few reviews that all give five stars have no variance.
        welch = self._variance(start, cuts) / before + self._variance(cuts, end) / after
        pooled = self._variance(start, end) * (1 / before + 1 / after)
        gaps = np.abs(self._mean(cuts, end) - self._mean(start, cuts))
        return np.asarray(stdtr(np.minimum(before, after) - 1, -gaps / np.sqrt(np.maximum(welch, pooled) + 1e-12)))

    def verdict(
        self, first: tuple[int, int], last: tuple[int, int], shape: Literal["step", "slope"] | None, widening: float = 1
    ) -> Trend:
        """Compare two stretches. `shape` is that of the change between them, if one is clear."""
        before, after = self._stretch(*first), self._stretch(*last)
        gap = after.value - before.value
        if self.is_share:  # Newcombe's interval, from those of the two shares.
            old, new = (share_of(round(side.value * side.reviews), side.reviews) for side in (before, after))
            below = float(np.hypot(new.value - new.low, old.high - old.value))
            above = float(np.hypot(new.high - new.value, old.value - old.low))
            is_large = is_large_difference(before.value, after.value)
        else:
            error = np.sqrt(self._variance(*first) / before.reviews + self._variance(*last) / after.reviews)
            below = above = float(error * stdtrit(min(before.reviews, after.reviews) - 1, 0.975))
            is_large = bool(abs(gap) >= LEAST_RELATIVE_CHANGE / 2 * np.sqrt(self._variance(first[0], last[1])))
        change = Estimate(gap, gap - widening * below, gap + widening * above)
        trend = Trend("no clear change", "", None, before, after, change)
        if shape and is_large:
            is_new = self.is_share and before.value < _NEW_SHARE and after.value > _NEW_RATIO * before.value
            trend = replace(trend, direction="rising" if gap > 0 else "falling", shape=shape, is_new=is_new)
        return self._with_text(trend, before, after)

    def with_first_stretch(self, trend: Trend, end: int) -> Trend:
        """Add how things stood at first, so that the end of a dip does not read as a rise from the usual level."""
        at_first = self._stretch(0, end)
        return replace(
            trend, text=f"{trend.text}; at first {self._in_words(at_first)}", at_first=at_first, is_new=False
        )

    def _stretch(self, start: int, end: int) -> Stretch:
        return Stretch(self.days[start].item(), self.days[end - 1].item(), end - start, float(self._mean(start, end)))

    def _with_text(self, trend: Trend, before: Stretch, after: Stretch) -> Trend:
        """Fill in the trend's `text` and `when`."""
        days = self.days[[0, *self.day_starts]]
        # Dates that were saved as a month or a year all fall on its first day, which is then not named.
        form = None
        if (days == days.astype("datetime64[Y]")).all():
            form = "%Y"
        elif (days == days.astype("datetime64[M]")).all():
            form = "%b %Y"
        origin, until, since, end = (
            day.strftime(form) if form else day_in_words(day)
            for day in (before.first, before.last, after.first, after.last)
        )
        old, new = self._in_words(before), self._in_words(after)
        verb = "Rose" if trend.direction == "rising" else "Fell"
        if trend.shape == "step":
            when = f"in {since}" if form else f"around {since}"
            # If the earlier stretch is not all that came before, the reader needs to know where it starts.
            old += f" (since {origin})" if np.datetime64(before.first) > days[0] else ""
            return replace(trend, text=f"{verb} {when}, from {old} to {new}", when=when)
        old, new = f"{old} (up to {until})", f"{new} (since {since})"
        if trend.shape == "slope":
            return replace(trend, text=f"{verb} from {old} to {new}", when=f"between {origin} and {end}")
        return replace(trend, text=f"No clear change: {old}, then {new}")

    def _in_words(self, stretch: Stretch) -> str:
        if self.is_share:
            return f"{percent(stretch.value)} of {stretch.reviews:,} reviews"
        return f"{stretch.value:.2f} in {stretch.reviews:,} reviews"

    def _mean(self, start: int | np.ndarray, end: int | np.ndarray) -> np.ndarray:
        return np.asarray((self.sums[end] - self.sums[start]) / (end - start))

    def _variance(self, start: int | np.ndarray, end: int | np.ndarray) -> np.ndarray:
        spread = self.squares[end] - self.squares[start] - (end - start) * self._mean(start, end) ** 2
        return np.asarray(np.maximum(spread, 0) / (end - start - 1))

    def _slope_score(self, start: int, end: int) -> float | None:
        """Return the z-score of the values' correlation with their days' ranks (for shares, Cochran and Armitage's)."""
        edges = np.concatenate([[start], self.day_starts[(self.day_starts > start) & (self.day_starts < end)], [end]])
        sizes = np.diff(edges)
        if 3 * sizes.max() > end - start:
            return None  # With over a third of the reviews on one day, only steps are tested.
        ranks = (edges[:-1] + edges[1:] - start - end) / 2
        return float(ranks @ np.diff(self.sums[edges]) / np.sqrt(self._variance(start, end) * (sizes @ ranks**2)))

    def _step_gains(self, start: int, cuts: np.ndarray, end: int) -> np.ndarray:
        """Return the deviance that a step at each cut explains."""

        def fit(first: int | np.ndarray, last: int | np.ndarray) -> np.ndarray:
            mean = self._mean(first, last)
            if self.is_share:
                return np.asarray(2 * (last - first) * (xlogy(mean, mean) + xlogy(1 - mean, 1 - mean)))
            return np.asarray((last - first) * mean**2 / self._variance(start, end))

        return np.asarray(fit(start, cuts) + fit(cuts, end) - fit(start, end))


def _nearest(cuts: np.ndarray, position: float) -> int:
    return int(cuts[np.abs(cuts - position).argmin()])


def _part_of_level(is_rise: bool | np.ndarray) -> np.ndarray:
    return np.where(is_rise, _RISE_PART, 1 - _RISE_PART)
