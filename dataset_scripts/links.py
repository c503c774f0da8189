"""The line formats of ASTE and ACOS, whose rows each link a target to an opinion and a label."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tdbert.modeling.clauses import clause_at, clauses_of
from tdbert.modeling.schema import Opinion, Span

ASTE_MARK = "####"
SHORT_LABELS = {"NEG": "negative", "NEU": "neutral", "POS": "positive"}
_ACOS_LABELS = {"0": "negative", "1": "neutral", "2": "positive"}
ACOS_ROW = re.compile(r"(-?\d+),(-?\d+) +(.+?) +(\S+) +(-?\d+),(-?\d+)")


class Link(NamedTuple):
    """A row of a corpus. `target` is `None` for an unnamed target, and `words` for an implied opinion."""

    target: Span | None
    words: Span | None
    label: str
    category: str | None = None


def make_opinion(
    span: Span,
    label: str,
    category: str | None,
    *,
    implied: bool,
    kind: str | None = None,
    statement: Span | None = None,
) -> Opinion:
    """Make an opinion, with only the keys that apply."""
    opinion: Opinion = {"start": span[0], "end": span[1], "label": label}
    if category:
        opinion["category"] = category
    if implied:
        opinion["implied"] = True
    if kind:
        opinion["kind"] = kind
    if statement:
        opinion["statement"] = {"start": statement[0], "end": statement[1]}
    return opinion


class Clauses:
    """Finds the clause that an implied opinion is in. `marked` has the text's targets and opinion words."""

    def __init__(self, text: str, marked: Iterable[Span]) -> None:
        self._text, self._marked = text, list(marked)

    @cached_property
    def _spans(self) -> list[Span]:  # Lazy, since most texts have no implied opinion.
        return clauses_of(self._text) or [(0, len(self._text))]

    @cached_property
    def _longest_unmarked(self) -> Span:
        taken = {self._spans[clause_at(self._spans, start)] for start, _ in self._marked}
        return max(self._spans, key=lambda span: (span not in taken, span[1] - span[0]))

    def of(self, target: Span | None) -> Span:
        """Return a target's own clause. For an unnamed one, guess the longest in which nothing else is marked."""
        return self._spans[clause_at(self._spans, target[0])] if target else self._longest_unmarked


class Words:
    """Converts word indexes into character offsets."""

    def __init__(self, text: str) -> None:
        self._spans = [match.span() for match in re.finditer(r"\S+", text)]

    def span(self, first: int, stop: int) -> Span | None:
        """Return the character span of `words[first:stop]`, or `None` if `first` is -1."""
        if first == -1:
            return None
        if not 0 <= first < stop <= len(self._spans):
            raise ValueError(
                f"words {first} up to {stop} are no part of this text of {len(self._spans)} words. "
                "Count the words between spaces, from 0."
            )
        return self._spans[first][0], self._spans[stop - 1][1]


def parse_aste(line: str) -> tuple[str, list[Link]]:
    """Read `text####[(target's words, opinion's words, label)]`, where [-1] is none. Later fields are ignored."""
    text, mark, rest = line.rpartition(f"{ASTE_MARK}[")
    try:
        literal = ast.literal_eval(f"[{rest.partition(ASTE_MARK)[0]}")
        rows = [(list(target), list(opinion), str(label)) for target, opinion, label in literal]
        is_valid = all(type(number) is int for target, opinion, _ in rows for number in target + opinion)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        is_valid = False
    if not (mark and is_valid):
        raise ValueError("the line is not in ASTE's format. Write it as in: great food####[([1], [0], 'POS')]")
    words = Words(text)

    def span(numbers: list[int]) -> Span | None:
        return words.span(min(numbers), max(numbers) + 1) if numbers else None

    return text, [Link(span(target), span(opinion), SHORT_LABELS.get(label, label)) for target, opinion, label in rows]


def parse_acos(line: str) -> tuple[str, list[Link]]:
    """Read a text followed by tab-separated rows such as `1,2 FOOD#QUALITY 2 0,1`."""
    text, *cells = line.rstrip().split("\t")
    if not cells and ACOS_ROW.search(text):
        raise ValueError("the line has no tab after its text. Put one before each of its rows.")
    words, links = Words(text), []
    for cell in filter(None, map(str.strip, cells)):
        row = ACOS_ROW.fullmatch(cell)
        if not row or row[4] not in _ACOS_LABELS:
            raise ValueError(
                f"{cell[:60]!r} is not in ACOS's format. Give the target's words, a category, a label from 0 to 2 and "
                "the opinion's words, as in: 1,2 FOOD#QUALITY 2 0,1"
            )
        target, opinion = words.span(int(row[1]), int(row[2])), words.span(int(row[5]), int(row[6]))
        links.append(Link(target, opinion, _ACOS_LABELS[row[4]], row[3]))
    return text, links
