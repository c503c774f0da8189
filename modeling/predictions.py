"""What the pipeline gives. Every output format takes its fields from here."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, TypedDict

# The first character, and one past the last.
Span = tuple[int, int]


class Extent(TypedDict):
    """A span, as records and predictions hold it."""

    start: int
    end: int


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
    kind: NotRequired[Annotated[str, "kinds"]]
    statement: NotRequired[Annotated[Extent, "statements"]]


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


def span_of(item: Mapping[str, Any]) -> Span:
    """Return the offsets of a target, an opinion or a prediction."""
    return item["start"], item["end"]


def is_unnamed(item: Mapping[str, Any]) -> bool:
    """Whether a target or a prediction only holds opinions that name no target."""
    opinions = item.get("opinions")
    return item.get("start") is None and item.get("end") is None and opinions is not None and len(opinions) > 0
