"""Making records, as every builder and reader does, from what a file states."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from tdbert.modeling.schema import CONFLICT, Record, Target, move_spans, span_of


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
    """Make the record of one text. Unless `conflict` is a class, its spans join those that are `ignored`."""
    targets = sorted(targets, key=span_of)
    # Conflict counts as a label even when it is then ignored, as in Table 2 of Gao et al. (2019).
    hard = len({target["label"] for target in (*targets, *ignored)}) > 1
    if not conflict:
        ignored = [*ignored, *(target for target in targets if target["label"] == CONFLICT)]
        targets = [target for target in targets if target["label"] != CONFLICT]
    marked: Any = {"hard": hard}
    record: Record = {
        "text": text,
        # `hard` keeps its place among the keys, since a run that is resumed compares a hash of its records.
        "targets": [make_target(*span_of(target), target["label"]) | marked | target | marked for target in targets],
        "ignored": [make_target(*span_of(target), target["label"]) for target in sorted(ignored, key=span_of)],
    }
    return record if domain is None else {**record, "domain": domain}


def make_target(start: int, end: int, label: str, group: str | None = None) -> Target:
    """Make a labelled span."""
    target: Target = {"start": start, "end": end, "label": label}
    return target if group is None else {**target, "group": group}


def merge_opinions(opinions: Iterable[Target]) -> list[Target]:
    """Give one target per span, for formats that label each opinion about it. Opinions that disagree are conflict."""
    labels: dict[tuple[int, int], str] = {}
    for opinion in opinions:
        span, label = span_of(opinion), opinion["label"]
        labels[span] = label if labels.get(span, label) == label else CONFLICT
    return [make_target(*span, label) for span, label in labels.items()]


def join_records(records: Iterable[Record]) -> Record:
    """Make one text of several, with a space between them."""
    joined: Record = {"text": "", "targets": [], "ignored": []}
    for record in records:
        joined["text"] += " " * bool(joined["text"])
        moved = move_spans(record, len(joined["text"]).__add__)
        joined["text"] += record["text"]
        joined["targets"] += moved["targets"]
        joined["ignored"] += moved["ignored"]
    return joined
