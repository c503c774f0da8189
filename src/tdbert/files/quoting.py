"""Showing a user's values in a message."""

import difflib
import re
from collections.abc import Iterable

# Control characters except the line feed, bidirectional marks, line separators, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def quote(value: object) -> str:
    """Show a value from a file in a message, cut short if it is long."""
    shown = repr(value)
    if len(shown) <= 60:
        return shown
    # Do not cut within a word or a number: half an e-mail address or phone number could no longer be masked.
    whole_words = shown[:56].rpartition(" ")[0].rstrip("0123456789 ()+-./")
    return f"{whole_words or shown[:56]}...{shown[-1]}"


def quote_all(values: Iterable[object], limit: int = 20) -> str:
    """Show the first few of some values from a file."""
    values = list(values)
    return (", ".join(map(quote, values[:limit])) or "nothing") + (", ..." if len(values) > limit else "")


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """Suggest the nearest name, as a sentence to append to a message, or give ""."""
    nearest = difflib.get_close_matches(typed, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def printable(text: str) -> str:
    """Backslash-escape the characters that could move a terminal's cursor or reorder a line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, for quoting in a message of our own."""
    return str(error).strip().partition("\n")[0]
