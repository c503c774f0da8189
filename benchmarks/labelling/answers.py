"""Reading an answer file, which quotes words, into offsets. The corpus's README describes the format."""

import re
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from tdbert.modeling.clauses import STOPS

from .batches import LINE_BREAK, Item, Span

_CODES = ("+s", "-s", "0s", "+v", "-v", "0v", "-r")
_LONGEST_STATEMENT = 250
# A repeated opinion word is placed without `@` only if its other occurrences are this many times further away.
_CLEARLY_FURTHER = 3
_ALPHANUMERIC = r"[^\W_]"
_SAME_CHARACTERS = {character: f"[{group}]" for group in ("'’‘", '"“”') for character in group}


class BadAnswer(ValueError):
    """A line that the labeller must fix."""


class Opinion(NamedTuple):
    """The fields are in the stored order. `code` is the label, the kind, and `~` if the opinion is implied."""

    code: str
    target: Span | None
    words: Span
    statement: Span

    @property
    def label(self) -> str:
        return self.code[0]

    @property
    def kind(self) -> str:
        return self.code[1]

    @property
    def implied(self) -> bool:
        return self.code.endswith("~")


class Answer(NamedTuple):
    opinions: list[Opinion]
    mentions: list[Span]
    skipped: bool = False


def read_answers(path: Path, items: dict[int, Item]) -> tuple[dict[int, Answer], list[str]]:
    """Return the good answers by id, and a message for each bad or missing one. An id's last line counts."""
    lines, problems = {}, []
    for line_number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        match = re.fullmatch(r"(\d+)\s+(.+)", line.strip())
        if match and int(match[1]) in items:
            lines[int(match[1])] = match[2]
        elif line.strip():
            problems.append(f"line {line_number}: not an id of this batch and an answer. Delete or fix: {line[:60]}")
    answers = {}
    for number, line in sorted(lines.items()):
        try:
            answers[number] = parse_answer(line, items[number].text)
        except BadAnswer as error:
            problems.append(f"{number}: {error}\n    text: {items[number].text}")
    if missing := sorted(items.keys() - lines.keys()):
        problems.append(f"missing: {_as_ranges(missing)}")
    return answers, problems


def parse_answer(line: str, text: str) -> Answer:
    """Read what follows the id: `_`, `skip`, or rows separated by `||`."""
    if line in ("_", "skip"):
        return Answer([], [], skipped=line == "skip")
    opinions, mentioned, problems = [], [], []
    for row in line.split("||"):
        code, _, rest = row.strip().partition(" ")
        fields = [field.strip() for field in rest.split("|")]
        try:
            if code == "0" and len(fields) == 1:
                mentioned.append(_find(text, fields[0]))
            elif code in _CODES and len(fields) in (2, 3):
                opinions.append(_parse_opinion(text, code, *fields))
            else:
                raise BadAnswer(f"write `0 target` or `CODE target|opinion|statement`, with one of {' '.join(_CODES)}")
        except BadAnswer as error:
            problems.append(f"[{row.strip()}] {error}")
    targets = {opinion.target for opinion in opinions if opinion.target}
    mentions: list[Span] = []
    for places in mentioned:
        if free := [place for place in places if not any(overlap(place, taken) for taken in (*targets, *mentions))]:
            mentions.append(free[0])
        else:
            problems.append(f"the mention {_quote(text, places[0])} is already a target, or overlaps one")
    for name, spans in (("targets", targets), ("opinions", {opinion.words for opinion in opinions})):
        for first, second in combinations(sorted(spans), 2):
            if overlap(first, second):
                problems.append(f"the {name} {_quote(text, first)} and {_quote(text, second)} overlap")
    if len({(opinion.target, opinion.words) for opinion in opinions}) < len(opinions):
        problems.append("two rows have the same target and opinion: number a repeated word, as in slow@2")
    if problems:
        raise BadAnswer("; ".join(problems))
    return Answer(sorted(opinions, key=lambda opinion: opinion.words), sorted(mentions))


def describe(answer: Answer, text: str) -> str:
    """Spell out the words that an answer's offsets hold."""
    if answer.skipped:
        return "skip"
    rows = [
        f"{code} " + "|".join(text[slice(*span)] if span else "_" for span in (target, words, statement))
        for code, target, words, statement in answer.opinions
    ]
    rows += [f"0 {text[start:end]}" for start, end in answer.mentions]
    return " || ".join(rows) or "_"


def overlap(first: Span, second: Span) -> int:
    """Count the characters that two spans share."""
    return max(0, min(first[1], second[1]) - max(first[0], second[0]))


def _parse_opinion(text: str, code: str, target_quote: str, opinion_quote: str, statement_quote: str = "") -> Opinion:
    if opinion_quote.startswith("~") or opinion_quote == "=":
        code += "~"
    opinion_quote = opinion_quote.removeprefix("~")
    targets = [] if target_quote == "_" else _find(text, target_quote)
    if opinion_quote == "=" and not targets:
        raise BadAnswer("`=` needs a target")
    candidates = []
    for words in targets if opinion_quote == "=" else _find(text, opinion_quote):
        target = min(targets, key=lambda place: _gap(place, words), default=None)
        if statement := _place_statement(text, statement_quote, target, words):
            distance = _gap(target, words) if target else (statement[1] - statement[0]) - (words[1] - words[0])
            candidates.append((distance, Opinion(code, target, words, statement)))
    if not candidates:
        raise BadAnswer("the statement does not hold the opinion's words")
    (distance, opinion), *others = sorted(candidates)
    if others and others[0][0] <= _CLEARLY_FURTHER * distance:
        raise BadAnswer("the opinion's words occur more than once: add @1, @2 or the like")
    if opinion.target and not statement_quote:
        between = text[min(opinion.target[1], opinion.words[1]) : max(opinion.target[0], opinion.words[0])]
        if re.search(rf"[{STOPS}]\s|{LINE_BREAK}", between):
            raise BadAnswer("the nearest such target is in another sentence: number it with @, or give the statement")
    if opinion.statement[1] - opinion.statement[0] > _LONGEST_STATEMENT:
        raise BadAnswer(f"the statement has more than {_LONGEST_STATEMENT} characters")
    return opinion


def _place_statement(text: str, quote: str, target: Span | None, words: Span) -> Span | None:
    """Find the statement around these opinion words. By default, it just covers them and the target."""
    if quote == "*":
        return 0, max(len(text.rstrip(" .,;!?")), words[1])
    if quote and ".." not in quote:
        return next((place for place in _find(text, quote) if place[0] <= words[0] and words[1] <= place[1]), None)
    first, _, last = (part.strip() for part in quote.partition(".."))
    target = target or words
    starts = [start for start, _ in _find(text, first) if start <= words[0]] if first else [min(target[0], words[0])]
    ends = [end for _, end in _find(text, last) if end >= words[1]] if last else [max(target[1], words[1])]
    return (starts[-1], ends[0]) if starts and ends else None


def _find(text: str, quote: str) -> list[Span]:
    """Return each occurrence of `words`, `words@2` or `first..last`, as whole words in any case."""
    first, dots, last = (part.strip() for part in quote.partition(".."))
    if dots:
        ends = [end for _, end in _find(text, last)]
        # Of several starts before one end, the last wins: it gives the shortest span.
        starts_by_end = {
            min(end for end in ends if end > first_end): start
            for start, first_end in _find(text, first)
            if ends[-1] > first_end
        }
        places = [(start, end) for end, start in starts_by_end.items()]
    elif numbered := re.fullmatch(r"(.+)@([1-9]\d?)", quote):
        places = _find(text, numbered[1])[int(numbered[2]) - 1 : int(numbered[2])]
    else:
        places = [match.span() for match in re.finditer(_pattern(quote), text, re.IGNORECASE)]
    if not places:
        raise BadAnswer(f'"{quote}" is not in the text as whole words')
    return places


def _pattern(quote: str) -> str:
    words = quote.replace(LINE_BREAK, " ").split()
    if not words:
        raise BadAnswer("a quotation is empty")
    pattern = f"[ {LINE_BREAK}]+".join(
        "".join(_SAME_CHARACTERS.get(character, re.escape(character)) for character in word) for word in words
    )
    if words[0][0].isalnum():
        pattern = f"(?<!{_ALPHANUMERIC}){pattern}"
    if words[-1][-1].isalnum():
        pattern = f"{pattern}(?!{_ALPHANUMERIC})"
    return pattern


def _gap(first: Span, second: Span) -> int:
    return max(0, first[0] - second[1], second[0] - first[1])


def _quote(text: str, span: Span) -> str:
    return f'"{text[slice(*span)]}"'


def _as_ranges(numbers: list[int]) -> str:
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(
        str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True)
    )
