"""Dates as people save them, and the periods that they fall into."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

import pandas as pd
from dateutil import parser

from tdbert.files.quoting import quote
from tdbert.options import OptionError, option
from tdbert.reporting.result import Timeline

ORDERS = ("dmy", "mdy", "ymd")
PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}

_THREE_NUMBERS = re.compile(r"(?<![\d:])(\d{1,4})([-/. ]|[-/.] )(\d{1,2}),?\2(\d{1,4})(?![\d:])")
_TIME = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?")
_DOTTED_TIME = re.compile(r"(?<=\d{4})(?: at|,)? \d{1,2}\.\d\d(?:\.\d\d)?(?![\d.])(?: ?[ap]m)?", re.IGNORECASE)
_CJK = str.maketrans("年月년월", "----", "日일")
# Fuzzy parsing is allowed only for a text with a month's name and a year. Otherwise "2 months ago" would be a date.
_MONTHS = "|".join(name for names in parser.parserinfo.MONTHS for name in names)
_MONTH_AND_YEAR = re.compile(rf"\b(?:{_MONTHS})\b[\W\d]{{1,6}}(?:st|nd|rd|th)?\W*(?:19|20)\d\d\b", re.IGNORECASE)
# As databases write them, with a time that looks like three numbers.
_NAMED_MONTH = re.compile(r"\d\d?-[a-z]{3}-\d\d(?:\d\d)?(?= |$)", re.IGNORECASE)
_MAX_LENGTH = 200
_YEARS = range(1900, 2200)
_MAX_UNREADABLE_SHARE = 0.1
_MAX_CHOSEN_PERIODS = 40
_MIN_REVIEWS_PER_PERIOD = 30


def read_dates(counts: Mapping[str, int], column: str, order: str | None) -> tuple[dict[str, date], list[str]]:
    """Return the date of each value that has one, and notes on how they were read, from each value's count of rows.

    A value without a digit, such as "n/a", is no date. Without `order`, the values must rule out all readings but one.
    """
    dates: dict[str, date] = {}
    numbers: dict[str, tuple[str, ...]] = {}
    unreadable, notes = [], []
    for value in counts:
        text = _DOTTED_TIME.sub("", unicodedata.normalize("NFKC", value).translate(_CJK))
        if not any(map(str.isdigit, text)):
            continue
        if match := _NAMED_MONTH.match(text):
            day = _parse(match[0], "%y-%b-%d" if order == "ymd" else "%d-%b-%y", "%d-%b-%Y")
        elif match := _THREE_NUMBERS.search(text):
            parts = match.group(1, 3, 4)
            day = _from_parts(parts, "ymd") if len(parts[0]) == 4 else None
            if len(parts[0]) < 4 and any(_from_parts(parts, each) for each in ORDERS):
                numbers[value] = parts
                continue
        else:
            day = _from_number(text) if re.fullmatch(r"\d+([.,]\d+)?", text) else _from_words(_TIME.sub("1:00", text))
        if day is not None and day.year in _YEARS:
            dates[value] = day
        else:
            unreadable.append(value)
    if numbers:
        order = _settle_order(numbers, counts, column, order)
        dates |= {value: day for value, parts in numbers.items() if (day := _from_parts(parts, order))}
        unreadable += [value for value in numbers if value not in dates]
        example = next(value for value in numbers if value in dates)
        notes.append(f"Dates are read in the order {order}: {quote(example)} is {dates[example]:%d %B %Y}.")

    lost = sum(counts[value] for value in unreadable)
    if not dates or lost > _MAX_UNREADABLE_SHARE * (lost + sum(counts[value] for value in dates)):
        example = next(iter(unreadable or counts))
        raise OptionError(
            "date_column",
            f"The column {column!r} has values that are not dates, such as {quote(example)}. Save them as "
            f"2024-03-31, name another with {option('date_column')}, or leave that out.",
        )
    if lost:
        notes.append(f"Rows whose date cannot be read, such as {quote(unreadable[0])}, count as undated: {lost:,}.")
    return dates, notes


def place_in_periods(days: pd.Series, period: str | None) -> tuple[pd.Series, Timeline]:
    """Return the first day of each day's period, as an ordered category. Some days, but not all, may be missing."""
    period = period or _choose_period(days.dropna())
    numbers, periods = pd.factorize(days.dt.to_period(PERIODS[period]), sort=True)
    starts = pd.Categorical.from_codes(numbers, periods.start_time.strftime("%Y-%m-%d"), ordered=True)
    forms = {"week": "the week of %d %b %Y", "month": "%b %Y", "quarter": "Q%q %Y", "year": "%Y"}
    names = [each.asfreq("D", "start").strftime(forms.get(period, "%d %b %Y")) for each in periods]
    return pd.Series(starts, days.index), Timeline(period, names, days.min().date(), days.max().date())


def _choose_period(days: pd.Series) -> str:
    """Return the shortest period that leaves few enough points, with enough reviews behind each."""
    most = min(_MAX_CHOSEN_PERIODS, max(6, len(days) // _MIN_REVIEWS_PER_PERIOD))
    # Dates that were saved as a month or a year all fall on its first day.
    if days.dt.is_year_start.all():
        return "year"
    names = ["month", "quarter", "year"] if days.dt.is_month_start.all() else list(PERIODS)
    fitting = (name for name in names if days.dt.to_period(PERIODS[name]).nunique() <= most)
    return next(fitting, "year")


def _settle_order(
    numbers: Mapping[str, tuple[str, ...]], counts: Mapping[str, int], column: str, given: str | None
) -> str:
    """Choose the order of day, month and year that fits the values. Refuse if none fits, or if two disagree."""
    distinct = {parts: value for value, parts in numbers.items()}
    readings = {order: [_from_parts(parts, order) for parts in distinct] for order in ([given] if given else ORDERS)}
    rows: Counter[tuple[str, ...]] = Counter()
    for value, parts in numbers.items():
        rows[parts] += counts[value]
    lost = {
        order: sum(rows[parts] for parts, day in zip(distinct, days, strict=True) if not day)
        for order, days in readings.items()
    }
    # A few misfits may be typos, so they rule no order out.
    possible = [order for order in readings if lost[order] <= _MAX_UNREADABLE_SHARE * rows.total()]
    if not possible:
        misfits = [
            f"{quote(list(distinct.values())[days.index(None)])} is not {order}"
            for order, days in readings.items()
            if given or any(days)
        ]
        cure = f"Correct {option('date_order')}, or save" if given else "Save"
        raise ValueError(f"In the column {column!r}, {' and '.join(misfits)}. {cure} all its dates as 2024-03-31.")
    for value, *days in zip(distinct.values(), *(readings[order] for order in possible), strict=True):
        if len(set(days) - {None}) > 1:
            ways = (
                f"{option('date_order', order)} for {day:%d %B %Y}"
                for order, day in zip(possible, days, strict=True)
                if day
            )
            cure = f"Use {', or '.join(ways)}."
            raise OptionError("date_order", f"In the column {column!r}, {quote(value)} is ambiguous.", cure)
    return min(possible, key=lost.__getitem__)


def read_since(given: str | date | None, order: str | None) -> date | None:
    """Read the first day of the recent reviews."""
    if not given:
        return None
    try:
        return read_dates({str(given): 1}, "", order)[0][str(given)]
    except ValueError:
        cure = "Write it as year, month and day: 2024-03-31."
        raise OptionError("since", f"{option('since')} is {quote(given)}.", cure) from None


def check_since(since: date | None, days: Collection[date]) -> None:
    """Refuse a first recent day that leaves no reviews on one side."""
    if since and not min(days) < since <= max(days):
        cause = f"{option('since')} is {since}, and the reviews run from {min(days)} to {max(days)}."
        raise OptionError("since", cause, "Choose a day between.")


def _parse(text: str, *forms: str) -> date | None:
    for form in forms:
        with suppress(ValueError):
            if (day := datetime.strptime(text, form).date()).year in _YEARS:
                return day
    return None


@lru_cache(maxsize=100_000)
def _from_parts(parts: tuple[str, ...], order: str) -> date | None:
    form = " ".join(f"%{letter}" for letter in order)
    return _parse(" ".join(parts), form, form.replace("y", "Y"))


def _from_number(text: str) -> date | None:
    """Read a date that is one number. Its count of digits tells its format."""
    digits = re.split("[.,]", text)[0]
    if len(digits) == 5 and int(digits) >= 20_000:  # Excel's count of days, from 1954 on.
        return date(1899, 12, 30) + timedelta(days=int(digits))
    if len(digits) in (10, 13):  # Unix time in seconds or milliseconds, from 2001 on.
        return datetime.fromtimestamp(int(digits[:10]), UTC).date()
    if len(text) == len(digits) == 4:
        return _parse(text, "%Y")
    form = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}.get(len(digits))
    return _parse(digits, form) if form else _parse(text, "%m.%Y")


@lru_cache(maxsize=100_000)
def _from_words(text: str) -> date | None:
    """Read "3 March 2024", also within other words."""
    if len(text) > _MAX_LENGTH:
        return None
    # To `dateutil`, the 24 of Excel's "Jan-24" is a day.
    if month := _parse(text.replace("Sept-", "Sep-"), "%b-%y", "%b '%y", "%B-%y", "%Y-%m-"):
        return month
    with suppress(ValueError, OverflowError, ArithmeticError):
        if quarter := re.fullmatch(r"q([1-4])\W*(\d{4})|(\d{4})\W*q([1-4])", text, re.IGNORECASE):
            return pd.Period(f"{quarter[2] or quarter[3]}Q{quarter[1] or quarter[4]}").start_time.date()
        options: Any = {"ignoretz": True, "fuzzy": bool(_MONTH_AND_YEAR.search(text))}
        # Parse twice with different defaults. The results differ if the year or month is missing, or the order unclear.
        one = parser.parse(text, default=datetime(2000, 1, 1), **options)
        other = parser.parse(text, default=datetime(2004, 3, 1), dayfirst=not text[:8].isdigit(), **options)
        if one.date() == other.date():
            return one.date()
    return None
