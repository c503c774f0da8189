"""The paper's three models, trained by `tdbert train`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdbert.files.terminal import summary
from tdbert.model_cards.card_files import RUN_FILE
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.runtime.loading import find_model, pipeline
from tdbert.runtime.models import VARIANTS
from tdbert.scoring.evaluation import classify_targets
from tdbert.training.arguments import describe_arguments
from tdbert.training.fine_tuning import fine_tune
from tdbert.training.recipes import get_preset
from tdbert.training.resuming import list_checkpoints
from tdbert.training.run import start_run

from .method import Cost, Method, Outcome, Setup, Task
from .network import plan, saving
from .with_heads import fine_tuning_cost

# They follow the machine, and runs on different machines are repeats of each other.
_MACHINE_ARGUMENTS = ("bf16", "fp16")
# The paper's recipe has none of these additions, and nor has a stored run that does not name them.
_PLAIN = {"layer_decay": 1, "join_fraction": 0, "neighbour_fraction": 0, "average_epochs": 1, "negated_copies": False}


@dataclass(frozen=True)
class TDBert(Method):
    """A finished checkpoint of the same run, in `folder` or beside it, is only scored."""

    variant: str = "td"

    def cost(self, task: Task, setup: Setup) -> Cost:
        return fine_tuning_cost(task, setup, per_target=VARIANTS[self.variant].asks_question)

    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        recipe = get_preset(setup.preset, model_name_or_path=setup.encoder, variant=self.variant)
        args = plan(recipe, task, setup.epochs, VARIANTS[self.variant].asks_question, seed=seed)
        if finished := self._find_finished(folder, task, setup, describe_arguments(args)):
            folder = finished
        else:
            options = {"seed": seed, "num_train_epochs": args.num_train_epochs, "do_predict": False, **saving()}
            resume = bool(list_checkpoints(folder))
            with start_run(folder, recipe, options, can_validate=False, resume=resume) as started:
                fine_tune(started, recipe, task.data)
        run = _read_run(folder)
        predictions = [item for items in classify_targets(pipeline(folder), task.records("test")) for item in items]
        origin = {name: run[name] for name in ("seconds", "resumed", "hardware", "versions")}
        return Outcome([task.labels.index(str(item["label"])) for item in predictions], run["recipe"], origin)

    def _find_finished(self, folder: Path, task: Task, setup: Setup, arguments: dict[str, object]) -> Path | None:
        """Return a checkpoint of this very run, if there is one."""
        identity = {"variant": self.variant, "dataset": task.corpus, "labels": task.labels, "seed": arguments["seed"]}
        for other in [folder] if (folder / RUN_FILE).exists() else sorted(folder.parent.glob("*/")):
            run = _read_run(other)
            if any(run.get(name) != value for name, value in identity.items()):
                continue
            # A checkpoint does not name a local encoder. Only this run's own folder, by its name, vouches for one.
            encoder = None if other == folder and Path(setup.encoder).exists() else setup.encoder
            if differences := _differences(other, run, task, setup, {**arguments, "encoder": encoder}):
                summary.info(f"Not using {other}, which differs in: {', '.join(differences)}")
                continue
            summary.info(f"Scoring the finished checkpoint in {other}")
            return other
        if (folder / RUN_FILE).exists():
            raise FileExistsError(f"{folder} holds the checkpoint of another run. Move it away.")
        return None


def _read_run(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))
    except (OSError, ValueError):  # Unfinished, or another process is writing or removing it.
        return {}


def _differences(folder: Path, run: dict[str, Any], task: Task, setup: Setup, arguments: dict[str, Any]) -> list[str]:
    config = find_model(folder, "checkpoint").config
    actual = {**_PLAIN, **run["recipe"], "encoder": run["encoder"], "question": config.question}
    actual |= {"training targets": run["data"]["train"]["targets"], "earlier training": run.get("continued", False)}
    actual["extra data"] = "extra_data" in run
    wanted = _PLAIN | {name: value for name, value in arguments.items() if name not in _MACHINE_ARGUMENTS}
    wanted |= {"preset": setup.preset, "extract": False, "validation_fraction": None, "earlier training": False}
    wanted |= {"question": TargetDependentConfig.question, "training targets": len(task.targets("train"))}
    wanted["extra data"] = False
    actual |= {"optim": actual["optim"].removesuffix("_fused"), "processes": run["hardware"]["processes"]}
    wanted |= {"optim": arguments["optim"].removesuffix("_fused"), "processes": 1}  # Batch sizes are per process.
    positions = getattr(config.encoder_config, "max_position_embeddings", 512)
    window = get_preset(setup.preset).max_seq_length or positions
    # The encoder's limit caps the window, and RoBERTa's is two less than its positions.
    if config.max_seq_length not in (min(window, positions), min(window, positions - 2)):
        wanted["max_seq_length"] = window
    return [name for name, value in wanted.items() if actual.get(name) != value]
