"""`Trainer`, over rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import EvalPrediction, Trainer, TrainingArguments

from tdbert.modeling.windows import NO_LABEL
from tdbert.scoring.metrics import compute_metrics
from tdbert.training.large_batches import recomputing_if_large
from tdbert.training.layer_rates import layers_above, split_by_layer
from tdbert.training.output_folder import remove_checkpoints
from tdbert.training.rows import EpochSampler

EPOCH_METRICS = ("accuracy", "macro_f1")


class RowTrainer(Trainer):
    """A `Trainer` whose order of rows survives a resume, and which evaluates every row.

    Args:
        draws: How many equal parts `train_dataset` has. Each epoch takes the next.
        layer_decay: Each encoder layer's learning rate, as a share of that of the layer above it.
    """

    def __init__(self, *, args: TrainingArguments, draws: int = 1, layer_decay: float = 1.0, **parts: Any) -> None:
        if draws > 1 and args.train_sampling_strategy == "sequential":
            raise ValueError("Joining texts shuffles them. For a sequential order, add --join_fraction 0.")
        self.draws = draws
        self.layer_decay = layer_decay
        self.layers_above = None if layer_decay == 1 else layers_above(parts["model"])
        try:
            super().__init__(args=args, **parts)
        except RuntimeError as error:
            if "installed" not in str(error):
                raise
            raise ImportError(str(error)) from error  # A logger named in --report_to.

    def train_from(self, checkpoint: Path | None, folder: Path, *, was_asked: bool) -> dict[str, Any]:
        """Train afresh or from a checkpoint, clearing `folder` of another run's. The main process gets the weights."""
        self.accelerator.wait_for_everyone()  # Every process has looked at the folder before it changes.
        if self.args.should_save:
            if checkpoint is None or checkpoint.resolve().parent != folder.resolve():
                remove_checkpoints(folder)
            if was_asked:
                print(f"Resuming from {checkpoint}" if checkpoint else "No checkpoint to resume from: starting afresh")
        self.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
        weights = self.accelerator.get_state_dict(self.model_wrapped)
        if self.args.should_save and not all(weight.isfinite().all() for weight in weights.values()):
            raise ValueError(
                "Training diverged: the weights are not numbers. Train again with a lower --learning_rate."
            )
        return weights

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        with recomputing_if_large(model, inputs["input_ids"]):
            return super().training_step(model, inputs, *args, **kwargs)

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        # Resumed from its last step, in the middle of an epoch, `Trainer` would take one more.
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **kwargs)

    def _load_rng_state(self, checkpoint: str | None) -> None:
        super()._load_rng_state(checkpoint)
        # A checkpoint by steps comes before the evaluation that ends its epoch, which draws a random number.
        state, epoch = self.state, float(self.state.epoch or 0)
        is_due = self.args.eval_strategy == "epoch" and epoch.is_integer() and epoch >= self.args.eval_delay
        if is_due and not any("eval_loss" in log and log["step"] == state.global_step for log in state.log_history):
            self._evaluate(None, None)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.layers_above:
            optimizer.param_groups[:] = split_by_layer(optimizer.param_groups, self.layers_above, self.layer_decay)
        return optimizer

    def num_examples(self, dataloader: Any) -> int:
        count = super().num_examples(dataloader)
        return count // self.draws if dataloader.dataset is self.train_dataset else count

    def create_scheduler(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().create_scheduler(*args, **kwargs)
        except TypeError as error:
            raise ValueError(f"--lr_scheduler_kwargs does not suit --lr_scheduler_type: {error}") from error

    def get_eval_dataloader(self, *args: Any, **kwargs: Any) -> Any:
        with self._keeping_the_last_batch():
            return super().get_eval_dataloader(*args, **kwargs)

    def get_test_dataloader(self, *args: Any, **kwargs: Any) -> Any:
        with self._keeping_the_last_batch():
            return super().get_test_dataloader(*args, **kwargs)

    @contextmanager
    def _keeping_the_last_batch(self) -> Iterator[None]:
        drop_last, self.args.dataloader_drop_last = self.args.dataloader_drop_last, False
        try:
            yield
        finally:
            self.args.dataloader_drop_last = drop_last

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        args = self.args
        if args.train_sampling_strategy == "sequential":
            return super()._get_train_sampler(train_dataset)
        rows: Any = self.train_dataset if train_dataset is None else train_dataset
        # One update's rows, however they are split over accumulation steps and processes.
        per_update = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        if args.dataloader_drop_last and (count := len(rows) // self.draws) < args.train_batch_size * args.world_size:
            raise ValueError(f"--dataloader_drop_last leaves nothing of {count} rows. Use a smaller batch.")
        return EpochSampler(
            [len(row.window) for row in rows],
            group_size=None if args.train_sampling_strategy == "random" else per_update,
            seed=args.seed if args.data_seed is None else args.data_seed,
            # `set_epoch` does not reach a sampler through the wrappers of a resumed, distributed run.
            epoch=lambda: int(self.state.epoch or 0),
            draws=self.draws,
        )

    def _get_eval_sampler(self, eval_dataset: Any) -> Any:
        """Order rows by length, for less padding. The figures of `epoch_metrics` do not depend on the order."""
        return sorted(range(len(eval_dataset)), key=lambda number: len(eval_dataset[number].window))


def epoch_metrics(labels: list[str], prediction: EvalPrediction) -> dict[str, Any]:
    """The figures that are logged at each evaluation, and that `--metric_for_best_model` can name."""
    logits: Any = prediction.predictions
    references: Any = prediction.label_ids
    real = references != NO_LABEL
    metrics = compute_metrics(references[real].tolist(), logits[real].argmax(-1).tolist(), labels)
    return {name: metrics[name] for name in (*EPOCH_METRICS, "num_targets")}
