"""The presets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tdbert.files.tables import PathLike


@dataclass(frozen=True)
class Preset:
    """A recipe. A user's flags override any part of it.

    Attributes:
        arguments: Values for `TrainingArguments`.
        row_per_target: Whether TD-BERT encodes a text again for each target, so that batches count targets.
        min_steps: A small corpus gets more epochs until it has this many updates.
        head_rate: How many times the learning rate the layers on top of the encoder get.
        mixes_corpora: Whether a run that names no data trains on the mixture of review corpora.

    The rest are the keywords of `train`. With `None`, they are those of the model that the run starts from.
    """

    arguments: Mapping[str, Any]
    name: str = ""
    model_name_or_path: PathLike = "google-bert/bert-base-uncased"
    variant: str | None = None
    question: str | None = None
    validation_fraction: float | None = None
    max_seq_length: int | None = None
    row_per_target: bool = False
    min_steps: int = 0
    extract: bool | None = None
    opinions: bool | None = None
    categories: bool | None = None
    head_rate: float = 1.0
    mixes_corpora: bool = False
    layer_decay: float = 1.0
    join_fraction: float = 0.0
    average_epochs: int = 1


def _arguments(rate: float, epochs: int, batch: int, **others: Any) -> dict[str, Any]:
    values = {"learning_rate": rate, "num_train_epochs": epochs, "per_device_train_batch_size": batch}
    return values | {"warmup_steps": 0.1, "weight_decay": 0.01, "train_sampling_strategy": "group_by_length"} | others


# docs/training.md has the reasons for these values.
PRESETS = {
    "default": Preset(_arguments(5e-5, 4, 20), min_steps=250),
    "paper": Preset(
        _arguments(2e-5, 6, 32, weight_decay=0.0, train_sampling_strategy="random"),
        max_seq_length=128,
        row_per_target=True,
    ),
    "general": Preset(
        _arguments(1.5e-4, 2, 8),
        model_name_or_path="intfloat/e5-small-v2",
        min_steps=250,
        extract=True,
        mixes_corpora=True,
    ),
    "best": Preset(
        _arguments(6e-5, 4, 16),
        model_name_or_path="FacebookAI/roberta-base",
        min_steps=250,
        layer_decay=0.85,
        join_fraction=0.5,
        average_epochs=3,
    ),
}
# What `default` becomes for a model with opinions, whose heads have much more to learn.
_OPINIONS = Preset(_arguments(6e-5, 5, 12), min_steps=700, layer_decay=0.9, join_fraction=0.5, average_epochs=4)
_OPINIONS_HEAD_RATE = 10
ADAPTING = Preset(_arguments(5e-5, 2, 16, label_names=["labels"]))
# For a new network on word vectors, whatever the preset: a rate that suits fine-tuning would teach it nothing.
ON_WORDS = Preset(_arguments(2e-3, 10, 32), row_per_target=True)


def get_preset(name: str, **overrides: Any) -> Preset:
    """Look a preset up by name. Overrides that are not `None` replace its fields."""
    preset = _OPINIONS if name == "default" and overrides.get("opinions") else PRESETS[name]
    overrides |= {"head_rate": _OPINIONS_HEAD_RATE if overrides.get("opinions") else None}
    return replace(preset, name=name, **{field: value for field, value in overrides.items() if value is not None})
