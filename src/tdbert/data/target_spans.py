"""Turning the targets that a file states, by offsets or as typed words, into checked spans."""

import re
from collections.abc import Sequence
from numbers import Number
from typing import Any, Literal, NamedTuple

from tdbert.dataset_scripts.links import Clauses, make_opinion
from tdbert.dataset_scripts.records import Annotation, Entry, StatedOpinion, StatedSpan, make_target
from tdbert.files.columns import is_blank
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.schema import CONFLICT, KINDS, Record, Span, Target, all_targets, is_unnamed, named, span_of
from tdbert.modeling.spans import MAX_TARGETS, check_span, check_target_count, check_text, find_mentions
from tdbert.options import option

from .label_set import label_key
from .opinion_spans import OpinionFinder, statement_places

_UNPLACED = (0, 0)  # The span of an implied opinion until `place_implied` finds its clause.
_WHOLE_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,18})(?:\.0+)?\s*")
_AMBIGUOUS = (
    "ambiguous targets, which occur more than once in their text and have no offsets: {count}. Repeated rows take "
    "the occurrences in order, and a single row takes the first. To choose, add `start` and `end` columns, or"
)
_CUTS_A_WORD = (
    "spans whose offsets cut through a word or take in a space: {count}. Check that they count characters from 0, "
    "and that the text has not been changed since they were set."
)


# What it means when a span is labelled more than once in a text:
#   "opinions": they are opinions about it, as in SemEval-2016, and if they disagree the span is conflict;
#   "rows": a row was repeated, and if the repeats disagree they are bad rows;
#   "targets": each is a target, as in published corpora whose counts include them.
Repeats = Literal["opinions", "rows", "targets"]


class RawRecord(NamedTuple):
    """A record with its labels as the source spells them. `lines` has the line of each target, the ignored last."""

    record: Record
    lines: Sequence[int]
    repeats: Repeats = "targets"


def locate_targets(entry: Entry, repeats: Repeats, log: ReadingLog, opinions: bool) -> RawRecord | None:
    """Check a text and find its targets. Give `None` if the text is bad, or if every one of its targets is."""
    if is_blank(entry.text):
        for annotation in entry.annotations:
            log.bad(annotation.line, "the text is empty. Repeat it on every row of its targets.")
        return None
    try:
        check_text(entry.text)
        check_target_count(sum(len(annotation.opinions) or 1 for annotation in entry.annotations))
    except ValueError as error:
        for line in {entry.line, *(annotation.line for annotation in entry.annotations)}:
            log.bad(line, str(error))
        return None

    locator = _Locator(entry.text, log)
    record: Record = {"text": entry.text, "targets": [], "ignored": []}
    if entry.domain is not None:
        record["domain"] = entry.domain
    if entry.heading is not None:
        record["heading"] = entry.heading
    lines: list[int] = []
    ignored_lines: list[int] = []
    annotations = [annotation for annotation in entry.annotations if opinions or not _is_unnamed(annotation)]
    for _ in range(len(entry.annotations) - len(annotations)):
        remark = f"opinions that name no target, which are read only with {option('opinions', True)}"
        log.note(entry.line, remark + ": {count}.")
    # Rows with offsets go first, so that a typed target does not take an occurrence that one of them names.
    for annotation in sorted(annotations, key=_is_typed):
        try:
            if opinions and annotation.opinions:
                target = locator.with_opinions(annotation)
            else:
                start, end = locator.typed(annotation) if _is_typed(annotation) else locator.by_offsets(annotation)
                target = make_target(start, end, _label(annotation.label), annotation.group)
        except ValueError as error:
            log.bad(annotation.line, str(error))
            continue
        record["ignored" if annotation.ignored else "targets"].append(target)
        (ignored_lines if annotation.ignored else lines).append(annotation.line)
    locator.place_implied(record)
    if opinions and entry.layers is not None:
        record["annotated"] = list(entry.layers)
    if entry.is_partial:
        record["unknown"] = [{"start": 0, "end": len(entry.text), "of": kind} for kind in ("targets", "words")]
    # Kept without its targets, the text would be an example of a text that has none.
    return RawRecord(record, lines + ignored_lines, repeats) if lines or ignored_lines or not annotations else None


def find_occurrence(text: str, target: str, ordinal: object) -> Span:
    """Find a target by its `ordinal`, which SetFit counts from 0, in exact case, and inside other words too."""
    number, start = as_number(ordinal), -1
    if number in range(MAX_TARGETS):
        for _ in range(int(number) + 1):
            if (start := text.find(target, start + 1)) < 0:
                break
    if start < 0:
        raise ValueError(
            f"the target {quote(target)} has no occurrence with the ordinal {quote(number)} in the text {quote(text)}. "
            "Spell it exactly as the text does, and count its occurrences from 0."
        )
    return start, start + len(target)


def is_whole_words(text: str, start: int, end: int) -> bool:
    """Whether a span starts and ends at word boundaries. Wrong offsets seldom do."""
    if text[start].isspace() or text[end - 1].isspace():
        return False
    before, words, after = text[max(start - 1, 0) : start], text[start:end], text[end : end + 1]
    # The search knows about accents and unspaced scripts, but is slow, so plain cases do without it.
    return not (before + after).strip(" .,") or bool(find_mentions(before + words + after, words))


class _Locator:
    """Finds the spans of one text's targets. A "typed" target or opinion is given as words, without offsets."""

    def __init__(self, text: str, log: ReadingLog) -> None:
        self._text, self._log = text, log
        self._given_by_offsets: set[Span] = set()
        self._free: dict[str, list[Span]] = {}  # For each typed target, the occurrences that it may take.
        self._turns: dict[Span, int] = {}  # How many rows have had each typed target so far.
        self._finder: OpinionFinder | None = None

    def with_opinions(self, annotation: Annotation) -> Target:
        """Locate a target and its opinions. If either has no label, it takes the other's."""
        labels = [
            _label(annotation.label if is_blank(opinion.label) else opinion.label) for opinion in annotation.opinions
        ]
        where: Any = annotation.target if _is_typed(annotation) else self.by_offsets(annotation)
        self._finder = self._finder or OpinionFinder(self._text, self._log)
        opinions = []
        for stated, label in zip(annotation.opinions, labels, strict=True):
            words = stated.words if _is_typed(stated) else self._opinion_by_offsets(annotation.line, stated)
            statements = self._statements(annotation.line, stated, words)
            among = [span for span in statements if span]
            where, span = self._finder.place(annotation.line, words, where, among) or (where, None)
            where = self.typed(annotation) if isinstance(where, str) else where
            # An opinion without words takes its statement's span, if it has one, so no clause need be guessed.
            statement, is_implied = statements.get(span), stated.implied or not span
            span, kind = span or statement or _UNPLACED, _kind(stated.kind)
            opinions.append(
                make_opinion(span, label, stated.category, implied=is_implied, kind=kind, statement=statement)
            )
        agreed = labels[0] if len(set(map(label_key, labels))) == 1 else CONFLICT
        label = agreed if is_blank(annotation.label) or where is None else _label(annotation.label)
        start, end = where or (None, None)
        return {"start": start, "end": end, "label": label, "opinions": opinions}

    def place_implied(self, record: Record) -> None:
        """Give each opinion that has no words its clause."""
        if not self._finder:
            return
        targets = all_targets(record)
        opinions = [(target, opinion) for target in targets for opinion in target.get("opinions", ())]
        marked = [*named(targets), *(opinion for _, opinion in opinions if span_of(opinion) != _UNPLACED)]
        clauses = Clauses(self._text, map(span_of, marked))
        for target, opinion in opinions:
            if span_of(opinion) == _UNPLACED:
                opinion["start"], opinion["end"] = clauses.of(None if is_unnamed(target) else span_of(target))

    def _statements(self, line: int, opinion: StatedOpinion, words: Span | str | None) -> dict[Span | None, Span]:
        """Map each possible span of an opinion's words to the span of the statement that contains it."""
        if (stated := opinion.statement) is None:
            return {}
        if isinstance(words, tuple):
            opinion = opinion._replace(start=words[0], end=words[1])
        try:
            if not _is_typed(stated):
                self._checked(Annotation(line, stated.words, None, stated.start, stated.end))
            places = statement_places(self._text, opinion)
        except ValueError as error:
            raise ValueError(f"in its statement, {str(error).replace('the target', 'the statement')}") from None
        if not places:
            shown = quote(stated.words or self._text[slice(*check_span(self._text, stated.start, stated.end))])
            raise ValueError(
                f"the statement {shown} is not a part of the text that holds its opinion's words. Copy it from the "
                "text, or leave it empty."
            )
        by_words: dict[Span | None, Span] = {}
        for statement, span in places:
            by_words.setdefault(span, statement)
        return by_words

    def _opinion_by_offsets(self, line: int, opinion: StatedOpinion) -> Span:
        try:
            return self._checked(Annotation(line, opinion.words, None, opinion.start, opinion.end))
        except ValueError as error:
            raise ValueError(str(error).replace("the target", "the opinion")) from None

    def by_offsets(self, annotation: Annotation) -> Span:
        self._given_by_offsets.add(span := self._checked(annotation))
        return span

    def _checked(self, annotation: Annotation) -> Span:
        start, end = check_span(self._text, as_number(annotation.start), as_number(annotation.end))
        words, target = self._text[start:end], annotation.target
        # The offsets decide, so a target that was retyped in other case or spacing does no harm.
        if target is not None and words != target and _words(words) != _words(target):
            check_span(self._text, start, end, target[:200])  # Raises, with a message that shows the mismatch.
        if words.isspace():
            raise ValueError(f"the offsets {start} to {end} mark only white space. Set them to the target's words.")
        if target is None and not is_whole_words(self._text, start, end):
            self._log.note(annotation.line, _CUTS_A_WORD)  # Without the words, this is the only check on offsets.
        return start, end

    def typed(self, annotation: Annotation) -> Span:
        target = annotation.target
        if is_blank(target):
            raise ValueError("there is a label but no target. Add the target; for a text with none, clear the label.")
        key = " ".join(target.casefold().split())
        if key not in self._free:
            mentions = find_mentions(self._text, target)
            self._free[key] = [mention for mention in mentions if mention not in self._given_by_offsets] or mentions
        if not (free := self._free[key]):
            raise ValueError(
                f"the target {quote(target)} is not in the text {quote(self._text)} as whole words. "
                "Spell it as the text does, or give its `start` and `end`."
            )
        if len(free) > 1:
            columns = f"{option('start_column')} and {option('end_column')}"
            self._log.note(annotation.line, f"{_AMBIGUOUS} name yours with {columns}.")
        # Counted by the first mention, so that "Soup" and "soup" take turns. Rows beyond the last mention start
        # over, as they should when a whole text was entered twice.
        turn = self._turns.get(free[0], 0)
        self._turns[free[0]] = turn + 1
        return free[turn % len(free)]


def _is_typed(stated: Annotation | StatedOpinion | StatedSpan) -> bool:
    return stated.start is None and stated.end is None


def _is_unnamed(annotation: Annotation) -> bool:
    return _is_typed(annotation) and is_blank(annotation.target) and bool(annotation.opinions)


def _words(target: str) -> list[str]:
    # Label Studio writes a line break in a span's words as a backslash and an n.
    return target.casefold().replace("\\n", " ").split()


def as_number(value: object) -> Any:
    """Return the integer that a cell spells, or else the cell, for `check_span` to judge."""
    return int(match[1]) if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value)) else value


def describe_missing_label() -> str:
    return f"the target has no label. Add one, or name the column that holds it with {option('label_column')}."


def _kind(kind: str | None) -> str | None:
    if kind is not None and kind not in KINDS:
        raise ValueError(f"the kind is {quote(kind)}. Use one of {', '.join(KINDS)}, or leave it empty.")
    return kind


def _label(label: object) -> str:
    if is_blank(label):
        raise ValueError(describe_missing_label())
    if isinstance(label, list | dict):
        raise ValueError(f"the label is {quote(label)}, but a target takes exactly one. Choose one.")
    if not isinstance(label, str | Number):  # A spreadsheet makes a date of the rating "4/5".
        raise ValueError(
            f"the label is {quote(label)}, which is neither text nor a number. In a spreadsheet, format the column as "
            "text and retype it."
        )
    return str(label)
