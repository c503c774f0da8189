"""From records to the windows that are trained on. Batches count windows, so a long text cannot blow one up."""

import random
from collections.abc import Sequence
from itertools import chain, cycle, islice

from tdbert.dataset_scripts.records import join_records
from tdbert.modeling.collator import DataCollatorForTargetClassification as Collator
from tdbert.modeling.collator_labels import LabelledWindow
from tdbert.modeling.schema import Record, layers_of
from tdbert.modeling.spans import MAX_TARGETS, MAX_TEXT_LENGTH

from .negation import negated_copies
from .neighbours import add_neighbours
from .recipes import Preset

_RECORDS_PER_BLOCK = 1000
# Augmented versions of the data. Each is held in memory, tokenised, and later epochs reuse them.
_DRAWS = 5


def make_examples(records: Sequence[Record], collator: Collator, recipe: Preset) -> list[LabelledWindow]:
    """Tokenise the records. Every target lands in exactly one window. Only extraction uses texts with none."""
    blocks = (records[first : first + _RECORDS_PER_BLOCK] for first in range(0, len(records), _RECORDS_PER_BLOCK))
    windows = [window for block in blocks for window in chain.from_iterable(collator.windows_of(block))]
    if not recipe.row_per_target or collator.config.extract:
        return windows
    return [
        LabelledWindow(window.inputs, {target: positions}, labels=[label])
        for window in windows
        for (target, positions), label in zip(window.targets.items(), window.labels or (), strict=True)
    ]


def make_draws(records: Sequence[Record], collator: Collator, recipe: Preset, seed: int) -> list[list[LabelledWindow]]:
    """Return the examples of every epoch or, if the recipe augments texts, several differently augmented sets."""
    if not (recipe.join_fraction or recipe.neighbour_fraction or recipe.negated_copies):
        return [make_examples(records, collator, recipe)]
    draws = [make_examples(_augment(records, recipe, f"{seed} {draw}"), collator, recipe) for draw in range(_DRAWS)]
    # A joined text may have needed a second window, and every epoch must have as many steps.
    return [list(islice(cycle(draw), max(map(len, draws)))) for draw in draws]


def _augment(records: Sequence[Record], recipe: Preset, seed: str) -> Sequence[Record]:
    if recipe.negated_copies:
        records = [*records, *negated_copies(records, seed)]
    if recipe.join_fraction:
        records = join_unlike(records, recipe.join_fraction, seed)
    if recipe.neighbour_fraction:
        records = add_neighbours(records, recipe.neighbour_fraction, f"{seed} neighbours")
    return records


def join_unlike(records: Sequence[Record], fraction: float, seed: str) -> list[Record]:
    """Join up to this share of the texts with targets, in pairs. Every text is kept, once, alone or in a pair.

    The two have different labels, so that the mood of a whole text no longer gives a target's label away.
    """
    pairs_left = round(fraction * sum(bool(record["targets"]) for record in records)) // 2
    # By heading and by annotation layers, since a pair is trained only on those that both have, and then by labels.
    groups: dict[tuple[str | None, frozenset[str]], dict[frozenset[str], list[Record]]] = {}
    done = []
    for record in random.Random(seed).sample(records, len(records)):
        labels = frozenset(target["label"] for target in record["targets"])
        waiting = groups.setdefault((record.get("heading"), frozenset(layers_of(record))), {})
        has_room = len(record["targets"]) <= MAX_TARGETS // 2 and len(record["text"]) < MAX_TEXT_LENGTH // 2
        unlike = next((others for key, others in waiting.items() if others and key != labels), None)
        if not (pairs_left and labels and has_room):
            done.append(record)
        elif unlike:
            done.append(join_records([unlike.pop(), record]))
            pairs_left -= 1
        else:
            waiting.setdefault(labels, []).append(record)
    return done + [record for waiting in groups.values() for others in waiting.values() for record in others]
