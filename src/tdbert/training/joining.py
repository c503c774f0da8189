"""Joining texts whose labels differ, so that the mood of a whole text no longer gives a target's label away."""

import random
from collections.abc import Sequence

from tdbert.dataset_scripts.mixture import join_records
from tdbert.dataset_scripts.records import Record
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.spans import MAX_TARGETS, MAX_TEXT_LENGTH
from tdbert.training.recipes import Preset
from tdbert.training.rows import Row, even_out, make_rows

# Each is held in memory, tokenised. Later epochs go round them again.
DRAWS = 5


def joined_draws(
    records: Sequence[Record], collator: DataCollatorForTargetClassification, recipe: Preset, seed: int
) -> list[Row]:
    """Give `DRAWS` epochs' rows, one after the other, each with pairs of its own."""
    draws = (join_unlike(records, recipe.join_fraction, f"{seed} {draw}") for draw in range(DRAWS))
    return even_out([make_rows(draw, collator, recipe.row_per_target) for draw in draws])


def join_unlike(records: Sequence[Record], fraction: float, seed: str) -> list[Record]:
    """Join up to this share of the texts with targets, in pairs. Every text is kept, once, alone or in a pair."""
    pairs_left = round(fraction * sum(bool(record["targets"]) for record in records)) // 2
    waiting: dict[frozenset[str], list[Record]] = {}
    done = []
    for record in random.Random(seed).sample(records, len(records)):
        labels = frozenset(target["label"] for target in record["targets"])
        has_room = len(record["targets"]) <= MAX_TARGETS // 2 and len(record["text"]) < MAX_TEXT_LENGTH // 2
        if not (pairs_left and labels and has_room):
            done.append(record)
        elif unlike := next((others for key, others in waiting.items() if others and key != labels), None):
            done.append(join_records([unlike.pop(), record]))
            pairs_left -= 1
        else:
            waiting.setdefault(labels, []).append(record)
    return done + [record for others in waiting.values() for record in others]
