"""The one function that decides a trend: whether a share or a mean has changed, which way, when, and by how much."""

from datetime import date
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr, stdtrit, xlogy

from .counting import share_of
from .phrases import day_in_words, percent
from .result import Estimate, Stretch, Trend
from .significance import LEAST_RELATIVE_CHANGE, MIN_REVIEWS, fisher_tails, is_worth_telling

TOO_FEW = Trend("too few reviews", "Too few reviews to tell")
# A step is tested after each of these shares of the reviews. They lie closer at the end, where the news is.
_TESTED_CUTS = np.array([0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99])
# How one series' level is shared. A slope is much harder to see than a step of the same height, so it gets more.
_SLOPE_PART, _RISE_PART = 0.8, 2 / 3
# A step has a date to choose, so it must fit better than a slope by this much deviance to be preferred.
_STEP_PENALTY = 3
# With `since`, the recent reviews are compared with up to twice as many before them, and at least this many.
_LEAST_BASELINE = 100
_NEW_RATIO, _NEW_SHARE = 10, 0.01


class _Change(NamedTuple):
    """A clear change. `cut` is where a step fits best, whatever the shape."""

    shape: Literal["step", "slope"]
    cut: int
    is_rise: bool


def decide_trend(days: np.ndarray, values: np.ndarray, level: float, since: date | None = None) -> Trend:
    """Judge how some reviews' values have moved. If they went one way and then back, the verdict is on the way back.

    Args:
        days: The reviews' dates in order, as `datetime64[D]`.
        values: Booleans for a share, or numbers for a mean.
        level: The greatest chance of a claim if nothing has changed.
        since: The day on which to look for a step. By default, steps on any day and slopes are looked for.
    """
    series = _Series(days, values)
    start, end = 0, len(days)
    if since:
        cut = int(np.searchsorted(days, np.datetime64(since)))
        start = int(np.searchsorted(days, days[max(0, cut - max(2 * (end - cut), _LEAST_BASELINE))])) if end else 0
        if min(cut - start, end - cut) < MIN_REVIEWS:
            return TOO_FEW
        is_clear = series.step_chances(start, np.array([cut]), end)[0] < level / 2
        return series.verdict((start, cut), (cut, end), "step" if is_clear else None)

    if not len(cuts := series.cuts(start, end)):
        return TOO_FEW
    if not (change := series.find_change(start, end, level)):
        middle = _nearest(cuts, end / 2)
        return series.verdict((start, middle), (middle, end), None)
    # An old rise must not hide a late fall, nor an old fall blur what a late rise is measured from.
    while (later := series.find_change(change.cut, end, level)) and later.is_rise != change.is_rise:
        start, change = change.cut, later
    if (earlier := series.find_change(start, change.cut, level)) and earlier.is_rise != change.is_rise:
        start = earlier.cut
    if change.shape == "step":
        return series.verdict((start, change.cut), (change.cut, end), "step")
    return series.verdict(*series.outer_quarters(start, end), "slope")


class Trends:
    """Decides trends among the dated reviews of one table, which it puts in order once."""

    def __init__(self, reviews: pd.DataFrame, since: date | None) -> None:
        dated = reviews.date.dropna().sort_values(kind="stable")
        self._order, self._since = dated.index.to_numpy(), since
        self._days, self._reviews = dated.to_numpy().astype("datetime64[D]"), len(reviews)
        self._places = np.full(len(reviews), -1)
        self._places[self._order] = np.arange(len(dated))

    def of_share(self, having: np.ndarray, level: float) -> Trend:
        """Judge the share of all reviews that are among those `having` something."""
        marks = np.zeros(self._reviews, bool)
        marks[having] = True
        return decide_trend(self._days, marks[self._order], level, self._since)

    def of_values(self, reviews: np.ndarray, values: np.ndarray, level: float) -> Trend:
        """Judge values that only some reviews have."""
        places = self._places[reviews]
        order = np.argsort(places)[(places < 0).sum() :]
        return decide_trend(self._days[places[order]], values[order], level, self._since)


class _Series:
    """Values in the order of their days. A stretch is given by its first position and the one after its last."""

    def __init__(self, days: np.ndarray, values: np.ndarray) -> None:
        self.days, self.is_share = days, values.dtype == bool
        self.values = values.astype(float)
        self.sums = np.concatenate([[0], self.values.cumsum()])
        self.squares = self.sums if self.is_share else np.concatenate([[0], (self.values**2).cumsum()])
        self.day_starts = np.flatnonzero(days[1:] != days[:-1]) + 1

    def cuts(self, start: int, end: int) -> np.ndarray:
        """Give the positions between two days that leave enough reviews on each side."""
        return self.day_starts[(self.day_starts >= start + MIN_REVIEWS) & (self.day_starts <= end - MIN_REVIEWS)]

    def outer_quarters(self, start: int, end: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """Give the first and the last quarter of a stretch, in whole days."""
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
        has_step = (self.step_chances(start, tested, end) < step_level * _part(rises)).any()
        has_slope = slope is not None and ndtr(-abs(slope)) < level * _SLOPE_PART * _part(slope > 0)
        if not (has_step or has_slope):
            return None
        gains = self._step_gains(start, cuts, end)
        cut = int(cuts[gains.argmax()])
        if slope is not None and slope**2 + _STEP_PENALTY >= gains.max():
            first, last = self.outer_quarters(start, end)
            if (self._mean(*last) > self._mean(*first)) == (slope > 0):
                return _Change("slope", cut, slope > 0)
        return _Change("step", cut, bool(self._mean(cut, end) > self._mean(start, cut)))

    def step_chances(self, start: int, cuts: np.ndarray, end: int) -> np.ndarray:
        """Give the one-sided p-value of a step at each cut."""
        before, after = cuts - start, end - cuts
        if self.is_share:
            return fisher_tails(self.sums[end] - self.sums[cuts], after, self.sums[cuts] - self.sums[start], before)
        # Welch's error, or the pooled one if that is larger: a few reviews that all give five stars have no variance.
        welch = self._variance(start, cuts) / before + self._variance(cuts, end) / after
        pooled = self._variance(start, end) * (1 / before + 1 / after)
        gaps = np.abs(self._mean(cuts, end) - self._mean(start, cuts))
        return np.asarray(stdtr(np.minimum(before, after) - 1, -gaps / np.sqrt(np.maximum(welch, pooled) + 1e-12)))

    def verdict(self, first: tuple[int, int], last: tuple[int, int], shape: Literal["step", "slope"] | None) -> Trend:
        """Compare two stretches. `shape` is that of the change between them, if one is clear."""
        before, after = (
            Stretch(self.days[start].item(), self.days[end - 1].item(), end - start, float(self._mean(start, end)))
            for start, end in (first, last)
        )
        gap = after.value - before.value
        if self.is_share:  # Newcombe's interval, from those of the two shares.
            old, new = (share_of(round(side.value * side.reviews), side.reviews) for side in (before, after))
            below = float(np.hypot(new.value - new.low, old.high - old.value))
            above = float(np.hypot(new.high - new.value, old.value - old.low))
            is_large = is_worth_telling(before.value, after.value)
        else:
            error = np.sqrt(self._variance(*first) / before.reviews + self._variance(*last) / after.reviews)
            below = above = float(error * stdtrit(min(before.reviews, after.reviews) - 1, 0.975))
            is_large = bool(abs(gap) >= LEAST_RELATIVE_CHANGE / 2 * np.sqrt(self._variance(first[0], last[1])))
        change = Estimate(gap, gap - below, gap + above)
        old_words, new_words = self._in_words(before), self._in_words(after)
        until, since = f"up to {day_in_words(before.last)}", f"since {day_in_words(after.first)}"
        if not (shape and is_large):
            text = f"No clear change: {old_words} {until}, and {new_words} {since}"
            return Trend("no clear change", text, None, before, after, change)
        is_new = self.is_share and before.value < _NEW_SHARE and after.value > _NEW_RATIO * before.value
        verb = "Rose" if gap > 0 else "Fell"
        if shape == "slope":
            text = f"{verb} gradually, from {old_words} ({until}) to {new_words} ({since})"
        else:
            # If the earlier stretch is not all that came before, the reader needs to know where it starts.
            origin = f" since {day_in_words(before.first)}" if first[0] else ""
            text = f"{verb} around {day_in_words(after.first)}, from {old_words}{origin} to {new_words}"
        return Trend("rising" if gap > 0 else "falling", text, shape, before, after, change, is_new)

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
        """Give the z-score of the values' correlation with their days' ranks (for shares, Cochran and Armitage's)."""
        edges = np.concatenate([[start], self.day_starts[(self.day_starts > start) & (self.day_starts < end)], [end]])
        sizes = np.diff(edges)
        if 3 * sizes.max() > end - start:
            return None  # So few days show only steps.
        ranks = (edges[:-1] + edges[1:] - start - end) / 2
        return float(ranks @ np.diff(self.sums[edges]) / np.sqrt(self._variance(start, end) * (sizes @ ranks**2)))

    def _step_gains(self, start: int, cuts: np.ndarray, end: int) -> np.ndarray:
        """Give the deviance that a step at each cut explains."""

        def fit(first: int | np.ndarray, last: int | np.ndarray) -> np.ndarray:
            mean = self._mean(first, last)
            if self.is_share:
                return np.asarray(2 * (last - first) * (xlogy(mean, mean) + xlogy(1 - mean, 1 - mean)))
            return np.asarray((last - first) * mean**2 / self._variance(start, end))

        return np.asarray(fit(start, cuts) + fit(cuts, end) - fit(start, end))


def _nearest(cuts: np.ndarray, position: float) -> int:
    return int(cuts[np.abs(cuts - position).argmin()])


def _part(is_rise: bool | np.ndarray) -> np.ndarray:
    return np.where(is_rise, _RISE_PART, 1 - _RISE_PART)
