"""Weight averaging: a run ends with the mean of its last epochs' weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from transformers import TrainerCallback, TrainerState, TrainingArguments

from tdbert.files.permissions import ordinary_permissions

_SUMS_FILE = "weight_sums.safetensors"


class WeightAveraging(TrainerCallback):
    """Sums the weights as each of the last epochs ends. Checkpoints carry the sums, so that a run can be resumed."""

    def __init__(self, model: torch.nn.Module, epochs: int, checkpoint: Path | None) -> None:
        self.model, self.epochs = model, epochs
        self.sums = load_file(checkpoint / _SUMS_FILE) if checkpoint and (checkpoint / _SUMS_FILE).exists() else {}
        self.count = int(self.sums.pop("count", 0))

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        # Not `on_epoch_end`, which comes after a checkpoint that falls on the epoch's last step.
        epoch = float(state.epoch or 0)
        is_last_step = state.global_step >= state.max_steps
        if is_last_step or (epoch.is_integer() and epoch > state.num_train_epochs - self.epochs):
            for name, weight in self.model.named_parameters():
                self.sums[name] = weight.detach().cpu() + self.sums.get(name, 0)
            self.count += 1

    def on_save(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        if self.count and args.should_save and not args.save_only_model:
            file = Path(str(args.output_dir), f"checkpoint-{state.global_step}", _SUMS_FILE)
            with ordinary_permissions(file.parent):
                save_file(self.sums | {"count": torch.tensor(self.count)}, file)

    @torch.no_grad()
    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        for name, weight in self.model.named_parameters():
            weight.copy_(self.sums[name] / self.count)
