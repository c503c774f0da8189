"""Each mistake that a model makes, with its kind."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tdbert.modeling.schema import Prediction, Record, Span, Target, all_targets, layers_of, span_of

from .evaluation import RecordPredictions, overlap
from .metrics import scored_targets, without_unscored
from .opinion_metrics import links_of

GIVEN = "given target"


class Mistake(NamedTuple):
    """`text_number` counts texts from 1, and `part` is "target", "opinion" or "given target"."""

    text_number: int
    kind: str
    part: str
    expected: str
    found: str
    text: str


class _LabelledSpan(NamedTuple):
    """A target, or an opinion with its target's span."""

    span: Span
    label: str | None
    target: Span | None = None
    is_implied: bool = False


class _Mismatch(NamedTuple):
    part: str
    kind: str
    true: _LabelledSpan | None
    predicted: _LabelledSpan | None


def find_mistakes(records: Sequence[Record], outputs: RecordPredictions, labels: Sequence[str]) -> Iterator[Mistake]:
    """Yield the mistakes in a model's extracted targets and opinions, if any, and in its labels for true targets."""
    texts = zip(records, outputs.classified, outputs.extracted or outputs.classified, strict=True)
    for number, (record, classified, predictions) in enumerate(texts, 1):
        text, layers = record["text"], layers_of(record)
        true = _targets(scored_targets(record, labels))
        mismatches = list(_match("target", true, _targets(without_unscored(record, predictions, labels))))
        if "words" in layers and outputs.has_opinions:
            predicted = [item for item in _opinions(predictions) if "implied" in layers or not item.is_implied]
            mismatches += _match("opinion", _opinions(all_targets(record)), predicted)
        if outputs.extracted:  # Accuracy counts these, also where the target was not extracted.
            listed = {mismatch.true for mismatch in mismatches if mismatch.kind == "wrong label"}
            mismatches += [wrong for wrong in _match(GIVEN, true, _targets(classified)) if wrong.true not in listed]
        for wrong in mismatches:
            yield Mistake(number, wrong.kind, wrong.part, _quote(text, wrong.true), _quote(text, wrong.predicted), text)


def _targets(targets: Sequence[Target | Prediction]) -> list[_LabelledSpan]:
    return [_LabelledSpan(span_of(target), target["label"]) for target in targets]


def _opinions(targets: Sequence[Target | Prediction]) -> list[_LabelledSpan]:
    items = (
        _LabelledSpan(link.span, link.label, link.target, is_implied=link.words is None) for link in links_of(targets)
    )
    return list(dict.fromkeys(items))


def _match(part: str, true: list[_LabelledSpan], predicted: list[_LabelledSpan]) -> Iterator[_Mismatch]:
    """Pair true and predicted spans one to one, the closest matches first, and give the mistakes."""
    missed, invented = list(true), list(predicted)
    for kind in ("right", "wrong label", "wrong link", "wrong edge"):
        for item in list(missed):
            if partner := next((other for other in invented if _difference(item, other) == kind), None):
                missed.remove(item)
                invented.remove(partner)
                if kind != "right":
                    yield _Mismatch(part, kind, item, partner)
    yield from (_Mismatch(part, "missed", item, None) for item in missed)
    yield from (_Mismatch(part, "invented", None, item) for item in invented)


def _difference(true: _LabelledSpan, predicted: _LabelledSpan) -> str:
    same_target = true.target == predicted.target
    # Most corpora do not mark an implied opinion's span, so any span matches.
    same_span = true.span == predicted.span or (true.is_implied and predicted.is_implied and same_target)
    if same_span and same_target:
        return "right" if true.label == predicted.label else "wrong label"
    if same_span and not overlap(true.target, predicted.target):
        return "wrong link"
    return "wrong edge" if overlap(true.span, predicted.span) else "unrelated"


def _quote(text: str, item: _LabelledSpan | None) -> str:
    if item is None:
        return ""
    target = f"{text[slice(*item.target)]}: " if item.target else ""
    return f"{target}{text[slice(*item.span)]} ({item.label})"
