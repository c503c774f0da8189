"""What the `correct` preset keeps of the trained model that it fine-tunes on a few texts."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import PreTrainedModel

from tdbert.data.loading import Data
from tdbert.dataset_scripts.corpora import load_corpus
from tdbert.modeling.collator import DataCollatorForTargetClassification as Collator
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.headings import read_heading
from tdbert.modeling.schema import Record, all_targets, named, span_of
from tdbert.options import option
from tdbert.runtime.loading import find_model

from .recipes import Preset

# The settings that calibration fitted. A few texts are not enough to fit them again.
_FITTED = ("temperature", "opinion_temperature", "presence_calibration", "link_threshold")
_TEXTS, _BATCH_SIZE, _MAX_CHARACTERS = 900, 6, 200
# Softened scores also tell how the unlikely labels rank.
_TEMPERATURE = 3.0
_WEIGHT = 10 * _TEMPERATURE**2


def kept_labels(recipe: Preset, conflict: bool) -> list[str]:
    """Return the labels of the model to correct, and refuse what would need a new head."""
    config = find_model(recipe.model_name_or_path, "checkpoint").config
    if recipe.variant not in (None, config.variant) or (conflict and "conflict" not in config.label_names):
        labels = ", ".join(config.label_names)
        raise ValueError(
            f"{option('preset', 'correct')} keeps the model's variant ({config.variant}) and labels ({labels}). "
            f"Leave out {option('variant')} and {option('conflict')}, or choose another preset."
        )
    return config.label_names


def drop_unlearnt_fields(recipe: Preset, data: Data) -> None:
    """Remove what the model to correct has no head for. A few texts cannot teach it, and its calibration would fail."""
    config = find_model(recipe.model_name_or_path, "checkpoint").config
    records: list[Any] = [record for split in data.splits.values() for record in split]
    opinions = [item for record in records for target in all_targets(record) for item in target.get("opinions") or ()]
    fields = (
        ("heading", config.headings, records),
        ("kind", config.kinds, opinions),
        ("statement", config.statements, opinions),
    )
    for name, is_learnt, holders in fields:
        dropped = [] if is_learnt else [holder.pop(name, None) for holder in holders]
        if any(dropped):
            data.notes.append(f"`{name}` is not used, because the model to correct was trained without it.")


def kept_settings(config: TargetDependentConfig, records: Sequence[Record]) -> dict[str, object]:
    """Return the starting model's calibration. `needs_opinion` is dropped if the records have targets without one."""
    polar = (target for record in records for target in named(record["targets"]) if target["label"] != "neutral")
    needs_opinion = config.needs_opinion and all(target.get("opinions") for target in polar)
    return {name: getattr(config, name) for name in _FITTED} | {"needs_opinion": needs_opinion}


class Distillation:
    """A loss that limits forgetting, against a teacher on the `everyday` corpus, with every token as a target.

    The marked targets alone would not do: a model is sure of those, so they pull it back only once it has forgotten.
    """

    def __init__(self, teacher: PreTrainedModel, student: PreTrainedModel, collator: Collator) -> None:
        self.teacher, self.student, self.pad = teacher, student, collator.encoder.pad
        rng, corpus = random.Random(0), load_corpus("everyday")["train"].to_list()
        usable = [record for record in corpus if named(record["targets"]) and len(record["text"]) < _MAX_CHARACTERS]
        records = rng.sample(usable, _TEXTS)
        spans = [[span_of(named(record["targets"])[0])] for record in records]  # A QA variant needs one to ask about.
        headings = [read_heading(record.get("heading")) for record in records]
        encoded = collator.encoder.encode([record["text"] for record in records], spans, headings=headings)
        rows = sorted((window for text in encoded for window in text.windows), key=len)
        self.batches = [rows[first : first + _BATCH_SIZE] for first in range(0, len(rows), _BATCH_SIZE)]
        rng.shuffle(self.batches)

    def loss(self, step: int) -> torch.Tensor:
        """Return the KL divergence from the teacher's scores on this step's batch, without dropout."""
        rows = self.batches[step % len(self.batches)]
        batch = {name: tensor.to(self.student.device) for name, tensor in self.pad(rows).items()}
        is_token = batch["attention_mask"].bool()
        batch["target_mask"] = is_token.diag_embed()

        def log_scores(model: PreTrainedModel) -> torch.Tensor:
            return (model(**batch).logits[is_token] * model.config.temperature / _TEMPERATURE).log_softmax(-1)

        with torch.no_grad():
            teacher = log_scores(self.teacher)
        student = log_scores(self.student.eval())
        self.student.train()
        return _WEIGHT * torch.nn.functional.kl_div(student, teacher, reduction="batchmean", log_target=True)
