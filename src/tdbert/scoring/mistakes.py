"""Each mistake that a model makes, with its kind."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tdbert.modeling.schema import Record, Span, all_targets, layers_of, named, span_of

from .evaluation import RecordPredictions

GIVEN = "given target"


class Mistake(NamedTuple):
    """`text_number` counts texts from 1, and `part` is "target", "opinion" or "given target"."""

    text_number: int
    kind: str
    part: str
    expected: str
    found: str
    text: str


class _Mark(NamedTuple):
    """A target, or an opinion with its target's span."""

    span: Span
    label: str
    target: Span | None = None
    is_implied: bool = False


def find_mistakes(records: Sequence[Record], answers: RecordPredictions, labels: Sequence[str]) -> Iterator[Mistake]:
    """Compare what the model finds by itself, if it extracts, and its labels of the true targets."""
    for row, (record, labelled) in enumerate(zip(records, answers.given, strict=True), 1):
        found = answers.found[row - 1] if answers.found else labelled
        text, layers = record["text"], layers_of(record)
        true = [_Mark(span_of(own), own["label"]) for own in named(record["targets"]) if own["label"] in labels]
        unscored = set(map(span_of, all_targets(record))) - {mark.span for mark in true}
        given = [_Mark(span_of(own), str(own["label"])) for own in named(found) if span_of(own) not in unscored]
        pairs = [("target", *own) for own in _match(true, given)]
        if "words" in layers and answers.has_opinions:
            given = [mark for mark in _opinions(found) if "implied" in layers or not mark.is_implied]
            pairs += [("opinion", *own) for own in _match(_opinions(all_targets(record)), given)]
        if answers.found:  # Accuracy counts these, also where the target was not found.
            listed = {mark for _, kind, mark, _ in pairs if kind == "wrong label"}
            wrong = _match(true, [_Mark(span_of(own), str(own["label"])) for own in labelled])
            pairs += [(GIVEN, *own) for own in wrong if own[1] not in listed]
        for part, kind, *marks in pairs:
            yield Mistake(row, kind, part, _describe(text, marks[0]), _describe(text, marks[1]), text)


def _opinions(targets: Sequence[Any]) -> list[_Mark]:
    marks = (
        _Mark(
            span_of(own),
            own.get("label") or t["label"],
            None if t["start"] is None else span_of(t),
            bool(own.get("implied")),
        )
        for t in targets
        for own in t.get("opinions") or ()
    )
    return list(dict.fromkeys(marks))


def _match(true: list[_Mark], given: list[_Mark]) -> Iterator[tuple[str, _Mark | None, _Mark | None]]:
    """Pair the marks off, the closest likeness first."""
    left, others = list(true), list(given)
    for kind in (None, "wrong label", "wrong link", "wrong edge"):
        for mark in list(left):
            if other := next((own for own in others if _difference(mark, own) == kind), None):
                left.remove(mark)
                others.remove(other)
                yield from [(kind, mark, other)] if kind else ()
    yield from (("missed", mark, None) for mark in left)
    yield from (("invented", None, mark) for mark in others)


def _difference(true: _Mark, given: _Mark) -> str | None:
    # No corpus marks an implied opinion's clause, so any will do.
    has_its_span = true.span == given.span or (true.is_implied and given.is_implied and true.target == given.target)
    if has_its_span and true.target == given.target:
        return None if true.label == given.label else "wrong label"
    if has_its_span and not _overlap(true.target, given.target):
        return "wrong link"
    return "wrong edge" if _overlap(true.span, given.span) else "unrelated"


def _overlap(one: Span | None, other: Span | None) -> bool:
    return bool(one and other and one[0] < other[1] and other[0] < one[1])


def _describe(text: str, mark: _Mark | None) -> str:
    if mark is None:
        return ""
    target = f"{text[slice(*mark.target)]}: " if mark.target else ""
    return f"{target}{text[slice(*mark.span)]} ({mark.label})"
