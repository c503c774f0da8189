"""An epoch on other corpora, before a run's own data."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from itertools import chain
from typing import Any

from filelock import FileLock
from huggingface_hub import cached_assets_path
from safetensors.torch import load_file, save_file
from transformers import TrainingArguments, set_seed

from tdbert.dataset_scripts import CORPORA
from tdbert.dataset_scripts.corpora import describe_unknown_corpus
from tdbert.dataset_scripts.mixture import load_other_texts
from tdbert.dataset_scripts.records import Record
from tdbert.identity import digest_model
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.modeling_tdbert import BertForTargetDependentClassification
from tdbert.modeling.spans import LABELS
from tdbert.readers import Data

from .rows import RowCollator, make_rows
from .trainer import RowTrainer

# The same whatever the run's seed and flags, so that one first stage serves every run on a corpus.
_RECIPE: dict[str, Any] = {
    "learning_rate": 3e-5,
    "num_train_epochs": 1,
    "per_device_train_batch_size": 16,
    "warmup_steps": 0.1,
    "weight_decay": 0.01,
    "train_sampling_strategy": "group_by_length",
    "seed": 0,
}
_FROM_THE_RUN = ("use_cpu", "bf16", "fp16", "activation_checkpointing", "disable_tqdm", "ddp_backend")


def choose_corpora(given: str | Sequence[str] | None, related: Sequence[str], dataset: str | None) -> list[str]:
    """Give the corpora that the user named or else, for one of the preset's `related` corpora, the others."""
    if given is None:
        return [name for name in related if name != dataset] if dataset in related else []
    names = " ".join([given] if isinstance(given, str) else given).lower().replace(",", " ").split()
    if names == ["none"]:
        return []
    for name in names:
        if name not in CORPORA:
            raise ValueError(f"--train_first_on: {describe_unknown_corpus(name)}")
        if "train" not in CORPORA[name].files:
            raise ValueError(f"--train_first_on: {name} has no train split. It is for `tdbert evaluate` alone.")
    return sorted(set(names))


def load_first_texts(corpora: Sequence[str], data: Data, *, is_mixture: bool, continued: bool) -> list[Record]:
    """Give the corpora's training texts, less any that the run has in a split of its own."""
    if not corpora:
        return []
    if is_mixture:  # It would bring back a left-out domain, and the test texts of the mixture's corpora.
        raise ValueError("The general preset already mixes the review corpora. Leave out --train_first_on.")
    if continued:
        raise ValueError("--train_first_on would undo this checkpoint's head. Leave it out, or give a plain encoder.")
    records = [r for r in load_other_texts(corpora, chain.from_iterable(data.splits.values())) if r["targets"]]
    if not records:
        raise ValueError(f"Every text of {', '.join(corpora)} is in this run's own data. Use --train_first_on none.")
    return records


def train_first(model: Any, source: str, tokenizer: Any, records: Sequence[Record], run: TrainingArguments) -> None:
    """Give the model the encoder of a 3-way TD-BERT trained on the records, and its head if that fits."""
    set_seed(0)
    first = BertForTargetDependentClassification.from_encoder(source, id2label=dict(enumerate(LABELS[:3])))
    if run.world_size > 1:  # Processes on several machines would not agree on whether it is cached.
        weights = _fit(first, tokenizer, records, run)
    else:
        identity = [digest_model(first, tokenizer), records, _RECIPE, run.bf16, run.fp16]
        name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        file = cached_assets_path("tdbert", "first-stage", version("tdbert")) / f"{name}.safetensors"
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                save_file(_fit(first, tokenizer, records, run), file.with_suffix(".part"))
                file.with_suffix(".part").replace(file)
        print(f"Starting from the first stage that is kept in {file}")
        weights = load_file(file)
    if (model.variant, model.config.label_names) != ("td", list(LABELS[:3])):
        weights = {name: weight for name, weight in weights.items() if name.startswith("encoder.")}
    model.load_state_dict(weights, strict=False)
    set_seed(run.seed)  # The run must not depend on whether the first stage was cached.


def _fit(model: Any, tokenizer: Any, records: Sequence[Record], run: TrainingArguments) -> dict[str, Any]:
    collator = DataCollatorForTargetClassification(tokenizer, model.config)
    if run.should_save:
        print(f"First, an epoch on {len(records):,} texts of other corpora", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        values = _RECIPE | {name: getattr(run, name) for name in _FROM_THE_RUN if hasattr(run, name)}
        values["per_device_train_batch_size"] = max(1, values["per_device_train_batch_size"] // run.world_size)
        args = TrainingArguments(scratch, save_strategy="no", remove_unused_columns=False, **values)
        rows = make_rows(records, collator)
        trainer = RowTrainer(model=model, args=args, train_dataset=rows, data_collator=RowCollator(collator.encoder))
        trainer.train()
    if not all(weight.isfinite().all() for weight in model.parameters()):  # Before it can be cached.
        raise ValueError("The first stage diverged: the weights are not numbers. Use --train_first_on none.")
    return {name: weight.cpu() for name, weight in model.state_dict().items()}
