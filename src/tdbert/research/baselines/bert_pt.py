"""BERT-PT (Xu et al. 2019): an encoder trained further on texts of the domain, then a classifier of pairs."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tdbert.data.reviews import Reviews
from tdbert.files.tables import Table
from tdbert.research.baselines.method import Cost, Outcome
from tdbert.research.baselines.on_encoder import OnEncoder, fine_tuning_cost
from tdbert.research.baselines.settings import Settings, Setup
from tdbert.research.baselines.task import Task
from tdbert.training.adapting import adapt_encoder
from tdbert.training.recipes import ADAPTING
from tdbert.training.run import start_run

_ADAPTING = {"num_train_epochs": 2, "learning_rate": 5e-5, "per_device_train_batch_size": 16}


@dataclass(frozen=True)
class PostTrained(OnEncoder):
    """The original read a large corpus of reviews, and SQuAD. This one adapts on the corpus's own training texts."""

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
        with start_run(adapted, recipe, options, can_validate=True) as run:
            adaptation = adapt_encoder(run, recipe, Reviews(Table(texts)), skip_bad_rows=False) or {}
        outcome = super().run(task, replace(setup, encoder=str(adapted)), seed, folder)
        outcome.recipe["adaptation"] = {name: adaptation[name] for name in ("recipe", "before", "after", "data")}
        return outcome
