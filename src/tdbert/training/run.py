"""The life cycle of a run: claim the folder, train or resume, then put the model and its record in place at once."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from transformers import TrainingArguments, set_seed

from tdbert.data.leaks import TRAINED_FILE
from tdbert.files.outputs import Output, any_files, claim_folder, write_json
from tdbert.files.permissions import ordinary_permissions
from tdbert.files.tables import PathLike
from tdbert.files.terminal import summary
from tdbert.model_cards.card_files import CARD_FILE, METRICS_FILE, RUN_FILE, Card
from tdbert.options import option
from tdbert.runtime.adapters import ADAPTER_FILE
from tdbert.runtime.devices import describe_hardware, describe_versions

from .arguments import keeps_checkpoints, make_arguments
from .recipes import Preset
from .resuming import KEEPS_CHECKPOINTS, MarkResumable, find_checkpoint, list_checkpoints, remove_checkpoints
from .trainer import EpochTrainer

ADAPTATION_FILE = "adaptation.json"
# What must not outlive an overwritten run, because it would pass for the new run's.
_RESULTS = (
    RUN_FILE,
    ADAPTATION_FILE,
    METRICS_FILE,
    ADAPTER_FILE,
    TRAINED_FILE,
    "model.safetensors",
    "model.safetensors.index.json",
)


@dataclass
class TrainingRun:
    """A run's folder, and the `TrainingArguments` that the user has `chosen`. Only the main process has `output`."""

    folder: Path
    args: TrainingArguments
    output: Output | None
    resume: bool | Path
    chosen: Mapping[str, object]
    checkpoint: Path | None = None
    started: float = field(default_factory=time.monotonic)

    def identify(self, identity: Mapping[str, object]) -> MarkResumable:
        """Find the checkpoint to resume from, which must share `identity`. The callback marks new ones with it."""
        setup = {"the number of processes": self.args.world_size, KEEPS_CHECKPOINTS: keeps_checkpoints(self.chosen)}
        self.checkpoint = find_checkpoint(self.folder, self.resume, {**identity, **setup})
        if self.output and self.checkpoint:
            summary.info(f"Resuming from {self.checkpoint}")
        elif self.output and self.resume:
            summary.info("No checkpoint to resume from: starting afresh")
        return MarkResumable({**identity, **setup})

    def train(self, trainer: EpochTrainer) -> dict[str, torch.Tensor]:
        """Clear the folder of another run's checkpoints, and train. The main process gets the weights."""
        trainer.accelerator.wait_for_everyone()  # Every process has looked at the folder before it changes.
        is_own = self.checkpoint is not None and self.checkpoint.resolve().parent == self.folder.resolve()
        if self.output and not is_own:
            remove_checkpoints(self.folder)
        return trainer.fit(self.checkpoint)

    def describe(self, trainer: EpochTrainer) -> dict[str, object]:
        """Return what the record of every run ends with."""
        return {
            "history": trainer.state.log_history,
            "seconds": round(time.monotonic() - self.started, 1),
            "resumed": self.checkpoint is not None,
            "versions": describe_versions(),
            "hardware": describe_hardware(self.args.device, self.args.world_size),
        }

    def finish(self, output: Output, name: str, record: Mapping[str, object]) -> None:
        """Replace the folder's results by the draft, with its record. A README that the user wrote stays."""
        write_json(output.draft / name, record)
        self._commit(output, name)
        if not keeps_checkpoints(self.chosen):  # They served only for resuming.
            remove_checkpoints(self.folder)

    @contextmanager
    def keeping_model(self, output: Output) -> Iterator[None]:
        """If what follows the saving of a model fails, keep that model, unless it would replace an earlier one."""
        try:
            yield
        except BaseException:
            if not (self.folder / "config.json").exists():
                self._commit(output, "config.json")
            raise

    def _commit(self, output: Output, last: str) -> None:
        card = Card.read(self.folder / CARD_FILE)
        stale = list(_RESULTS)
        if card is not None and card.is_users:
            (output.draft / CARD_FILE).unlink(missing_ok=True)
        else:
            stale.append(CARD_FILE)
        with ordinary_permissions(self.folder):
            output.commit(last, stale=stale)


@contextmanager
def start_run(
    output_dir: PathLike,
    recipe: Preset,
    arguments: Mapping[str, object],
    can_validate: bool,
    overwrite: bool = False,
    resume: bool | PathLike | None = None,
) -> Iterator[TrainingRun]:
    """Check the user's `TrainingArguments`, claim the folder and set the seed."""
    folder = Path(output_dir).expanduser()
    resume = bool(resume) if resume is None or isinstance(resume, int) else Path(resume).expanduser()
    args = make_arguments(recipe, {**arguments, "output_dir": str(folder)}, can_validate=can_validate)
    if Path(recipe.model_name_or_path).expanduser().resolve() in map(Path.resolve, list_checkpoints(folder)):
        cure = f"Choose another {option('output_dir')}."
        raise FileExistsError(f"This run would remove {recipe.model_name_or_path}, which it starts from. {cure}")
    claim = claim_folder(folder, overwrite=overwrite, holds=partial(_holds, resume=resume))
    with claim if args.should_save else nullcontext() as output:
        set_seed(args.seed)
        yield TrainingRun(folder, args, output, resume, arguments)


def _holds(folder: Path, resume: bool | Path) -> str:
    checkpoints = [path.resolve() for path in list_checkpoints(folder)]
    if (folder / RUN_FILE).exists() or (folder / ADAPTATION_FILE).exists():
        return f"{folder} holds a finished run"
    if any((path / "trainer_state.json").exists() for path in checkpoints) and not list_checkpoints(folder, True):
        origin = f"{option('save_only_model', True)}, or another program"
        return f"The checkpoints in {folder} cannot be resumed: they come from {origin}"
    if checkpoints and not (resume.resolve() in checkpoints if isinstance(resume, Path) else resume):
        return f"{folder} holds an unfinished run, which {option('resume_from_checkpoint', True)} continues"
    return "" if checkpoints else any_files(folder)
