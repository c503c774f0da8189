"""The sentence on how things stand, and the few on how to read a report."""

from .phrases import day_in_words, percent, rating_in_words, reviews_in_words
from .result import Rating, Trend


def write_headline(reviews: int, complaints: int, likes: int, trend: Trend | None, rating: Rating | None) -> str:
    """Say how many complain and praise, how they rate, and whether that has changed."""
    state = f"Of {reviews_in_words(reviews)}, {percent(complaints / reviews)} complain of something"
    praise = f"{percent(likes / reviews)} praise something"
    if not rating:
        state += f" and {praise}"
    elif rating.is_share:
        state += f", {praise}, and {percent(rating.mean)} say yes to “{rating.column}”"
    else:
        state += f", {praise}, and the average rating is {rating.mean:.1f}"
    changes = [_describe_change("complaints", trend, None)]
    if rating:
        changes.append(_describe_change("the share of yes" if rating.is_share else "the rating", rating.trend, rating))
    if any(changes):
        return f"{state}; {', and '.join(filter(None, changes))}."
    if trend and trend.direction == "no clear change":
        return f"{state}, with no clear change overall."
    return f"{state}."


def _describe_change(subject: str, trend: Trend | None, rating: Rating | None) -> str:
    if not (trend and trend.is_clear and trend.before and trend.after):
        return ""
    old, new = (
        rating_in_words(side.value, rating) if rating else percent(side.value) for side in (trend.before, trend.after)
    )
    verb = "rose" if trend.direction == "rising" else "fell"
    if trend.shape == "slope":
        return f"{subject} {verb} gradually from {old} to {new} since {day_in_words(trend.before.first)}"
    return f"{subject} {verb} from {old} to {new} around {day_in_words(trend.after.first)}"


def describe_method(rating: Rating | None, has_tests: bool) -> list[str]:
    """Say how to read the figures. `rating` is missing if nothing has an effect."""
    method = [
        "A model found the opinions and grouped them, and it makes mistakes. Read some reviews before you act.",
        "A review counts once for a reason or a topic, however often it says so. Shares are of all reviews. A bare "
        "verdict, such as “terrible”, counts as a complaint but makes no reason.",
    ]
    if rating and rating.ranks:
        method.append(
            f"An effect is the difference in {rating.column} that goes with a reason, other reasons held equal, with "
            "its 95% interval. It is an association, not proof of a cause. Problems are ranked by their count times "
            "that fall."
        )
    if has_tests:
        method.append(
            "A change or a difference is claimed only if it is clear. Where there is none to find, at most one report "
            "in twenty claims any."
        )
    return method
