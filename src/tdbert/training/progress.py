"""One bar for a run, and a readable line for each evaluation."""

from typing import Any

from transformers import TrainerCallback, TrainerState, TrainingArguments

from tdbert.files.terminal import logger, progress

_FIGURES = {"loss": "loss", "eval_loss": "validation loss", "eval_accuracy": "accuracy", "eval_macro_f1": "macro-F1"}


class Progress(TrainerCallback):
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
