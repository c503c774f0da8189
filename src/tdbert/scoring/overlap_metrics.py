"""Lenient metrics of opinions, which match spans by overlap. Kinds and statements are scored on the matches."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from tdbert.modeling.schema import Prediction, Record, Span, Target, all_targets, layers_of, span_of

from .metrics import Matches, micro_average


class Stated(NamedTuple):
    """An opinion without its target. Only a predicted one has a `score`, and `scores` if `top_k` asked for them."""

    span: Span
    label: str | None
    kind: str | None = None
    statement: Span | None = None
    score: float = 0.0
    scores: dict[str, float] | None = None


def overlap_metrics(records: Sequence[Record], extracted: Iterable[Sequence[Prediction]]) -> dict[str, float | None]:
    """Return the micro F1 of opinions by overlap and label, on the records that annotate every opinion.

    Of the matched opinions, `kind_accuracy` is the share with the right kind, and `statement_overlap` the mean
    intersection over union of the statements' characters. A metric is `None` if either side lacks its field.
    """
    texts, matched = [], []
    for record, predictions in zip(records, extracted, strict=True):
        true, predicted = stated_opinions(all_targets(record)), stated_opinions(predictions)
        pairs = match_opinions(true, predicted)
        matched += pairs
        if marks_every_opinion(record):
            texts.append(Matches(len(true), len(predicted), hits=len(pairs)))
    kinds = [true.kind == predicted.kind for true, predicted in matched if true.kind and predicted.kind]
    statements = [_iou(a.statement, b.statement) for a, b in matched if a.statement and b.statement]
    return {
        **{name: value if texts else None for name, value in micro_average("overlap", texts).items()},
        "kind_accuracy": fmean(kinds) if kinds else None,
        "statement_overlap": fmean(statements) if statements else None,
    }


def marks_every_opinion(record: Record) -> bool:
    """Whether a record annotates both explicit and implied opinions, so that any other is a false positive."""
    return {"words", "implied"} <= set(layers_of(record))


def stated_opinions(targets: Iterable[Target | Prediction]) -> list[Stated]:
    """Return a text's opinions. Words that several targets share count once for each label."""
    distinct: dict[tuple[Span, str | None], Stated] = {}
    for target in targets:
        for opinion in target.get("opinions") or ():
            fields: dict = dict(opinion)
            span, label = span_of(opinion), opinion.get("label") or target["label"]
            statement = span_of(fields["statement"]) if fields.get("statement") else None
            stated = Stated(span, label, fields.get("kind"), statement, fields.get("score", 0.0), fields.get("scores"))
            distinct.setdefault((span, label), stated)
    return list(distinct.values())


def match_opinions(true: list[Stated], predicted: list[Stated], by_label: bool = True) -> list[tuple[Stated, Stated]]:
    """Pair true and predicted opinions one to one, those that overlap most first."""
    candidates = [
        (a, b) for a in true for b in predicted if _iou(a.span, b.span) and (a.label == b.label or not by_label)
    ]
    pairs, taken = [], set[int]()
    for pair in sorted(candidates, key=lambda pair: -_iou(pair[0].span, pair[1].span)):
        if taken.isdisjoint(map(id, pair)):
            pairs.append(pair)
            taken.update(map(id, pair))
    return pairs


def _iou(one: Span, other: Span) -> float:
    """Return the intersection over union."""
    return max(0, min(one[1], other[1]) - max(one[0], other[0])) / (max(one[1], other[1]) - min(one[0], other[0]))
