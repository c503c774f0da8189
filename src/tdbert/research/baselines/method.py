"""The interface of every method: the task and the setup that it is given, and what it gives back."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.data.loading import Data, load_data
from tdbert.dataset_scripts.corpora import CORPORA
from tdbert.modeling.schema import Record
from tdbert.runtime.identity import name_model
from tdbert.training.recipes import Preset, get_preset

_FOUR_WAY = "-4way"
PAPER_TASKS = ("laptop", "restaurant", "twitter", f"laptop{_FOUR_WAY}", f"restaurant{_FOUR_WAY}")
_TRAINABLE = [name for name, corpus in CORPORA.items() if {"train", "test"} <= corpus.files.keys()]
TASKS = (*_TRAINABLE, *(name + _FOUR_WAY for name in _TRAINABLE if CORPORA[name].has_conflict))
_MODEL_FILES = ("config.json", "*.safetensors", "pytorch_model*.bin", "tokenizer*.json", "vocab.*")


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
        return load_data(dataset_name=self.corpus, conflict=self.conflict)

    @property
    def labels(self) -> list[str]:
        return self.data.labels

    def records(self, split: str) -> list[Record]:
        """Return the split's texts that have targets."""
        return [record for record in self.data.splits[split] if record["targets"]]

    def targets(self, split: str) -> list[dict[str, Any]]:
        """Return the split's targets in order, each with its label's `id` and the number of its `text`."""
        return [
            {**target, "id": self.labels.index(target["label"]), "text": number}
            for number, record in enumerate(self.records(split))
            for target in record["targets"]
        ]


class Settings(NamedTuple):
    """`values` decide which runs are repeats of each other, and `label` names them in a table. Neither has a path."""

    values: dict[str, object]
    label: str


@dataclass
class Setup:
    """The encoder, the preset for fine-tuning it, a file of word vectors, and `epochs` to override the recipes'."""

    encoder: str
    preset: str = "paper"
    word_vectors: Path | None = None
    epochs: float | None = None

    def vector_settings(self) -> Settings:
        """The settings of a method that needs only word vectors."""
        if self.word_vectors is None:
            return Settings({"encoder": self.encoder_id}, f"embedding table of {self.encoder_name}")
        return Settings({"word_vectors": self._vectors_id}, self.word_vectors.name)

    def with_recipe(self, settings: Settings, recipe: Preset) -> Settings:
        """Add a recipe's values, and not only its name, which a later release may give to other values."""
        values = {**settings.values, **recipe.arguments, "max_seq_length": recipe.max_seq_length}
        values |= {"row_per_target": recipe.row_per_target, "min_steps": recipe.min_steps}
        if self.epochs is None or (self.epochs == values["num_train_epochs"] and not recipe.min_steps):
            return Settings(values, settings.label)
        label = f"{settings.label}, {self.epochs:g} {'epoch' if self.epochs == 1 else 'epochs'}"
        return Settings(values | {"num_train_epochs": float(self.epochs), "min_steps": 0}, label)

    @cached_property
    def encoder_id(self) -> str:
        """A Hub id, or a hash of a folder's files: two folders of one name may hold different weights."""
        folder = Path(self.encoder)
        if not folder.exists():
            return self.encoder
        return _digest(sorted(file for pattern in _MODEL_FILES for file in folder.glob(pattern)))

    @property
    def encoder_name(self) -> str:
        return name_model(self.encoder).rpartition("/")[2]

    @cached_property
    def _vectors_id(self) -> str:
        return _digest([self.word_vectors] if self.word_vectors else [])


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return f"sha256:{digest.hexdigest()[:16]}"


class Cost(NamedTuple):
    """About how much work a run is."""

    operations: float
    steps: float


class Outcome(NamedTuple):
    """Each test target's label id, and the recipe. `origin` has `hardware`, and a reused run's time and versions."""

    predictions: list[int]
    recipe: dict[str, object]
    origin: dict[str, object]


@dataclass(frozen=True)
class Method(ABC):
    """A row of the paper's tables, by its `key` in flags and files, and its `name` in a `group` from I to V.

    `stand_in` says what takes the place of a resource that the original had.
    """

    key: str
    group: str
    name: str
    stand_in: str = ""

    def settings(self, setup: Setup) -> Settings:
        """Return the part of the setup that bears on this method's results. Most methods fine-tune the encoder."""
        values: dict[str, object] = {"encoder": setup.encoder_id, "preset": setup.preset}
        return setup.with_recipe(Settings(values, f"{setup.encoder_name}, {setup.preset}"), get_preset(setup.preset))

    @abstractmethod
    def cost(self, task: Task, setup: Setup) -> Cost:
        """Estimate one run's work, without doing any of it."""

    @abstractmethod
    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        """Train on the task's training split, and label its test split. `folder` is for scratch files."""
