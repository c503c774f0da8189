"""A corpus with its number of classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tdbert.data.loading import Data, load_data
from tdbert.data.options import ReadOptions
from tdbert.dataset_scripts import CORPORA
from tdbert.modeling.schema import Record

_FOUR_WAY = "-4way"
PAPER_TASKS = ("laptop", "restaurant", "twitter", f"laptop{_FOUR_WAY}", f"restaurant{_FOUR_WAY}")
_TRAINABLE = [name for name, corpus in CORPORA.items() if {"train", "test"} <= corpus.files.keys()]
TASKS = (*_TRAINABLE, *(name + _FOUR_WAY for name in _TRAINABLE if CORPORA[name].has_conflict))


@dataclass
class Task:
    """A built-in corpus, loaded when it is first needed. With "-4way" after its name, conflict is a class."""

    name: str

    @property
    def corpus(self) -> str:
        return self.name.removesuffix(_FOUR_WAY)

    @property
    def conflict(self) -> bool:
        return self.name != self.corpus

    @cached_property
    def data(self) -> Data:
        return load_data(dataset_name=self.corpus, files={}, conflict=self.conflict, options=ReadOptions())

    @property
    def labels(self) -> list[str]:
        return self.data.labels

    def records(self, split: str) -> list[Record]:
        """Give the split's texts that have targets."""
        return [record for record in self.data.splits[split] if record["targets"]]

    def targets(self, split: str) -> list[dict[str, Any]]:
        """Give the split's targets in order, each with its label's `id` and the number of its `text`."""
        return [
            {**target, "id": self.labels.index(target["label"]), "text": number}
            for number, record in enumerate(self.records(split))
            for target in record["targets"]
        ]
