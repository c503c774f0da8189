"""`Trainer`, with an order of examples that survives a resume, and one progress bar."""

import copy
from collections.abc import Callable, Sequence, Sized
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from transformers import PrinterCallback, Trainer, TrainerCallback, TrainerState, TrainingArguments

from tdbert.files.terminal import logger, progress
from tdbert.modeling.permissions import ordinary_permissions
from tdbert.options import OptionError, option

from .activation_checkpointing import checkpointing_if_large
from .epochs import EpochDataset
from .learning_rates import layers_above, scale_head_rate, split_by_layer

_FIGURES = {"loss": "loss", "eval_loss": "validation loss", "eval_accuracy": "accuracy", "eval_macro_f1": "macro-F1"}


class EpochTrainer(Trainer):
    """Trains on tokenised examples, with the next of `draws` in each epoch, and evaluates on all of `held_out`.

    In training, `extra_loss` is given the model and the step, and its result is added to the loss.
    """

    def __init__(
        self,
        model: Any,
        args: TrainingArguments,
        draws: Sequence[Sequence[Sized]],
        held_out: Sequence[Sized] | None = None,
        layer_decay: float = 1.0,
        callbacks: Sequence[TrainerCallback] = (),
        head_rate: float = 1.0,
        extra_loss: Callable[[Any, int], Any] | None = None,
        **parts: Any,
    ) -> None:
        epochs, self.progress = EpochDataset(draws, args), _Progress(bool(args.disable_tqdm))
        self.layer_decay, self.head_rate, self.extra_loss = layer_decay, head_rate, extra_loss
        self.layers_above = None if layer_decay == 1 else layers_above(model)
        args = copy.copy(args)  # These are now done by the two above. Workers that persist would miss a new epoch.
        args.train_sampling_strategy, args.dataloader_drop_last, args.disable_tqdm = "sequential", False, True
        args.dataloader_persistent_workers = False
        parts["eval_dataset"] = held_out and sorted(held_out, key=len)  # For less padding.
        parts["callbacks"] = [epochs, self.progress, _SaveAfterEvaluating(), *callbacks]
        try:
            super().__init__(model=model, args=args, train_dataset=epochs, **parts)
        except RuntimeError as error:
            if "installed" not in str(error):
                raise
            raise ImportError(str(error)) from error  # A logger named in `report_to`.
        self.remove_callback(PrinterCallback)
        if self.label_smoother and getattr(model.config, "extract", False):  # Its loss would leave out the tags'.
            self.label_smoother, model.label_smoothing = None, args.label_smoothing_factor

    def fit(self, checkpoint: Path | None = None) -> dict[str, Any]:
        """Train afresh or from a checkpoint. The main process gets the weights."""
        try:
            self.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
        finally:
            self.progress.close()
        weights = self.accelerator.get_state_dict(self.model_wrapped)
        if self.args.should_save and not all(weight.isfinite().all() for weight in weights.values()):
            raise ValueError(f"Training diverged: the weights are not numbers. Try a lower {option('learning_rate')}.")
        return weights

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        folder = Path(str(output_dir or self.args.output_dir))
        with ordinary_permissions(folder) if self.args.should_save else nullcontext():
            super().save_model(output_dir, _internal_call)

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> Any:
        # Resumed from its last step, in the middle of an epoch, `Trainer` would take one more.
        is_done = self.state.global_step >= self.state.max_steps
        return ([], None) if is_done else super().get_batch_samples(*args, **kwargs)

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        with checkpointing_if_large(model, inputs["input_ids"]):
            return super().training_step(model, inputs, *args, **kwargs)

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        loss = super().compute_loss(model, inputs, *args, **kwargs)
        if not (self.extra_loss and model.training):
            return loss
        with self.accelerator.autocast():  # On the bare model: a distributed one expects one pass for each backward.
            extra = self.extra_loss(self.model, self.state.global_step)
        return loss + extra / self.current_gradient_accumulation_steps

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.layers_above:
            optimizer.param_groups[:] = split_by_layer(optimizer.param_groups, self.layers_above, self.layer_decay)
        if is_new and self.head_rate != 1:
            optimizer.param_groups[:] = scale_head_rate(optimizer.param_groups, self.model, self.head_rate)
        return optimizer

    def create_scheduler(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().create_scheduler(*args, **kwargs)
        except TypeError as error:
            name = "lr_scheduler_kwargs"
            raise OptionError(name, f"{option(name)} does not suit {option('lr_scheduler_type')}: {error}") from error


class _SaveAfterEvaluating(TrainerCallback):
    """Holds a checkpoint at an epoch's last step back until that epoch's evaluation, which a resume would skip."""

    is_due = False

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        if control.should_save and args.eval_strategy == "epoch" and float(state.epoch or 0).is_integer():
            control.should_save, self.is_due = False, True

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        control.should_save, self.is_due = control.should_save or self.is_due, False


class _Progress(TrainerCallback):
    """Takes the place of `Trainer`'s bars and printed dictionaries. The whole log stays in the run's record."""

    def __init__(self, hidden: bool) -> None:
        self.hidden = hidden
        self.bar: Any = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        hidden = self.hidden or not state.is_world_process_zero
        self.bar = progress("Training", total=state.max_steps, initial=state.global_step, unit=" steps", disable=hidden)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        figures = ", ".join(f"{title} {logs[name]:.3f}" for name, title in _FIGURES.items() if name in logs)
        if "loss" in logs:
            self.bar.set_postfix_str(figures, refresh=False)
        is_wanted = "eval_loss" in logs or args.logging_strategy == "steps" or self.hidden
        if figures and is_wanted and state.is_world_process_zero:
            logger.info(f"Epoch {round(state.epoch or 0, 2):g}, step {state.global_step:,}: {figures}")

    def close(self) -> None:
        """End the bar, also after an error."""
        if self.bar is not None:
            self.bar.close()
