"""The record: one text with its labelled spans, in the shape that every builder and reader gives."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

Record = dict[str, Any]

CONFLICT = "conflict"


class Target(NamedTuple):
    """A labelled span. `group` ties together the variants of one ARTS target."""

    start: int
    end: int
    label: str
    group: str | None = None


class Annotation(NamedTuple):
    """A target as a file states it, not yet checked. What the file leaves out is `None`."""

    line: int
    target: Any
    label: Any
    start: Any = None
    end: Any = None
    group: str | None = None
    ignored: bool = False


class Entry(NamedTuple):
    """A text as a file states it, not yet checked."""

    line: int
    text: Any
    annotations: Sequence[Annotation]
    domain: str | None = None


def make_record(
    text: str, targets: Iterable[Target], *, conflict: bool, ignored: Collection[Target] = (), domain: str | None = None
) -> Record:
    """Make the record of one text.

    Args:
        text: The text, unchanged.
        targets: Its labelled spans, in any order.
        conflict: Whether conflict is a class. If not, its spans go to `ignored`.
        ignored: Spans that are ignored whatever their label.
        domain: What the text is about, where the source says.
    """
    targets = list(targets)
    # Conflict counts as a label even when it is then ignored, as in Table 2 of Gao et al. (2019).
    hard = len({target.label for target in (*targets, *ignored)}) > 1
    if not conflict:
        ignored = [*ignored, *(target for target in targets if target.label == CONFLICT)]
        targets = [target for target in targets if target.label != CONFLICT]
    record: Record = {
        "text": text,
        "targets": [
            {"start": start, "end": end, "label": label, "hard": hard} | ({} if group is None else {"group": group})
            for start, end, label, group in sorted(targets, key=_position)
        ],
        "ignored": [
            {"start": start, "end": end, "label": label} for start, end, label, _ in sorted(ignored, key=_position)
        ],
    }
    if domain is not None:
        record["domain"] = domain
    return record


def merge_opinions(opinions: Iterable[Target]) -> list[Target]:
    """Give one target per span, for formats that label each opinion about it. Opinions that disagree are conflict."""
    labels: dict[tuple[int, int], str] = {}
    for start, end, label, _ in opinions:
        labels[start, end] = label if labels.get((start, end), label) == label else CONFLICT
    return [Target(start, end, label) for (start, end), label in labels.items()]


def _position(target: Target) -> tuple[int, int]:
    return target.start, target.end
