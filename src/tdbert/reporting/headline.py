"""The report's headline, and its notes on how to read the figures."""

from collections.abc import Sequence

from .phrases import because_of_mix, percent, rating_in_words, reviews_in_words
from .result import Rating, Reason, Stretch, Trend


def write_headline(
    reviews: int, complaints: int, likes: int, trend: Trend | None, rating: Rating | None, reasons: Sequence[Reason]
) -> str:
    """Say how many complain, how they rate, and the most important change. Bad news comes before good."""
    state = f"Of {reviews_in_words(reviews)}, {percent(complaints / reviews)} have a complaint and "
    if not rating:
        state += f"{percent(likes / reviews)} have praise"
    elif rating.is_share:
        state += f"{percent(rating.mean)} say yes to “{rating.column}”"
    else:
        state += f"the average rating is {rating.mean:.1f}"
    change = _describe_change("complaints", trend, None)
    if rating and rating.trend and rating.trend.is_clear:
        is_worse = rating.direction == (1 if rating.trend.direction == "falling" else -1)
        if not change or (is_worse and trend and trend.direction == "falling"):
            change = _describe_change("the share of yes" if rating.is_share else "the rating", rating.trend, rating)
    if change:
        return f"{state}; {change}."
    if not trend or trend.direction != "no clear change":
        return f"{state}."
    for reason in reasons:
        if reason.kind == "problem" and reason.trend and reason.trend.direction == "rising":
            return f"{state}; there is no clear change overall, but more now say “{reason.name}”."
    return f"{state}, with no clear change overall."


def _describe_change(subject: str, trend: Trend | None, rating: Rating | None) -> str:
    if not (trend and trend.is_clear and trend.before and trend.after):
        return ""

    def in_words(side: Stretch) -> str:
        return rating_in_words(side.value, rating) if rating else percent(side.value)

    verb = "rose" if trend.direction == "rising" else "fell"
    change = f"{subject} {verb} from {in_words(trend.before)} to {in_words(trend.after)} {trend.when}"
    if trend.at_first:
        change += f", having started at {in_words(trend.at_first)}"
    return f"{change}, {because_of_mix(trend.mix)}" if trend.mix else change


def describe_method(rating: Rating | None, has_tests: bool) -> list[str]:
    """Say how to read the figures. `rating` is `None` if the report has no effects to explain."""
    method = [
        "A model found the opinions and grouped them, and it makes mistakes. Read some reviews before you act.",
        "A review counts once for a reason or a topic, however often it says so. Shares are of all reviews. A "
        "request counts as a complaint. So does a bare verdict, such as “terrible”, which makes no reason.",
    ]
    if rating and rating.tracks_text:
        method.append(
            f"An effect is the difference in {rating.column} that goes with a reason, other reasons held equal, with "
            "its 95% interval. It is an association, not proof of a cause. Problems are ranked by their count times "
            "that fall, and an uncertain fall is taken to be nearer the typical one."
        )
    if has_tests:
        method.append(
            "A change or a difference is claimed only if it is clear. Where there is none to find, at most one report "
            "in twenty claims any."
        )
    return method
