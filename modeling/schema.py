"""What a training record is, and the types of predictions' fields. The package imports all of these types from here."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict, TypeVar, get_args, get_origin, is_typeddict

from .configuration_tdbert import KINDS, LABELS, NO_LABEL, OPINION_LAYERS  # noqa: F401
from .predictions import Extent, FoundOpinion, Prediction, Span, WordEffect, is_unnamed, span_of  # noqa: F401

Item = TypeVar("Item", bound=Mapping[str, object])

CONFLICT = LABELS[3]
# An extra value for `annotated`: the record's implied opinions have exact spans. In most corpora they are guessed.
EXACT_CLAUSES = "clauses"
# The options that a model is trained with, rather than called with.
MODEL_OPTIONS = ("opinions", "categories", "kinds", "statements")


class Fields(dict[str, Any]):
    """The type of each key of a dictionary. Those that are not `required` are left out where they do not apply."""

    required: Collection[str] = ()


class Opinion(Extent):
    """What is said of a target: its words or, if it is `implied`, those that tell of the event.

    Without a label, it has its target's. Its `statement` is the shortest stretch of the text that makes its point.
    """

    label: NotRequired[str]
    category: NotRequired[str]
    implied: NotRequired[bool]
    kind: NotRequired[str]
    statement: NotRequired[Extent]


class Target(TypedDict):
    """A labelled span, or with `None` for both offsets an unnamed target, which only holds opinions.

    It is `hard` if its text has several labels. The variants of one ARTS target share a `group`.
    """

    start: int | None
    end: int | None
    label: str
    hard: NotRequired[bool]
    group: NotRequired[str]
    opinions: NotRequired[list[Opinion]]


class Unknown(Extent):
    """A span that is masked out of one tagger's loss. `of` says which: "targets", or opinion "words"."""

    of: str


class Record(TypedDict):
    """A text with its targets. The labels of the `ignored` ones are neither trained on nor scored.

    `annotated` lists the `OPINION_LAYERS` that its source annotates. The other layers are unknown, not empty.
    `heading` is the question or column heading that the text answers.
    """

    text: str
    targets: list[Target]
    ignored: list[Target]
    domain: NotRequired[str]
    annotated: NotRequired[list[str]]
    unknown: NotRequired[list[Unknown]]
    heading: NotRequired[str | None]


def prediction_fields(options: Collection[str], labels: Sequence[str] = ()) -> Fields:
    """Return the type of each field that predictions can have with these options.

    A type is `str`, `int`, `float` or `bool`, a list that holds its items' type, or a dict with a type for each key.
    """

    def type_of(hint: Any) -> Any:
        if is_typeddict(hint):
            fields = Fields({name: type_of(field) for name, field in hint.__annotations__.items() if is_present(field)})
            fields.required = hint.__required_keys__
            return fields
        if not (parts := get_args(hint)):
            return hint
        if get_origin(hint) is dict:
            return dict.fromkeys(labels, parts[1])
        return [type_of(parts[0])] if get_origin(hint) is list else type_of(parts[0])

    def is_present(hint: object) -> bool:
        return all(set(getattr(part, "__metadata__", ())) <= set(options) for part in get_args(hint))

    return type_of(Prediction)


def feature_of(kind: Any) -> Any:
    """Return a type from `prediction_fields` as a `datasets` feature."""
    import datasets  # It is slow to import, and predicting does not need it.

    if isinstance(kind, dict):
        return {name: feature_of(field) for name, field in kind.items()}
    if isinstance(kind, list):
        return datasets.List(feature_of(kind[0]))
    return datasets.Value({str: "string", int: "int64", float: "float64", bool: "bool"}[kind])


def all_targets(record: Mapping[str, Any]) -> list[Any]:
    """Return a record's targets, and then its ignored ones."""
    return [*record["targets"], *(record.get("ignored") or ())]


def named(targets: Iterable[Item]) -> list[Item]:
    """Filter out the unnamed targets or predictions."""
    return [target for target in targets if not is_unnamed(target)]


def place_of(item: Mapping[str, Any]) -> Span:
    """Return the span that a target or a prediction is ordered by: its own or, if it is unnamed, its opinion's."""
    return span_of(item["opinions"][0] if is_unnamed(item) else item)


def layers_of(record: Mapping[str, Any]) -> Collection[str]:
    """Return a record's annotated layers. The default is all of them if a target has `opinions`, and otherwise none."""
    if record.get("annotated") is not None:
        return record["annotated"]
    is_marked = any(target.get("opinions") is not None for target in all_targets(record))
    return OPINION_LAYERS if is_marked else ()


def unknown_spans(record: Mapping[str, Any], of: str) -> list[Span]:
    """Return the spans in which a record does not know where the "targets", or the opinion "words", are."""
    return [span_of(item) for item in record.get("unknown") or () if item["of"] == of]


def move_spans(value: Any, move: Callable[[int], int]) -> Any:
    """Copy a record, or any part of one, with every offset in it moved."""
    if isinstance(value, list):
        return [move_spans(item, move) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: move(item) if key in ("start", "end") and item is not None else move_spans(item, move)
        for key, item in value.items()
    }
