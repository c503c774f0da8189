"""The methods that train a head on fixed word vectors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from torch import nn
from transformers import set_seed

from tdbert.research.baselines.fitting import cost_of, fit
from tdbert.research.baselines.layers import Head
from tdbert.research.baselines.method import Cost, Method, Outcome
from tdbert.research.baselines.network import Network
from tdbert.research.baselines.settings import Settings, Setup
from tdbert.research.baselines.task import Task
from tdbert.research.baselines.word_vectors import TABLE_SIZE, load_vectors
from tdbert.research.baselines.words import word_collator
from tdbert.training.recipes import ON_WORDS

DROPOUT = 0.3


@dataclass(frozen=True)
class OnWords(Method):
    """A head on word vectors, which stay fixed, so that a word seen only in the test split keeps its neighbours."""

    head: Callable[[int], Head] = field(kw_only=True)

    def settings(self, setup: Setup) -> Settings:
        values, label = setup.with_recipe(setup.of_vectors(), ON_WORDS)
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
