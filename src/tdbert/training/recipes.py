"""The presets, and the `TrainingArguments` that a preset and a user's flags add up to."""

import difflib
import logging
import math
import os
from collections.abc import Mapping, Set
from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import Any

from transformers import TrainingArguments

from tdbert.runtime.hardware import has_accelerator, has_native_bf16
from tdbert.training.trainer import EPOCH_METRICS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preset:
    """A recipe. A user's flags override any part of it.

    Attributes:
        arguments: Values for `TrainingArguments`.
        max_seq_length: Tokens in one window, or `None` for the encoder's limit.
        row_per_target: Whether TD-BERT encodes a text again for each target, so that batches count targets.
        min_steps: A small corpus gets more epochs, up to `_MAX_EPOCHS`, until it has this many updates.
        extract: Whether the model also learns to find targets.
        mixes_corpora: Whether a run that names no data trains on the mixture of review corpora.
        layer_decay: Each encoder layer's learning rate, as a share of that of the layer above it.
        join_fraction: The share of the training texts that are joined in pairs, anew in each epoch.
        average_epochs: The model is the mean of the weights at the end of this many last epochs.
    """

    arguments: Mapping[str, Any]
    model_name_or_path: str = "google-bert/bert-base-uncased"
    max_seq_length: int | None = None
    row_per_target: bool = False
    min_steps: int = 0
    extract: bool | None = None
    mixes_corpora: bool = False
    layer_decay: float = 1.0
    join_fraction: float = 0.0
    average_epochs: int = 1


_MAX_EPOCHS = 20
PRESETS = {
    "default": Preset(
        arguments={
            "learning_rate": 5e-5,
            "num_train_epochs": 4,
            "per_device_train_batch_size": 20,
            "warmup_steps": 0.1,
            "weight_decay": 0.01,
            "train_sampling_strategy": "group_by_length",
        },
        min_steps=250,
    ),
    "paper": Preset(
        arguments={
            "learning_rate": 2e-5,
            "num_train_epochs": 6,
            "per_device_train_batch_size": 32,
            "warmup_steps": 0.1,
            "weight_decay": 0.0,
            "train_sampling_strategy": "random",
        },
        max_seq_length=128,
        row_per_target=True,
    ),
    "general": Preset(
        arguments={
            "learning_rate": 1.5e-4,
            "num_train_epochs": 2,
            "per_device_train_batch_size": 8,
            "warmup_steps": 0.1,
            "weight_decay": 0.01,
            "train_sampling_strategy": "group_by_length",
        },
        model_name_or_path="intfloat/e5-small-v2",
        min_steps=250,
        extract=True,
        mixes_corpora=True,
    ),
    "best": Preset(
        arguments={
            "learning_rate": 6e-5,
            "num_train_epochs": 4,
            "per_device_train_batch_size": 16,
            "warmup_steps": 0.1,
            "weight_decay": 0.01,
            "train_sampling_strategy": "group_by_length",
        },
        model_name_or_path="FacebookAI/roberta-base",
        min_steps=250,
        layer_decay=0.85,
        join_fraction=0.5,
        average_epochs=3,
    ),
}

ARGUMENT_NAMES = frozenset(field.name for field in fields(TrainingArguments) if field.init)
# How rows and logits are passed around, which changes no result.
_FIXED_ARGUMENTS = {"remove_unused_columns": False, "eval_do_concat_batches": True, "batch_eval_metrics": False}
# The arguments that bear on the trained weights. None of them holds a path or a secret.
_RECIPE_ARGUMENTS = (
    "learning_rate",
    "num_train_epochs",
    "max_steps",
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "train_sampling_strategy",
    "dataloader_drop_last",
    "optim",
    "optim_args",
    "adam_beta1",
    "adam_beta2",
    "adam_epsilon",
    "weight_decay",
    "max_grad_norm",
    "lr_scheduler_type",
    "lr_scheduler_kwargs",
    "warmup_steps",
    "label_smoothing_factor",
    "neftune_noise_alpha",
    "load_best_model_at_end",
    "metric_for_best_model",
    "bf16",
    "fp16",
    "seed",
    "data_seed",
)


def get_preset(name: str, **overrides: Any) -> Preset:
    """Look a preset up by name. Overrides that are not `None` replace its fields."""
    if name not in PRESETS:
        raise ValueError(f"Unknown preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    preset = replace(PRESETS[name], **{field: value for field, value in overrides.items() if value is not None})
    if not 0 < preset.layer_decay <= 1:
        raise ValueError(f"--layer_decay is {preset.layer_decay}. Make it more than 0 and at most 1, such as 0.9.")
    if not 0 <= preset.join_fraction <= 1:
        raise ValueError(f"--join_fraction is {preset.join_fraction}. Make it from 0 to 1, such as 0.5.")
    if preset.average_epochs < 1:
        raise ValueError(f"--average_epochs is {preset.average_epochs}. Make it 1 or more.")
    return preset


def check_names(function: str, options: Mapping[str, Any], known: Set[str]) -> None:
    """Refuse a misspelt keyword."""
    for name in options.keys() - known:
        hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, n=1))
        raise TypeError(f"{function}() has no option {name}.{hint}")


def make_arguments(preset: Preset, given: Mapping[str, Any], *, can_validate: bool) -> TrainingArguments:
    """Combine what suits this machine, the preset and the user's own values, the last winning."""
    # Without `use_cpu`, processes launched on a CPU would each train a copy of their own.
    on_cpu = given.get("use_cpu", not has_accelerator())
    launcher_precision = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    # Two, so that a whole one is left whenever the run is killed.
    save_total_limit = None if keeps_checkpoints(given) else 2
    # Picking the best checkpoint needs a save at each evaluation, so one schedule follows the other.
    interval = given.get("eval_steps") or given.get("save_steps") if given.get("load_best_model_at_end") else None
    given = {"eval_steps": interval, "save_steps": interval, **given} if interval else given
    values = {
        "use_cpu": on_cpu,
        "bf16": has_native_bf16(on_cpu) and not given.get("fp16") and launcher_precision != "fp16",
        "do_predict": True,
        "eval_strategy": "steps" if "eval_steps" in given else "epoch" if can_validate else "no",
        "per_device_eval_batch_size": 32,
        "logging_strategy": "steps" if "logging_steps" in given else "epoch",
        "save_strategy": "steps" if "save_steps" in given else "epoch",
        "save_total_limit": save_total_limit,
        **preset.arguments,
        **given,
        **_FIXED_ARGUMENTS,
    }
    _check(values, can_validate)
    if preset.average_epochs > 1 and values.get("load_best_model_at_end"):
        raise ValueError("A run either averages its last epochs or picks the best. To pick, add --average_epochs 1.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        values.setdefault("ddp_find_unused_parameters", False)
    return TrainingArguments(**values)


def _check(values: Mapping[str, Any], can_validate: bool) -> None:
    """Refuse now what `Trainer` would ignore, or fail on after an epoch."""
    if not values.get("do_train", True):
        raise ValueError("`train` always trains. To score a model without training it, use `tdbert evaluate`.")
    cure = "Add --validation_fraction 0.1, or --validation_file."
    if not can_validate and (values["eval_strategy"] != "no" or values.get("load_best_model_at_end")):
        raise ValueError(
            f"There is no validation data to evaluate on during training, and the test split is never used. {cure}"
        )
    if not can_validate and values.get("do_eval"):
        logger.warning("--do_eval has no validation data to score. %s", cure)
    if (metric := values.get("metric_for_best_model")) and metric.removeprefix("eval_") not in ("loss", *EPOCH_METRICS):
        raise ValueError(f"--metric_for_best_model is {metric!r}. Choose one of: loss, {', '.join(EPOCH_METRICS)}.")
    for name in ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"):
        if values.get(name, 1) < 1:
            raise ValueError(f"--{name} is {values[name]}. Make it 1 or more.")
    length = "num_train_epochs" if values.get("max_steps", -1) < 0 else "max_steps"
    if values[length] <= 0:
        raise ValueError(f"--{length} is {values[length]}. Make it more than 0.")


def keeps_checkpoints(given: Mapping[str, Any]) -> bool:
    """Whether the user asked for mid-training checkpoints. If not, they serve only for resuming, and go at the end."""
    return bool(given.keys() & {"save_strategy", "save_steps", "save_total_limit"})


def epochs_for(preset: Preset, args: TrainingArguments, rows: int) -> float:
    """The preset's epochs, or more on a corpus so small that they would end before the model has learnt."""
    steps = math.ceil(rows / (args.train_batch_size * args.gradient_accumulation_steps * args.world_size))
    return max(args.num_train_epochs, min(_MAX_EPOCHS, math.ceil(preset.min_steps / steps)))


def describe_arguments(args: TrainingArguments) -> dict[str, Any]:
    """Give the arguments that bear on the trained weights, as JSON values."""
    values = {name: getattr(args, name) for name in _RECIPE_ARGUMENTS}
    return {name: value.value if isinstance(value, Enum) else value for name, value in values.items()}
