"""A head on token vectors as a model: training it with a preset, and labelling the test split with its last epoch."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from transformers import TrainingArguments

from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.schema import NO_LABEL, Record
from tdbert.runtime.devices import describe_hardware, has_accelerator
from tdbert.training.arguments import describe_arguments, epochs_for, make_arguments
from tdbert.training.examples import make_examples
from tdbert.training.recipes import Preset
from tdbert.training.resuming import MarkResumable, find_checkpoint
from tdbert.training.trainer import EpochTrainer

from .layers import Head, Padded, Tokens, select
from .method import Cost, Outcome, Task

_TEXTS_PER_BATCH = 16
_STEPS_PER_CHECKPOINT = 100
# Measured on the paper's corpora. A shuffled batch is as wide as its longest text.
_TOKENS_PER_WORD = {"group_by_length": 1.45, "random": 3.0}


class Network(nn.Module):
    """An encoder or a table of word vectors, a head, dropout and one linear layer. `special_ids` frame a text.

    Word vectors get dropout too, having had none in an encoder.
    """

    def __init__(
        self, body: nn.Module, head: Head, num_labels: int, dropout: float, special_ids: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.body, self.head, self.special_ids = body, head, list(special_ids)
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(head.num_features, num_labels)
        for weight in self.parameters():  # One from TensorFlow may be a transposed view, which safetensors cannot save.
            weight.data = weight.data.contiguous()

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        target_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        """From a batch of windows, give `logits` of shape `[rows, slots, classes]` and, with labels, `loss`."""
        row, slot = target_mask.any(-1).nonzero(as_tuple=True)
        vectors = self._encode(input_ids, attention_mask, token_type_ids)[row]
        ids, real, target = input_ids[row], attention_mask[row].bool(), target_mask[row, slot]
        frame = real & torch.isin(ids, ids.new_tensor(self.special_ids))
        alone = self._encode_alone(ids, frame, target) if self.head.reads_target_alone else None
        # The heads are small, and not every device has their recurrent layers in bf16.
        with torch.autocast(ids.device.type, enabled=False):
            scores = self.classifier(self.dropout(self.head(Tokens(vectors, real & ~frame, target, alone))))
        logits = scores.new_zeros(*target_mask.shape[:2], scores.shape[1]).index_put((row, slot), scores)
        if labels is None:
            return {"logits": logits}
        loss = nn.functional.cross_entropy(
            scores, labels[row, slot], ignore_index=NO_LABEL, label_smoothing=self.head.label_smoothing
        )
        return {"loss": loss, "logits": logits}

    def _encode(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor | None = None) -> torch.Tensor:
        if isinstance(self.body, nn.Embedding):
            return self.dropout(self.body(ids))
        segments = {} if types is None else {"token_type_ids": types}
        return self.body(input_ids=ids, attention_mask=mask, **segments).last_hidden_state.float()

    def _encode_alone(self, ids: torch.Tensor, frame: torch.Tensor, target: torch.Tensor) -> Padded:
        framed = select(ids, frame | target)
        return select(self._encode(framed.values, framed.mask.long()), select(target, frame | target).values)


def saving() -> dict[str, object]:
    """Return the arguments that let a run resume. On a GPU, writing checkpoints would take longer than training."""
    if has_accelerator():
        return {"save_strategy": "no"}
    return {"save_steps": _STEPS_PER_CHECKPOINT, "save_total_limit": 2}


def plan(recipe: Preset, task: Task, epochs: float | None, per_target: bool, **overrides: object) -> TrainingArguments:
    """Return the arguments that `tdbert train` would use."""
    args = make_arguments(recipe, saving() | overrides, can_validate=False)
    args.num_train_epochs = epochs or epochs_for(recipe, args, len(_row_lengths(recipe, task, per_target)))
    return args


def cost_of(recipe: Preset, task: Task, epochs: float | None, per_target: bool, weights: float) -> Cost:
    """Count six operations for each token and weight, as is usual for a pass forwards and back."""
    args = plan(recipe, task, epochs, per_target)
    lengths = _row_lengths(recipe, task, per_target)
    tokens = sum(lengths) * _TOKENS_PER_WORD[args.train_sampling_strategy] * args.num_train_epochs
    return Cost(6 * weights * tokens, len(lengths) / args.train_batch_size * args.num_train_epochs)


def fit(
    network: Network,
    collator: DataCollatorForTargetClassification,
    task: Task,
    recipe: Preset,
    epochs: float | None,
    folder: Path,
    **overrides: object,
) -> Outcome:
    """Train the network, from a checkpoint in `folder` if there is one, and label the test split."""
    args = plan(recipe, task, epochs, collator.config.asks_question, output_dir=str(folder), **overrides)
    used = {**describe_arguments(args), "max_seq_length": collator.encoder.limit}
    checkpoint, draws = find_checkpoint(folder, True, used), [make_examples(task.records("train"), collator, recipe)]
    EpochTrainer(network, args, draws, collator, callbacks=[MarkResumable(used)]).fit(checkpoint)
    used |= {"label_smoothing_factor": network.head.label_smoothing, "dropout": network.dropout.p}
    predictions = predict(network, collator, task.records("test"))
    origin = {"resumed": checkpoint is not None, "hardware": describe_hardware(args.device, args.world_size)}
    return Outcome(predictions, used, origin)


@torch.inference_mode()
def predict(network: Network, collator: DataCollatorForTargetClassification, records: list[Record]) -> list[int]:
    """Return each target's label id, in the records' order."""
    network.eval()
    predictions = []
    for first in range(0, len(records), _TEXTS_PER_BATCH):
        batch = collator(records[first : first + _TEXTS_PER_BATCH])
        index = batch.pop("target_index")
        inputs = {name: value.to(network.classifier.weight.device) for name, value in batch.items() if name != "labels"}
        # Not `network(...)`, which training has wrapped in mixed precision: checkpoints too are scored in float32.
        output = Network.forward(network, **inputs)
        predictions += output["logits"].flatten(0, 1).argmax(-1).cpu()[index[index >= 0]].tolist()
    return predictions


def _row_lengths(recipe: Preset, task: Task, per_target: bool) -> list[int]:
    """The words in each training row. A question adds about eight."""
    return [
        len(record["text"].split()) + (8 if per_target else 0)
        for record in task.records("train")
        for _ in (record["targets"] if per_target or recipe.row_per_target else [record])
    ]
