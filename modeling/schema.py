"""What a span, a target, a record and a prediction are. Every output format takes its fields from here."""

from collections.abc import Callable, Collection, Iterable, Sequence
from importlib import import_module
from typing import Annotated, Any, NotRequired, TypedDict, TypeVar, get_args, get_origin, is_typeddict

# The first character, and one past the last.
Span = tuple[int, int]
Item = TypeVar("Item")

LABELS = ("negative", "neutral", "positive", "conflict")
CONFLICT = LABELS[3]
NO_LABEL = -100
# What a corpus may mark of opinions: their words, those that name no target, and those that no words carry.
OPINION_LAYERS = ("words", "unnamed", "implied")
# Beside those, a record may say that the spans of its implied opinions are marked, where most corpora leave a guess.
EXACT_CLAUSES = "clauses"
# The options that a model is trained with, rather than called with.
MODEL_OPTIONS = ("opinions", "categories")


class Fields(dict[str, Any]):
    """The type of each key of a dictionary. Those that are not `required` are left out where they do not apply."""

    required: Collection[str] = ()


class Extent(TypedDict):
    """A span, as records and predictions hold it."""

    start: int
    end: int


class Opinion(Extent):
    """What is said of a target: its words or, if it is `implied`, its clause. Without a label, it has its target's."""

    label: NotRequired[str]
    category: NotRequired[str]
    implied: NotRequired[bool]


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
    """A span that may or may not hold what it is `of`: "targets" or opinion "words". Those tags get no loss."""

    of: str


class Record(TypedDict):
    """A text with its targets. The labels of the `ignored` ones are neither trained on nor scored.

    `annotated` has those of `OPINION_LAYERS` that its source marks. Of the others nothing is known.
    """

    text: str
    targets: list[Target]
    ignored: list[Target]
    domain: NotRequired[str]
    annotated: NotRequired[list[str]]
    unknown: NotRequired[list[Unknown]]


class WordEffect(TypedDict):
    """A word, and how far a label's score falls without it."""

    word: str
    start: int
    end: int
    effect: float


class FoundOpinion(TypedDict):
    """An opinion, as a prediction holds it."""

    text: str
    start: int
    end: int
    label: str
    score: float
    scores: NotRequired[Annotated[dict[str, float], "top_k"]]
    doubtful: NotRequired[Annotated[bool, "min_score"]]
    category: NotRequired[Annotated[str, "categories"]]
    implied: NotRequired[bool]


class Prediction(TypedDict):
    """One mention of a target, or an opinion that names none. An annotation names the option that adds the field.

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
    opinions: NotRequired[Annotated[list[FoundOpinion], "opinions"]]
    column: NotRequired[Annotated[str, "columns"]]


def prediction_fields(options: Collection[str], labels: Sequence[str] = ()) -> Fields:
    """Give the type of each field that predictions can have with these options.

    A type is `str`, `int`, `float` or `bool`, a list that holds its items' type, or a dict with a type for each key.
    """

    def type_of(hint: Any) -> Any:
        if is_typeddict(hint):
            fields = Fields({name: type_of(own) for name, own in hint.__annotations__.items() if is_present(own)})
            fields.required = hint.__required_keys__
            return fields
        if not (parts := get_args(hint)):
            return hint
        if get_origin(hint) is dict:
            return dict.fromkeys(labels, parts[1])
        return [type_of(parts[0])] if get_origin(hint) is list else type_of(parts[0])

    def is_present(hint: Any) -> bool:
        return all(set(getattr(part, "__metadata__", ())) <= set(options) for part in get_args(hint))

    return type_of(Prediction)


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


def all_targets(record: Any) -> list[Any]:
    """Give a record's targets, and then its ignored ones."""
    return [*record["targets"], *(record.get("ignored") or ())]


def named(targets: Iterable[Item]) -> list[Item]:
    """Leave out the unnamed ones of some targets or predictions."""
    return [target for target in targets if not is_unnamed(target)]


def is_unnamed(item: Any) -> bool:
    """Whether a target or a prediction only holds opinions that name no target."""
    return (
        item.get("start") is None
        and item.get("end") is None
        and item.get("opinions") is not None
        and len(item["opinions"]) > 0
    )


def place_of(item: Any) -> Span:
    """Give the span that a target or a prediction is ordered by: its own or, if it is unnamed, its opinion's."""
    return span_of(item["opinions"][0] if is_unnamed(item) else item)


def layers_of(record: Any) -> Collection[str]:
    """Give the layers that a record marks. One that does not say marks all if a target has `opinions`, or else none."""
    if record.get("annotated") is not None:
        return record["annotated"]
    is_marked = any(t.get("opinions") is not None for t in all_targets(record))
    return OPINION_LAYERS if is_marked else ()


def unknown_spans(record: Any, of: str) -> list[Span]:
    """Give the spans in which a record does not know where the "targets", or the opinion "words", are."""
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
