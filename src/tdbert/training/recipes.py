"""The presets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tdbert.files.tables import PathLike
from tdbert.runtime.ready import DEFAULT_MODEL


@dataclass(frozen=True)
class Preset:
    """A recipe. A user's options override any part of it.

    Attributes:
        arguments: Values for `TrainingArguments`.
        row_per_target: Whether TD-BERT encodes a text again for each target, so that batches count targets.
        min_steps: A small corpus gets more epochs until it has this many updates.
        max_texts_seen: A large corpus gets fewer epochs, down to two, to see at most this many texts in all.
        head_rate: How many times the learning rate the layers on top of the encoder get.
        mixture: What a run that names no data trains on: "general", or one of the ready models' `MIXTURES`.
        corrects: Whether the run keeps a trained model's labels, distils from it, and compares with it.
        lora_rank: The rank of the encoder's updates, or `None` to train all of it.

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
    max_texts_seen: int | None = None
    extract: bool | None = None
    opinions: bool | None = None
    categories: bool | None = None
    head_rate: float = 1.0
    mixture: str | None = None
    lora_rank: int | None = None
    lora_int8: bool = False
    corrects: bool = False
    passage_length: int | None = None
    names_symbols: bool | None = None
    layer_decay: float = 1.0
    join_fraction: float = 0.0
    neighbour_fraction: float = 0.0
    negated_copies: bool = False
    average_epochs: int = 1


def _arguments(rate: float, epochs: int, batch: int, **others: object) -> dict[str, object]:
    values = {"learning_rate": rate, "num_train_epochs": epochs, "per_device_train_batch_size": batch}
    return values | {"warmup_steps": 0.1, "weight_decay": 0.01, "train_sampling_strategy": "group_by_length"} | others


def _best(encoder: str, rate: float, layer_decay: float) -> Preset:
    plain = Preset(_arguments(rate, 4, 16), model_name_or_path=encoder, min_steps=250, layer_decay=layer_decay)
    return replace(plain, neighbour_fraction=0.5, negated_copies=True, average_epochs=3)


def _ready(encoder: str, rate: float, epochs: int, batch_size: int, rank: int, mixture: str = "ready") -> Preset:
    """The rank is the largest power of two with which an adapter and the heads stay under 10 MB."""
    plain = Preset(_arguments(rate, epochs, batch_size), model_name_or_path=encoder, mixture=mixture, lora_rank=rank)
    return replace(plain, opinions=True, passage_length=800, names_symbols=True)


# docs/training.md has the reasons for these values.
PRESETS = {
    "default": Preset(_arguments(5e-5, 4, 20), min_steps=250, max_texts_seen=18_000),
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
        mixture="general",
    ),
    "best": _best("FacebookAI/roberta-base", 6e-5, 0.85),
    "large": _best("FacebookAI/roberta-large", 3e-5, 0.92),
    "correct": Preset(_arguments(4e-5, 4, 8), model_name_or_path=DEFAULT_MODEL, min_steps=60, corrects=True),
    "ready-fast": _ready("intfloat/e5-small-v2", 1e-3, 6, 32, rank=32),
    "ready-accurate": _ready("FacebookAI/roberta-base", 8e-4, 4, 64, rank=16, mixture="ready-research"),
    "ready-multilingual": _ready("FacebookAI/xlm-roberta-base", 8e-4, 6, 64, rank=16, mixture="ready-multilingual"),
}
# What `default` becomes for a model with opinions, whose heads have much more to learn.
_OPINIONS = Preset(_arguments(6e-5, 5, 12), min_steps=700, layer_decay=0.9, join_fraction=0.5, average_epochs=4)
_OPINIONS_HEAD_RATE = 10
# LoRA's updates start from nothing, and need the rate of a new layer.
_LORA_RANK, _LORA_RATE = 16, 10
ADAPTING = Preset(_arguments(5e-5, 2, 16, label_names=["labels"]))
# For a new network on word vectors, whatever the preset: a fine-tuning rate is too low to train one from scratch.
ON_WORDS = Preset(_arguments(2e-3, 10, 32), row_per_target=True)


def get_preset(name: str, lora: bool | None = None, **overrides: Any) -> Preset:
    """Look a preset up by name. Overrides that are not `None` replace its fields."""
    preset = _OPINIONS if name == "default" and overrides.get("opinions") else PRESETS[name]
    if overrides.get("opinions") and preset.neighbour_fraction:  # Distractors would blur where a clause ends.
        preset = replace(preset, neighbour_fraction=0.0, negated_copies=False, join_fraction=_OPINIONS.join_fraction)
    if lora is not None and lora != bool(preset.lora_rank):
        rate = preset.arguments["learning_rate"] * _LORA_RATE ** (1 if lora else -1)
        arguments = {**preset.arguments, "learning_rate": round(rate, 12)}
        preset = replace(preset, arguments=arguments, lora_rank=_LORA_RANK if lora else None)
    if overrides.get("opinions") and not (preset.lora_rank or preset.corrects):
        preset = replace(preset, head_rate=_OPINIONS_HEAD_RATE)
    return replace(preset, name=name, **{field: value for field, value in overrides.items() if value is not None})
