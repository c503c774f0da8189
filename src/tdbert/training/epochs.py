"""The examples of each epoch, and the order in which they come."""

import random
from collections.abc import Sequence, Sized

from torch.utils.data import Dataset
from transformers import TrainerCallback, TrainerState, TrainingArguments

from tdbert.options import OptionError, option

from .arguments import data_seed, examples_per_update

_BATCHES_PER_POOL = 50


class EpochDataset(Dataset[Sized], TrainerCallback):
    """The current epoch's examples, for `Trainer` to read in sequence. Epochs take the augmented `draws` in turn.

    The stock length-grouped sampler draws on the global generator, so a resumed run would see another order. Here it
    follows from the seed and the epoch alone.
    """

    def __init__(self, draws: Sequence[Sequence[Sized]], args: TrainingArguments) -> None:
        self.strategy, self.seed = args.train_sampling_strategy, data_seed(args)
        self.draws, self.examples = draws, draws[0]
        self.size = len(self.examples)
        if args.dataloader_drop_last:
            self.size -= self.size % (args.train_batch_size * args.world_size)
            if not self.size:
                name = "dataloader_drop_last"
                raise OptionError(name, f"{option(name)} leaves none of {len(draws[0])} rows. Use a smaller batch.")

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Sized:
        return self.examples[index]

    def on_epoch_begin(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        epoch = int(state.epoch or 0)
        self.examples = self.draws[epoch % len(self.draws)]
        if self.strategy != "sequential":
            group_size = None if self.strategy == "random" else examples_per_update(args)
            self.examples = shuffle(self.examples, group_size, f"{self.seed} {epoch}")


def shuffle(examples: Sequence[Sized], size: int | None, seed: str) -> list[Sized]:
    """Shuffle examples. With a `size`, each group of that many has similar lengths."""
    rng = random.Random(seed)
    order = rng.sample(examples, len(examples))
    if not size:
        return order
    # The short batch stays last, or every batch after it would straddle two groups.
    whole = len(order) - len(order) % size
    # At least four pools, so that a small corpus does not get the same batches in every epoch.
    pool_size = size * max(1, min(_BATCHES_PER_POOL, whole // size // 4))
    groups = []
    for first in range(0, whole, pool_size):
        pool = sorted(order[first : min(first + pool_size, whole)], key=len)
        groups += [pool[start : start + size] for start in range(0, len(pool), size)]
    rng.shuffle(groups)
    return [example for group in groups for example in group] + order[whole:]
