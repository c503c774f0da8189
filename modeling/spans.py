"""Targets as character spans: checking given offsets, and finding typed targets in a text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real
from typing import TypeGuard

from .markup import SeenText
from .predictions import Span

MAX_TEXT_LENGTH = 1_000_000
MAX_TARGETS = 10_000
# A limit on the total length of matches that are rejected for lying within a word. It bounds the search time.
_MAX_NEAR_MISSES = 20 * MAX_TEXT_LENGTH

# Scripts written without spaces, where a word may start or end at any character.
_UNSPACED = re.compile(
    "["
    "\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar, Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # iteration marks, kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "]"
)
_SPACES, _ODD_SPACE = re.compile(r"\s+"), re.compile(r"[^\S ]|  ")
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_text(text: str) -> None:
    """Refuse a text that is past the length limit, or that no tokenizer can read."""
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(
            f"the text has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}. Split it into shorter texts."
        )
    if broken := _SURROGATE.search(text):
        raise ValueError(
            f"character {broken.start()} of the text is half of a surrogate pair ({broken.group()!a}), "
            "often left by cutting through an emoji. Remove or replace it."
        )


def check_target_count(count: int) -> None:
    """Refuse a text with more targets than the limit."""
    if count > MAX_TARGETS:
        raise ValueError(f"the text has more than {MAX_TARGETS:,} targets, which is the limit. Split it into parts.")


def check_span(text: str, start: object, end: object, target: object = None) -> Span:
    """Return the offsets as integers, once they are known to mark a part of `text` (and `target`, if given)."""
    cure = "Set `start` to the target's first character (counting from 0) and `end` to one past its last."
    if not (_is_whole(start) and _is_whole(end)):
        raise ValueError(f"the offsets must be whole numbers, but start is {start!r} and end is {end!r}. {cure}")
    start, end = int(start), int(end)
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the offsets {start} to {end} mark no part of this text of {len(text)} characters. {cure}")
    if target is not None and text[start:end] != target:
        raise ValueError(f"text[{start}:{end}] is {text[start:end][:80]!r}, but the target is {target!r}. {cure}")
    return start, end


def find_mentions(text: str, target: str) -> list[Span]:
    """Find every whole-word occurrence of a typed target, in any letter case.

    No character is special. A space stands for any run of white space, and an accent matches whether it is stored
    with its letter or after it. In scripts written without spaces, a target matches anywhere. HTML is read as
    a browser shows it.
    """
    if not (wanted := " ".join(_fold(SeenText(target).text).split())):
        return []
    seen, folded, origin = _searchable(text)
    mentions = []
    position = work = 0
    while (first := folded.find(wanted, position)) >= 0:
        last = first + len(wanted)
        # Folding turns "ß" into "ss", and a match must not take half of it.
        whole_characters = (first == 0 or origin[first - 1] != origin[first]) and origin[last - 1] != origin[last]
        start, end = origin[first], origin[last]
        if whole_characters and is_word_edge(seen.text, start) and is_word_edge(seen.text, end):
            mentions.append(seen.to_stored(start, end))
            position = last
            continue
        position, work = first + 1, work + len(wanted)
        if work > _MAX_NEAR_MISSES:
            raise ValueError(
                f"a target of {len(wanted):,} characters lies within the text's words too often to be searched for. "
                "Shorten it, or give its offsets."
            )
    return mentions


def is_word_edge(text: str, offset: int) -> bool:
    """Whether a target may start or end here without cutting through a word."""
    if offset in (0, len(text)):
        return True
    before, after = text[offset - 1], text[offset]
    if before.isascii() and after.isascii():  # For speed alone.
        return not (before + after).isalnum()
    if not all(character.isalnum() or _is_mark(character) for character in (before, after)):
        return True
    return not _is_mark(after) and bool(_UNSPACED.match(before) or _UNSPACED.match(after))


def is_symbol(character: str) -> bool:
    """Whether this is an emoji or the like."""
    return unicodedata.category(character) == "So"


def _is_whole(value: object) -> TypeGuard[float]:
    # pandas turns a column of integers into floats as soon as one value is missing.
    return isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()


def _fold(text: str) -> str:
    # Character by character, so that each folded character comes from exactly one of the text's.
    if text.isascii():
        return text.lower()
    return "".join(unicodedata.normalize("NFD", character.casefold()) for character in text)


@lru_cache(maxsize=1)  # A text's targets are looked up one after another.
def _searchable(stored: str) -> tuple[SeenText, str, Sequence[int]]:
    """Return the text without markup, a case-folded copy with single spaces, and a map of the copy's offsets to it."""
    seen = SeenText(stored)
    text, folded = seen.text, _fold(seen.text)
    origin: Sequence[int] = range(len(text) + 1)
    if len(folded) != len(text):
        origin = [offset for offset, character in enumerate(text) for _ in _fold(character)] + [len(text)]
    if _ODD_SPACE.search(folded):
        dropped = {index for run in _SPACES.finditer(folded) for index in range(run.start() + 1, run.end())}
        origin = [offset for index, offset in enumerate(origin) if index not in dropped]
    return seen, _SPACES.sub(" ", folded), origin


def _is_mark(character: str) -> bool:
    """Whether this is an accent or vowel sign. Emoji selectors are Unicode marks too, but belong to no word."""
    return unicodedata.category(character).startswith("M") and character not in "\ufe0e\ufe0f\u20e3"
