"""The `TrainingArguments` that this machine, a preset and a user's options add up to."""

import copy
import math
import os
from collections.abc import Mapping
from enum import Enum
from typing import Any

from transformers import IntervalStrategy, TrainingArguments
from transformers.trainer_utils import SaveStrategy

from tdbert.files.terminal import logger
from tdbert.options import OptionError, option
from tdbert.runtime.devices import has_accelerator, has_native_bf16

from .recipes import Preset

# The metrics of each evaluation, which `metric_for_best_model` can name.
EPOCH_METRICS = ("accuracy", "macro_f1")
_MIN_EPOCHS, _MAX_EPOCHS = 2, 20
# How rows and logits are passed around, which changes no result.
_FIXED_ARGUMENTS = {"remove_unused_columns": False, "eval_do_concat_batches": True, "batch_eval_metrics": False}
# The arguments that bear on the trained weights. None of them holds a path or a secret.
_RECIPE_ARGUMENTS = (
    *("learning_rate", "num_train_epochs", "max_steps", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("train_sampling_strategy", "dataloader_drop_last"),
    *("optim", "optim_args", "adam_beta1", "adam_beta2", "adam_epsilon", "weight_decay", "max_grad_norm"),
    *("lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps", "label_smoothing_factor", "neftune_noise_alpha"),
    *("load_best_model_at_end", "metric_for_best_model", "bf16", "fp16", "seed", "data_seed"),
)


class _OneDeviceArguments(TrainingArguments):
    """Keeps `Trainer` from DataParallel, which multiplies the batch by the GPUs and loses mixed precision."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (count := super().n_gpu) > 1:
            logger.warning(f"Training on one of {count} GPUs. To use them all, start with `accelerate launch`.")

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


def make_arguments(preset: Preset, chosen: Mapping[str, Any], *, can_validate: bool) -> TrainingArguments:
    """Combine what suits this machine, the preset and the user's own values, the last winning."""
    # Without `use_cpu`, processes launched on a CPU would each train a copy of their own.
    on_cpu = chosen.get("use_cpu", not has_accelerator())
    launcher_precision = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    # Picking the best checkpoint needs a save at each evaluation, so one schedule follows the other.
    interval = chosen.get("eval_steps") or chosen.get("save_steps")
    if interval and chosen.get("load_best_model_at_end"):
        chosen = {"eval_steps": interval, "save_steps": interval, **chosen}
    values = {
        "use_cpu": on_cpu,
        "bf16": has_native_bf16(on_cpu) and not chosen.get("fp16") and launcher_precision != "fp16",
        "do_predict": True,
        "eval_strategy": "steps" if "eval_steps" in chosen else "epoch" if can_validate else "no",
        "per_device_eval_batch_size": 32,
        "logging_strategy": "steps" if "logging_steps" in chosen else "epoch",
        "save_strategy": "steps" if "save_steps" in chosen else "epoch",
        "save_total_limit": None if keeps_checkpoints(chosen) else 2,  # So that a kill always leaves a whole one.
        **preset.arguments,
        **chosen,
        **_FIXED_ARGUMENTS,
    }
    _check(values, can_validate)
    if preset.average_epochs > 1 and values.get("load_best_model_at_end"):
        cure = f"To pick, add {option('average_epochs', 1)}."
        raise OptionError("average_epochs", f"A run either averages its last epochs or picks the best. {cure}")
    if preset.join_fraction and values.get("train_sampling_strategy") == "sequential":
        cure = f"For a sequential order, add {option('join_fraction', 0)}."
        raise OptionError("join_fraction", f"Joining texts shuffles them. {cure}")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        values.setdefault("ddp_find_unused_parameters", False)
    return _OneDeviceArguments(**values)


def _check(values: Mapping[str, Any], can_validate: bool) -> None:
    """Refuse now what `Trainer` would ignore, or fail on after an epoch."""
    if not values.get("do_train", True):
        raise ValueError("`train` always trains. To score a model without training it, use `tdbert evaluate`.")
    cure = f"Add {option('validation_fraction', 0.1)}, or {option('validation_file')}."
    if not can_validate and (values["eval_strategy"] != "no" or values.get("load_best_model_at_end")):
        cause = "There is no validation data to evaluate on during training, and the test split is never used."
        raise ValueError(f"{cause} {cure}")
    if not can_validate and values.get("do_eval"):
        logger.warning(f"{option('do_eval')} has no validation data to score. {cure}")
    name, metrics = "metric_for_best_model", ("loss", *EPOCH_METRICS)
    if values.get(name) and values[name].removeprefix("eval_") not in metrics:
        raise OptionError(name, f"{option(name)} is {values[name]!r}. Choose one of: {', '.join(metrics)}.")
    for name in ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"):
        if values.get(name, 1) < 1:
            raise OptionError(name, f"{option(name)} is {values[name]}. Make it 1 or more.")
    length = "num_train_epochs" if values.get("max_steps", -1) < 0 else "max_steps"
    if values[length] <= 0:
        raise OptionError(length, f"{option(length)} is {values[length]}. Make it more than 0.")


def for_first_stage(args: TrainingArguments) -> TrainingArguments:
    """Return a run's arguments for one epoch, in which nothing is evaluated, saved or sent to a logger."""
    first = copy.copy(args)
    first.num_train_epochs, first.max_steps, first.report_to = 1, -1, []
    first.eval_strategy, first.eval_on_start = IntervalStrategy.NO, False
    first.save_strategy, first.load_best_model_at_end = SaveStrategy.NO, False
    return first


def keeps_checkpoints(chosen: Mapping[str, object]) -> bool:
    """Whether the user asked for mid-training checkpoints."""
    return bool(chosen.keys() & {"save_strategy", "save_steps", "save_total_limit"})


def data_seed(args: TrainingArguments) -> int:
    """Return the seed that holds texts out and orders them."""
    return args.seed if args.data_seed is None else args.data_seed


def examples_per_update(args: TrainingArguments) -> int:
    """Count one update's examples, however they are split over accumulation steps and processes."""
    return args.train_batch_size * args.gradient_accumulation_steps * args.world_size


def epochs_for(preset: Preset, args: TrainingArguments, rows: int) -> float:
    """The preset's epochs, or more on a corpus so small that they would end before the model has learnt."""
    steps = math.ceil(rows / examples_per_update(args))
    return max(args.num_train_epochs, min(_MAX_EPOCHS, math.ceil(preset.min_steps / steps)))


def shorten_epochs(preset: Preset, epochs: float, texts: int) -> float:
    """Return these epochs, or fewer on a large corpus, where later passes gained nothing on held-out texts."""
    if not preset.max_texts_seen:
        return epochs
    return min(epochs, max(_MIN_EPOCHS, preset.max_texts_seen // texts))


def describe_arguments(args: TrainingArguments) -> dict[str, object]:
    """Return the arguments that bear on the trained weights, as JSON values."""
    values = {name: getattr(args, name) for name in _RECIPE_ARGUMENTS}
    return {name: value.value if isinstance(value, Enum) else value for name, value in values.items()}
