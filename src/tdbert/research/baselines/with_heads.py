"""The methods that train a head: on fixed word vectors, or on an encoder that is fine-tuned with it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from torch import nn
from transformers import set_seed

from tdbert.data.rated_texts import Reviews
from tdbert.files.tables import Table
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.runtime.encoders import load_encoder, position_limit
from tdbert.runtime.loading import find_model
from tdbert.training.adapting import adapt_encoder
from tdbert.training.recipes import ADAPTING, ON_WORDS, get_preset
from tdbert.training.run import ADAPTATION_FILE, start_run

from .heads import FirstToken
from .layers import Head
from .method import Cost, Method, Outcome, Settings, Setup, Task
from .network import Network, cost_of, fit
from .word_vectors import TABLE_SIZE, load_vectors, word_collator

DROPOUT = 0.3
_ADAPTING = {"num_train_epochs": 2, "learning_rate": 5e-5, "per_device_train_batch_size": 16}


@dataclass(frozen=True)
class OnWords(Method):
    """A head on word vectors, which stay fixed, so that a word seen only in the test split keeps its neighbours."""

    head: Callable[[int], Head] = field(kw_only=True)

    def settings(self, setup: Setup) -> Settings:
        values, label = setup.with_recipe(setup.vector_settings(), ON_WORDS)
        return Settings({**values, "dropout": DROPOUT}, label)

    def cost(self, task: Task, setup: Setup) -> Cost:
        weights = sum(weight.numel() for weight in self.head(TABLE_SIZE).parameters())
        # Such narrow layers reach about two thirds of an encoder's speed.
        return cost_of(ON_WORDS, task, setup.epochs, False, 1.5 * weights)

    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        collator, words = word_collator([*task.records("train"), *task.records("test")], task.labels)
        vectors = load_vectors(words, setup)
        set_seed(seed)
        network = Network(nn.Embedding.from_pretrained(vectors), self.head(vectors.shape[1]), len(task.labels), DROPOUT)
        return fit(network, collator, task, ON_WORDS, setup.epochs, folder, seed=seed, bf16=False)


@dataclass(frozen=True)
class OnEncoder(Method):
    """A head on the encoder's last layer, with TD-BERT's own recipe. A `question` becomes the second segment."""

    head: Callable[[int], Head] = FirstToken
    question: str | None = None

    def cost(self, task: Task, setup: Setup) -> Cost:
        return fine_tuning_cost(task, setup, per_target=self.question is not None)

    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        set_seed(seed)
        network, collator = self.build(setup.encoder, task.labels, get_preset(setup.preset).max_seq_length)
        return fit(network, collator, task, get_preset(setup.preset), setup.epochs, folder, seed=seed)

    def build(
        self, source: str, labels: list[str], window: int | None
    ) -> tuple[Network, DataCollatorForTargetClassification]:
        """Return the untrained network, and what makes its batches."""
        encoder, pooler, _ = load_encoder(source)
        tokenizer = find_model(source, "encoder").tokenizer()
        config = TargetDependentConfig(id2label=dict(enumerate(labels)))
        config.max_seq_length = min(filter(None, (window, position_limit(encoder))), default=512)
        if self.question is not None:
            config.variant, config.question = "qa-con", self.question  # To the collator, any QA variant is a pair.
        head = self.head(encoder.config.hidden_size)
        if isinstance(head, FirstToken) and pooler is not None:
            head.dense.load_state_dict(pooler.state_dict())
        special_ids = [token for token in tokenizer.all_special_ids if token != tokenizer.unk_token_id]
        network = Network(encoder, head, len(labels), config.classifier_dropout, special_ids)
        return network, DataCollatorForTargetClassification(tokenizer, config)


def fine_tuning_cost(task: Task, setup: Setup, per_target: bool) -> Cost:
    """Estimate the work of fine-tuning the encoder, beside which a head's is small."""
    config = find_model(setup.encoder, "encoder").config
    weights = 12 * config.num_hidden_layers * config.hidden_size**2  # About as many as a token passes through.
    return cost_of(get_preset(setup.preset), task, setup.epochs, per_target, weights)


@dataclass(frozen=True)
class PostTrained(OnEncoder):
    """BERT-PT (Xu et al. 2019), which adapts on the corpus's training texts in place of a large corpus and SQuAD."""

    def settings(self, setup: Setup) -> Settings:
        values, label = super().settings(setup)
        return Settings({**values, "adapting": _ADAPTING}, label)

    def cost(self, task: Task, setup: Setup) -> Cost:
        # It also reads the texts without targets.
        passes = _ADAPTING["num_train_epochs"] * len(task.data.splits["train"]) / len(task.records("train"))
        adapting = fine_tuning_cost(task, replace(setup, preset="default", epochs=passes), per_target=False)
        tuning = super().cost(task, setup)
        return Cost(adapting.operations + tuning.operations, adapting.steps + tuning.steps)

    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        texts, adapted = pd.DataFrame(task.data.splits["train"], columns=["text"]), folder / "encoder"
        recipe = replace(ADAPTING, model_name_or_path=setup.encoder, max_seq_length=256)
        options = {**_ADAPTING, "seed": seed, "save_strategy": "no", "eval_strategy": "no"}
        if not (adapted / ADAPTATION_FILE).exists():  # A resumed run has it.
            with start_run(adapted, recipe, options, can_validate=True) as run:
                adapt_encoder(run, recipe, Reviews(Table(texts)), skip_bad_rows=False)
        adaptation = json.loads((adapted / ADAPTATION_FILE).read_bytes())
        outcome = super().run(task, replace(setup, encoder=str(adapted)), seed, folder)
        outcome.recipe["adaptation"] = {name: adaptation[name] for name in ("recipe", "before", "after", "data")}
        return outcome
