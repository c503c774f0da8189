"""What a span, a target, a record and a prediction are. Every output format takes its fields from here."""

from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import Annotated, Any, NotRequired, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

# The first character, and one past the last.
Span = tuple[int, int]

LABELS = ("negative", "neutral", "positive", "conflict")
CONFLICT = LABELS[3]
NO_LABEL = -100


class Extent(TypedDict):
    """A span, as records and predictions hold it."""

    start: int
    end: int


class Target(Extent):
    """A labelled span. It is `hard` if its text has several labels. The variants of one ARTS target share a `group`."""

    label: str
    hard: NotRequired[bool]
    group: NotRequired[str]
    opinions: NotRequired[list[Extent]]


class Record(TypedDict):
    """A text with its targets. The `ignored` ones are neither trained on nor scored."""

    text: str
    targets: list[Target]
    ignored: list[Target]
    domain: NotRequired[str]


class WordEffect(TypedDict):
    """A word, and how far a label's score falls without it."""

    word: str
    start: int
    end: int
    effect: float


class Prediction(TypedDict):
    """One mention of a target. An annotation names the pipeline's option that adds the field.

    A new field goes last, because a stored CSV tells such fields from the user's own columns by their place.
    """

    target: str | None
    start: int | None
    end: int | None
    label: str | None
    score: float | None
    scores: NotRequired[Annotated[dict[str, float], "top_k"]]
    doubtful: NotRequired[Annotated[bool, "min_score"]]
    reason: NotRequired[str]
    window: NotRequired[Extent]
    explanation: NotRequired[Annotated[list[WordEffect], "explain"]]


def prediction_fields(options: Collection[str], labels: Sequence[str] = ()) -> dict[str, Any]:
    """Give the type of each field that predictions can have with these options.

    A type is `str`, `int`, `float` or `bool`, a list that holds its items' type, or a dict with a type for each key.
    """

    def type_of(hint: Any) -> Any:
        if is_typeddict(hint):
            return {name: type_of(own) for name, own in get_type_hints(hint).items()}
        if not (parts := get_args(hint)):
            return hint
        if get_origin(hint) is dict:
            return dict.fromkeys(labels, parts[1])
        return [type_of(parts[0])] if get_origin(hint) is list else type_of(parts[0])

    def is_present(hint: Any) -> bool:
        return all(set(getattr(part, "__metadata__", ())) <= set(options) for part in get_args(hint))

    return {name: type_of(hint) for name, hint in Prediction.__annotations__.items() if is_present(hint)}


def feature_of(kind: Any) -> Any:
    """Give a type from `prediction_fields` as a `datasets` feature."""
    datasets = import_module("datasets")  # Whoever asks has it, and a checkpoint runs without it.
    if isinstance(kind, dict):
        return {name: feature_of(own) for name, own in kind.items()}
    if isinstance(kind, list):
        return datasets.List(feature_of(kind[0]))
    return datasets.Value({str: "string", int: "int64", float: "float64", bool: "bool"}[kind])


def span_of(item: Any) -> Span:
    """Give the offsets of a target, an opinion or a prediction."""
    return item["start"], item["end"]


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
