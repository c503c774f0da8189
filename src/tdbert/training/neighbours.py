"""Data augmentation: distractor sentences around a text, so that a model must learn which opinion is whose."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence

from tdbert.dataset_scripts.records import join_records
from tdbert.modeling.schema import Record, all_targets, layers_of, move_spans, named
from tdbert.modeling.spans import MAX_TARGETS, MAX_TEXT_LENGTH

_CONNECTIVES = ("", ",", ", and", ", but", " and", " but", ";")
_MOST_NEIGHBOURS = 3
# Labels are drawn equally often. One rarer than this fraction of the mean is skipped, or its texts would be memorised.
_LEAST_SHARE = 0.15
_LEAST_WITH_SEVERAL = 0.01

# A heading, and annotation layers.
Group = tuple[str | None, frozenset[str]]


def needs_neighbours(records: Sequence[Record]) -> bool:
    """Neighbours lower accuracy on data where almost every text has one target, such as tweets about one person."""
    counts = [len(record["targets"]) for record in records if record["targets"]]
    return sum(count > 1 for count in counts) >= _LEAST_WITH_SEVERAL * len(counts)


def add_neighbours(records: Sequence[Record], fraction: float, seed: str) -> list[Record]:
    """Add up to three short texts around about this share of the texts with targets. The records keep their order."""
    rng, short = random.Random(seed), _short_texts(records)

    def surround(record: Record) -> Record:
        by_label = short.get(_group_of(record))
        if not (by_label and _has_room(record) and rng.random() < fraction):
            return record
        names = [record["text"][target["start"] : target["end"]].lower() for target in named(record["targets"])]
        drawn = [rng.choice(rng.choice(by_label)) for _ in range(rng.randint(1, _MOST_NEIGHBOURS))]
        # A neighbour that mentions the same target could change its label.
        parts = [other for other in drawn if not any(name in other["text"].lower() for name in names)]
        parts.insert(rng.randint(0, len(parts)), record)
        return _run_on(parts, rng)

    return list(map(surround, records))


def _group_of(record: Record) -> Group:
    """A joined text has one heading, and only the layers that its parts have in common."""
    return record.get("heading"), frozenset(layers_of(record))


def _short_texts(records: Sequence[Record]) -> dict[Group, list[list[Record]]]:
    """Return each group's short texts, by their first label."""
    usable = sorted(filter(_has_room, records), key=lambda record: len(record["text"]))
    groups: dict[Group, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in usable[: len(usable) // 3]:
        groups[_group_of(record)][record["targets"][0]["label"]].append(record)
    common = {}
    for group, by_label in groups.items():
        least = _LEAST_SHARE * sum(map(len, by_label.values())) / len(by_label)
        common[group] = [texts for texts in by_label.values() if len(texts) >= least]
    return common


def _has_room(record: Record) -> bool:
    parts = _MOST_NEIGHBOURS + 1
    return 0 < len(record["targets"]) <= MAX_TARGETS // parts and len(record["text"]) < MAX_TEXT_LENGTH // (parts + 1)


def _run_on(parts: list[Record], rng: random.Random) -> Record:
    """Join texts, mostly into one sentence, so that no full stop shows where an opinion ends."""
    for number in range(len(parts) - 1):
        if connective := rng.choice(_CONNECTIVES):
            following = parts[number + 1]
            parts[number] = _ending_in(connective, parts[number])
            if re.match("[A-Z][a-z]", following["text"]):
                parts[number + 1] = {**following, "text": following["text"][0].lower() + following["text"][1:]}
    return join_records(parts)


def _ending_in(connective: str, record: Record) -> Record:
    targets = all_targets(record)
    spans = [*named(targets), *(opinion for target in targets for opinion in target.get("opinions") or ())]
    end = max([len(record["text"].rstrip(" .!")), *(span["end"] for span in spans)])
    moved: Record = move_spans(record, lambda offset: min(offset, end))
    return {**moved, "text": record["text"][:end] + connective}
