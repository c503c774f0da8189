"""Figures in words, the same in the terminal, the workbook and the page."""

from datetime import date

from .result import Estimate, Rating, ReasonKind, Report, Trend

RISING, MAX_RISING = "New or rising", 5
HEADINGS: dict[ReasonKind, str] = {"problem": "Problems", "request": "Requests", "praise": "What people like"}


def percent(share: float) -> str:
    """Return "12%", or "0.4%" for a share that would round to nothing. A half rounds up."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share + 1e-9:.1%}" if 0 < share < 0.0095 else f"{share + 1e-9:.0%}"


def reviews_in_words(count: int) -> str:
    """Return "1 review" or "1,200 reviews"."""
    return "1 review" if count == 1 else f"{count:,} reviews"


def share_with_base(count: int, base: int) -> str:
    """Return "12% (24 of 200)"."""
    return f"{percent(count / base)} ({count:,} of {base:,})"


def day_in_words(day: date) -> str:
    """Return "4 Mar 2024"."""
    return f"{day.day} {day:%b %Y}"


def because_of_mix(column: str) -> str:
    """Attribute a change to a shift in the sizes of a column's groups."""
    return f"mostly because the mix of “{column}” changed"


def rating_in_words(mean: float, rating: Rating) -> str:
    """Return a mean rating as "3.42", or a share of yes as "82%"."""
    return percent(mean) if rating.is_share else f"{mean:.2f}"


def effect_in_words(effect: Estimate, rating: Rating) -> str:
    """Return "-1.2 (-1.4 to -1.0)", or for yes and no "-31 points (-40 to -22)"."""
    if rating.is_share:
        value, low, high = (_signed(100 * number, 0) for number in effect)
        return f"{value} points ({low} to {high})"
    value, low, high = (_signed(number, 1) for number in effect)
    return f"{value} ({low} to {high})"


def _signed(number: float, decimals: int) -> str:
    """What would round to zero gets one more decimal, which shows on which side of zero an interval ends."""
    for places in (decimals, decimals + 1):
        if round(number, places):
            return f"{number:+.{places}f}"
    return f"{0:.{decimals}f}"


def name_rises(report: Report) -> list[tuple[str, Trend]]:
    """Name the rising problems and requests, and then the groups in which complaints are rising."""
    reasons = [(reason.name, reason.trend) for reason in report.rising if reason.trend]
    groups = [
        (f"All complaints ({comparison.name}: {group.name})", group.trend)
        for comparison in report.comparisons
        for group in comparison.groups
        if group.trend and group.trend.direction == "rising"
    ]
    return reasons + groups
