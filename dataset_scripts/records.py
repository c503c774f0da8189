"""The unchecked values that builders and readers parse from files, and functions that make records of them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from tdbert.modeling.schema import CONFLICT, Record, Target, is_unnamed, layers_of, move_spans, named, place_of, span_of

# Unicode files these under letters, marks or symbols, but they only decorate or stand in for punctuation: spacing
# accents and apostrophes, Arabic's tatweel and optional vowels, variation selectors, keycaps, skin tones and the
# replacement character.
_DECORATION = re.compile("[\u00a8\u00b4\u02b9-\u02bf\u0640\u064b-\u0652\u20e3\ufe00-\ufe0f\ufffd\U0001f3fb-\U0001f3ff]")


class StatedSpan(NamedTuple):
    """A span as a file states it, by its words or offsets."""

    words: Any
    start: Any = None
    end: Any = None


class StatedOpinion(NamedTuple):
    """An opinion as a file states it, by its words or offsets. With neither, it is implied."""

    words: Any
    label: Any = None
    start: Any = None
    end: Any = None
    category: str | None = None
    implied: bool = False
    kind: str | None = None
    statement: StatedSpan | None = None


class Annotation(NamedTuple):
    """A target as a file states it, not yet checked. What the file leaves out is `None`."""

    line: int
    target: Any
    label: Any
    start: Any = None
    end: Any = None
    group: str | None = None
    ignored: bool = False
    opinions: Sequence[StatedOpinion] = ()


class Entry(NamedTuple):
    """A text as a file states it, not yet checked. If it `is_partial`, it may have targets that are not marked."""

    line: int
    text: Any
    annotations: Sequence[Annotation]
    domain: str | None = None
    layers: Sequence[str] | None = None
    is_partial: bool = False
    heading: str | None = None


def text_key(text: str) -> str:
    """Normalise a text, to find duplicates. Two texts are "the same text" if their keys are equal.

    Letter case, spacing, punctuation and Unicode form are ignored. Letters, digits and emoji count, and so do
    combining marks, which are the vowels of Hindi and Thai. A text with none of these, such as ":)", keeps its
    punctuation. Only a blank text has an empty key.
    """
    folded = unicodedata.normalize("NFKC", _DECORATION.sub("", text)).casefold()
    # Turkish has a dotted and a dotless I in each case, which `casefold` does not pair.
    folded = unicodedata.normalize("NFKC", folded.replace("i\u0307", "i").replace("\u0131", "i"))
    words = "".join(char for char in folded if char.isalnum() or unicodedata.category(char) in ("Mn", "Mc", "So"))
    return words or "".join(folded.split()) or "".join(text.split())


def letter_offsets(text: str) -> list[int]:
    """Return the offset of each letter and digit. Copies of a text that differ in punctuation align on these."""
    return [offset for offset, character in enumerate(text) if character.isalnum()]


def make_record(
    text: str,
    targets: Iterable[Target],
    *,
    conflict: bool,
    ignored: Collection[Target] = (),
    domain: str | None = None,
    layers: Collection[str] | None = None,
    heading: str | None = None,
) -> Record:
    """Make the record of one text. Unless `conflict` is true, targets with that label are moved to `ignored`.

    `layers` lists the parts of an opinion that the source annotates. If it is `None`, opinions and unnamed targets are
    dropped.
    """
    targets = sorted(named(targets) if layers is None else targets, key=place_of)
    # Conflict counts as a label even when it is then ignored, as in Table 2 of Gao et al. (2019).
    hard = len({target["label"] for target in named((*targets, *ignored))}) > 1
    if not conflict:
        ignored = [*ignored, *(target for target in targets if target["label"] == CONFLICT)]
        targets = [target for target in targets if target["label"] != CONFLICT]

    def copy(target: Target, is_ignored: bool) -> Target:
        # The keys keep this order, since a run that is resumed compares a hash of its records.
        copied: Target = {"start": target["start"], "end": target["end"], "label": target["label"]}
        if not is_ignored:
            copied["hard"] = hard
            if "group" in target:
                copied["group"] = target["group"]
        if layers is not None:
            copied["opinions"] = sorted(target.get("opinions") or (), key=span_of)
        return copied

    record: Record = {
        "text": text,
        "targets": [copy(target, is_ignored=False) for target in targets],
        "ignored": [copy(target, is_ignored=True) for target in sorted(ignored, key=place_of)],
    }
    if domain is not None:
        record["domain"] = domain
    if heading:
        record["heading"] = heading
    if layers is not None:
        record["annotated"] = list(layers)
    return record


def make_target(start: int, end: int, label: str, group: str | None = None) -> Target:
    target: Target = {"start": start, "end": end, "label": label}
    return target if group is None else {**target, "group": group}


def merge_opinions(rows: Iterable[Target]) -> list[Target]:
    """Return one target per span, for formats that label each opinion about it. Opinions that disagree are conflict."""
    merged: dict[object, Target] = {}
    for number, row in enumerate(rows):
        key = number if is_unnamed(row) else span_of(row)  # Unnamed targets are never merged.
        target = merged.setdefault(key, {**row, "opinions": []})
        if target["label"] != row["label"]:
            target["label"] = CONFLICT
        target["opinions"] += row.get("opinions", ())
    return list(merged.values())


def join_records(records: Sequence[Record]) -> Record:
    """Concatenate records. The result has the first one's heading, and the `annotated` layers that all share."""
    joined: Record = {"text": "", "targets": [], "ignored": []}
    for record in records:
        if joined["text"]:
            joined["text"] += " "
        moved = move_spans(record, lambda offset: offset + len(joined["text"]))
        joined["text"] += record["text"]
        joined["targets"] += moved["targets"]
        joined["ignored"] += moved["ignored"]
        if "unknown" in moved:
            joined.setdefault("unknown", []).extend(moved["unknown"])
    if any("annotated" in record for record in records):
        joined["annotated"] = [name for name in layers_of(records[0]) if all(name in layers_of(r) for r in records)]
    if heading := records[0].get("heading"):
        joined["heading"] = heading
    return joined
