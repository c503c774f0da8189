"""What the user chose for all runs, and how that is named where results are kept."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.runtime.identity import name_model
from tdbert.training.recipes import Preset, get_preset

_MODEL_FILES = ("config.json", "*.safetensors", "pytorch_model*.bin", "tokenizer*.json", "vocab.*")


class Settings(NamedTuple):
    """`values` decide which runs are repeats of each other, and `label` names them in a table. Neither has a path."""

    values: dict[str, Any]
    label: str


@dataclass
class Setup:
    """The encoder, the preset of the methods that fine-tune it, a file of word vectors, and other epochs."""

    encoder: str
    preset: str = "paper"
    word_vectors: Path | None = None
    epochs: float | None = None

    def of_encoder(self) -> Settings:
        """The settings of a method that fine-tunes the encoder."""
        values = {"encoder": self.encoder_id, "preset": self.preset}
        return self.with_recipe(Settings(values, f"{self._encoder_name}, {self.preset}"), get_preset(self.preset))

    def of_vectors(self) -> Settings:
        """The settings of a method that needs only word vectors."""
        if self.word_vectors is None:
            return Settings({"encoder": self.encoder_id}, f"embedding table of {self._encoder_name}")
        return Settings({"word_vectors": self._vectors_id}, self.word_vectors.name)

    def with_recipe(self, settings: Settings, recipe: Preset) -> Settings:
        """Add a recipe's values, and not only its name, which a later release may give to other values."""
        values = {**settings.values, **recipe.arguments, "max_seq_length": recipe.max_seq_length}
        values |= {"row_per_target": recipe.row_per_target, "min_steps": recipe.min_steps}
        if self.epochs is None or (self.epochs == values["num_train_epochs"] and not recipe.min_steps):
            return Settings(values, settings.label)
        label = f"{settings.label}, {self.epochs:g} epoch{'s' * (self.epochs != 1)}"
        return Settings(values | {"num_train_epochs": float(self.epochs), "min_steps": 0}, label)

    @cached_property
    def encoder_id(self) -> str:
        """A Hub id, or a hash of a folder's files: two folders of one name may hold different weights."""
        folder = Path(self.encoder)
        if not folder.exists():
            return self.encoder
        return _digest(sorted(file for pattern in _MODEL_FILES for file in folder.glob(pattern)))

    @property
    def _encoder_name(self) -> str:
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
