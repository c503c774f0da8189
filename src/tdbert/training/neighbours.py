"""Training texts among short ones of any label, so that a model must learn which opinion is whose."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence

from tdbert.dataset_scripts.records import join_records
from tdbert.modeling.schema import Record, all_targets, layers_of, move_spans, named
from tdbert.modeling.spans import MAX_TARGETS, MAX_TEXT_LENGTH

_JOINTS = ("", ",", ", and", ", but", " and", " but", ";")
_MOST_NEIGHBOURS = 3
# Each label is drawn as often, so the few texts of one with less than this of an even share would be learnt by heart.
_LEAST_SHARE = 0.15
_LEAST_WITH_SEVERAL = 0.01


def needs_neighbours(records: Sequence[Record]) -> bool:
    """Where hardly a text has a second target, as among tweets about one person each, neighbours cost accuracy."""
    counts = [len(record["targets"]) for record in records if record["targets"]]
    return sum(count > 1 for count in counts) >= _LEAST_WITH_SEVERAL * len(counts)


def add_neighbours(records: Sequence[Record], fraction: float, seed: str) -> list[Record]:
    """Put about this share of the texts with targets among up to three of the shortest third. Their order is kept."""
    shuffler, short = random.Random(seed), _short_texts(records)

    def surround(record: Record) -> Record:
        by_label = short.get(frozenset(layers_of(record)))
        if not (by_label and _has_room(record) and shuffler.random() < fraction):
            return record
        names = [record["text"][target["start"] : target["end"]].lower() for target in named(record["targets"])]
        drawn = [shuffler.choice(shuffler.choice(by_label)) for _ in range(shuffler.randint(1, _MOST_NEIGHBOURS))]
        # One that speaks of the same thing could change its label.
        parts = [other for other in drawn if not any(name in other["text"].lower() for name in names)]
        parts.insert(shuffler.randint(0, len(parts)), record)
        return _run_on(parts, shuffler)

    return list(map(surround, records))


def _short_texts(records: Sequence[Record]) -> dict[frozenset[str], list[list[Record]]]:
    """By their layers of opinions, of which a joined text has only the common ones, and then by first label."""
    usable = sorted(filter(_has_room, records), key=lambda record: len(record["text"]))
    short = usable[: len(usable) // 3]
    groups: dict[frozenset[str], dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in short:
        groups[frozenset(layers_of(record))][record["targets"][0]["label"]].append(record)
    return {layers: _without_rare(list(by_label.values())) for layers, by_label in groups.items()}


def _without_rare(by_label: list[list[Record]]) -> list[list[Record]]:
    least = _LEAST_SHARE * sum(map(len, by_label)) / len(by_label)
    return [own for own in by_label if len(own) >= least]


def _has_room(record: Record) -> bool:
    parts = _MOST_NEIGHBOURS + 1
    return 0 < len(record["targets"]) <= MAX_TARGETS // parts and len(record["text"]) < MAX_TEXT_LENGTH // (parts + 1)


def _run_on(parts: list[Record], shuffler: random.Random) -> Record:
    """Join texts, mostly into one sentence, so that no full stop shows where an opinion ends."""
    for number in range(len(parts) - 1):
        if joint := shuffler.choice(_JOINTS):
            following = parts[number + 1]
            parts[number] = _ending_in(joint, parts[number])
            parts[number + 1] = {**following, "text": re.sub("^[A-Z](?=[a-z])", _lower, following["text"])}
    return join_records(parts)


def _ending_in(joint: str, record: Record) -> Record:
    targets = all_targets(record)
    spans = [*named(targets), *(opinion for target in targets for opinion in target.get("opinions") or ())]
    end = max([len(record["text"].rstrip(" .!")), *(span["end"] for span in spans)])
    moved: Record = move_spans(record, lambda at: min(at, end))
    return {**moved, "text": record["text"][:end] + joint}


def _lower(letter: re.Match[str]) -> str:
    return letter[0].lower()
