"""From records to the rows that are trained on, and the order in which they come."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import torch

from tdbert.dataset_scripts.records import Record
from tdbert.modeling.collator import DataCollatorForTargetClassification, pad_rows
from tdbert.modeling.windows import NO_LABEL, Window, WindowEncoder

_RECORDS_PER_BLOCK = 1000
_BATCHES_PER_POOL = 50


class Row(NamedTuple):
    """A window with its targets' label ids. Training batches rows, so a long text cannot blow up a batch."""

    window: Window
    labels: list[int]


def check_fraction(fraction: float) -> None:
    """Refuse a share that leaves nothing on one side."""
    if not 0 < fraction < 1:
        raise ValueError(f"--validation_fraction is {fraction}. Make it more than 0 and less than 1, such as 0.1.")


def hold_out(records: Sequence[Record], fraction: float, seed: int) -> tuple[list[Record], list[Record]]:
    """Split records into training and validation. A text is never on both sides, even if it is repeated."""
    check_fraction(fraction)
    texts = sorted({record["text"] for record in records if record["targets"]})
    if len(texts) < 2:
        raise ValueError("--validation_fraction needs at least two texts with targets. Leave it out, or add data.")
    count = min(max(1, round(fraction * len(texts))), len(texts) - 1)
    shuffler = random.Random(seed)
    held = set(shuffler.sample(texts, count))
    # Their share of the texts without targets too, on which extraction can only go wrong.
    others = sorted({record["text"] for record in records} - set(texts))
    held.update(shuffler.sample(others, round(fraction * len(others))))
    return [r for r in records if r["text"] not in held], [r for r in records if r["text"] in held]


def make_rows(
    records: Sequence[Record], collator: DataCollatorForTargetClassification, row_per_target: bool = False
) -> list[Row]:
    """Tokenise the records once. Every target lands in exactly one row. Only extraction learns from the other texts."""
    rows = []
    for first in range(0, len(records), _RECORDS_PER_BLOCK):
        block = records[first : first + _RECORDS_PER_BLOCK]
        for record, windows in zip(block, collator.windows_of(block), strict=True):
            labels = collator.label_ids(record)
            if row_per_target and not collator.config.extract:
                windows = [Window(w.inputs, {target: own}) for w in windows for target, own in w.targets.items()]
            rows += [Row(window, [labels[target] for target in window.targets]) for window in windows]
    return rows


def even_out(draws: Sequence[list[Row]]) -> list[Row]:
    """Chain the draws, repeating rows until all are of one size: a joined text may have needed a second window."""
    size = max(map(len, draws))
    return [row for rows in draws for row in islice(cycle(rows), size)]


class RowCollator:
    """Makes a batch in which every tensor, `labels` too, has a row per window."""

    def __init__(self, encoder: WindowEncoder) -> None:
        self.encoder = encoder
        self.tokenizer = encoder.tokenizer  # `Trainer` saves it with each checkpoint.

    def __call__(self, rows: Sequence[Row]) -> dict[str, torch.Tensor]:
        labels = pad_rows([row.labels for row in rows], NO_LABEL)
        return {**self.encoder.pad([row.window for row in rows]), "labels": labels}


class EpochSampler(torch.utils.data.Sampler[int]):
    """Shuffles rows, optionally into batches of like length, as a function of the seed and the epoch alone.

    The stock length-grouped sampler draws on the global generator, so a resumed run would see another order.
    The rows come in `draws` equal parts, and each epoch takes the next.
    """

    def __init__(
        self, lengths: Sequence[int], group_size: int | None, seed: int, epoch: Callable[[], int], draws: int = 1
    ) -> None:
        self.draws = draws
        self.lengths = lengths
        self.group_size = group_size
        self.seed = seed
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths) // self.draws

    def __iter__(self) -> Iterator[int]:
        shuffler = random.Random(f"{self.seed} {self.epoch()}")
        offset = self.epoch() % self.draws * len(self)
        order = shuffler.sample(range(offset, offset + len(self)), len(self))
        if not (size := self.group_size):
            return iter(order)
        # The short batch stays last, or every batch after it would straddle two groups.
        whole = len(order) - len(order) % size
        # At least four pools, so that a small corpus does not get the same batches in every epoch.
        pool_size = size * max(1, min(_BATCHES_PER_POOL, whole // size // 4))
        groups = []
        for first in range(0, whole, pool_size):
            pool = sorted(order[first : min(first + pool_size, whole)], key=self.lengths.__getitem__)
            groups += [pool[start : start + size] for start in range(0, len(pool), size)]
        shuffler.shuffle(groups)
        return iter([row for group in groups for row in group] + order[whole:])
