"""`Trainer`, with an order of examples that survives a resume, and one progress bar."""

import copy
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler
from transformers import EvalPrediction, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_callback import TrainerControl, TrainerState

from tdbert.files.permissions import ordinary_permissions
from tdbert.files.terminal import logger, progress
from tdbert.options import OptionError, option
from tdbert.runtime.attention import without_cudnn_attention
from tdbert.runtime.memory import explaining_full_gpu
from tdbert.runtime.models import TargetDependentModel

from .activation_checkpointing import checkpointing_if_large
from .epochs import EpochDataset

_SHOWN = {"loss": "loss", "eval_loss": "validation loss", "eval_accuracy": "accuracy", "eval_macro_f1": "macro-F1"}


class EpochTrainer(Trainer):
    """Trains on tokenised examples, taking `draws` in turn for the epochs, and evaluates on all of `held_out`.

    `scale_rates` adjusts a new optimizer. In training, `extra_loss` is called with the step's number.
    """

    def __init__(
        self,
        model: nn.Module,
        args: TrainingArguments,
        draws: Sequence[Sequence[Sized]],
        collator: Callable[..., dict[str, Tensor]],
        held_out: Sequence[Sized] | None = None,
        compute_metrics: Callable[[EvalPrediction], dict[str, float]] | None = None,
        callbacks: Sequence[TrainerCallback] = (),
        scale_rates: Callable[[Optimizer], None] | None = None,
        extra_loss: Callable[[int], Tensor] | None = None,
    ) -> None:
        epochs, self.progress = EpochDataset(draws, args), _Progress(bool(args.disable_tqdm))
        self.scale_rates, self.extra_loss = scale_rates, extra_loss
        args = copy.copy(args)  # `epochs` and `progress` take these over. Persistent workers would miss a new epoch.
        args.train_sampling_strategy, args.dataloader_drop_last, args.disable_tqdm = "sequential", False, True
        args.dataloader_persistent_workers = False
        rows = held_out and sorted(held_out, key=len)  # For less padding.
        hooks = [epochs, self.progress, _SaveAfterEvaluating(), *callbacks]
        try:
            super().__init__(model, args, collator, epochs, rows, compute_metrics=compute_metrics, callbacks=hooks)
        except RuntimeError as error:
            if "installed" not in str(error):
                raise
            raise ImportError(str(error)) from error  # A logger named in `report_to`.
        self.remove_callback(PrinterCallback)
        if self.label_smoother and isinstance(model, TargetDependentModel) and model.config.extract:
            # `Trainer`'s own smoothing would drop the extraction loss.
            self.label_smoother, model.label_smoothing = None, args.label_smoothing_factor

    def fit(self, checkpoint: Path | None = None) -> dict[str, Tensor]:
        """Train afresh or from a checkpoint. The main process gets the weights."""
        try:
            with explaining_full_gpu(self._advise_smaller), without_cudnn_attention():
                self.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
        finally:
            if self.progress.bar is not None:
                self.progress.bar.close()
        weights = self.accelerator.get_state_dict(self.model_wrapped)
        if self.args.should_save and not all(weight.isfinite().all() for weight in weights.values()):
            raise ValueError(f"Training diverged: the weights are not numbers. Try a lower {option('learning_rate')}.")
        return weights

    def _advise_smaller(self) -> tuple[str, str]:
        """Return the option, and the advice, for the batch that did not fit in a GPU."""
        is_evaluating = self.state.global_step > 0 and self.model is not None and not self.model.training
        name = "per_device_eval_batch_size" if is_evaluating else "per_device_train_batch_size"
        if not (half := getattr(self.args, name) // 2):
            return "max_seq_length", f"Try a lower {option('max_seq_length')}, or a smaller encoder."
        if is_evaluating:
            return name, f"Try {option(name, half)} or less."
        accumulation = option("gradient_accumulation_steps", 2 * self.args.gradient_accumulation_steps)
        return name, f"Try {option(name, half)} with {accumulation}."

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        folder = Path(str(output_dir or self.args.output_dir))
        with ordinary_permissions(folder) if self.args.should_save else nullcontext():
            super().save_model(output_dir, _internal_call)

    def get_batch_samples(self, epoch_iterator: Iterator[object], num_batches: int, device: torch.device) -> Any:
        # Resumed from its last step, in the middle of an epoch, `Trainer` would take one more.
        is_done = self.state.global_step >= self.state.max_steps
        return ([], None) if is_done else super().get_batch_samples(epoch_iterator, num_batches, device)

    def training_step(self, model: nn.Module, inputs: dict[str, Tensor], *args: Any, **kwargs: Any) -> Tensor:
        with checkpointing_if_large(model, inputs["input_ids"]):
            return super().training_step(model, inputs, *args, **kwargs)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        loss = super().compute_loss(model, inputs, *args, **kwargs)
        if not (self.extra_loss and model.training):
            return loss
        with self.accelerator.autocast():  # It runs the bare model: a distributed one expects one pass per backward.
            return loss + self.extra_loss(self.state.global_step) / self.current_gradient_accumulation_steps

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.scale_rates:
            self.scale_rates(optimizer)
        return optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Optimizer | None = None) -> lr_scheduler.LRScheduler:
        try:
            return super().create_scheduler(num_training_steps, optimizer)
        except TypeError as error:
            name = "lr_scheduler_kwargs"
            raise OptionError(name, f"{option(name)} does not suit {option('lr_scheduler_type')}: {error}") from error


class _SaveAfterEvaluating(TrainerCallback):
    """Holds a checkpoint at an epoch's last step back until that epoch's evaluation, which a resume would skip."""

    is_due = False

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if control.should_save and args.eval_strategy == "epoch" and float(state.epoch or 0).is_integer():
            control.should_save, self.is_due = False, True

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        control.should_save, self.is_due = control.should_save or self.is_due, False


class _Progress(TrainerCallback):
    """Takes the place of `Trainer`'s bars and printed dictionaries. The whole log stays in the run's record."""

    def __init__(self, hidden: bool) -> None:
        self.hidden = hidden
        self.bar: Any = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        hidden = self.hidden or not state.is_world_process_zero
        self.bar = progress("Training", total=state.max_steps, initial=state.global_step, unit=" steps", disable=hidden)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        logs = state.log_history[-1]
        figures = ", ".join(f"{title} {logs[name]:.3f}" for name, title in _SHOWN.items() if name in logs)
        if "loss" in logs:
            self.bar.set_postfix_str(figures, refresh=False)
        is_wanted = "eval_loss" in logs or args.logging_strategy == "steps" or self.hidden
        if figures and is_wanted and state.is_world_process_zero:
            logger.info(f"Epoch {round(state.epoch or 0, 2):g}, step {state.global_step:,}: {figures}")
