"""The output folder: keeping earlier results safe, and finding the checkpoint to resume from."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerState, TrainingArguments

from tdbert.commands.evaluate import write_json
from tdbert.modeling.cards import CARD_FILE, METRICS_FILE, RUN_FILE, Card

ADAPTATION_FILE = "adaptation.json"
_RESUME_FILE = "resume.json"
# What must not outlive an overwritten run, because it would pass for the new run's.
_RESULTS = (RUN_FILE, ADAPTATION_FILE, METRICS_FILE, "config.json", "model.safetensors")


def read_resume_flag(value: bool | str | os.PathLike[str] | None) -> bool | Path:
    """Give the checkpoint that `resume_from_checkpoint` names, or whether it asks for the last one."""
    return Path(value).expanduser() if isinstance(value, str | os.PathLike) else bool(value)


def check_output_folder(folder: Path, *, source: str, overwrite: bool, resume: bool | Path) -> None:
    """Refuse a folder that holds anything that this run could replace, unless asked to."""
    checkpoints = [path.resolve() for path in _checkpoints(folder)]
    if Path(source).resolve() in checkpoints:
        raise FileExistsError(f"This run would remove {source}, which it starts from. Choose another --output_dir.")
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Give --output_dir a folder.")
    if overwrite or not folder.exists():
        return
    if (folder / RUN_FILE).exists() or (folder / ADAPTATION_FILE).exists():
        raise FileExistsError(f"{folder} holds a finished run. Choose another --output_dir, or pass --overwrite.")
    if any((path / "trainer_state.json").exists() for path in checkpoints) and not _resumable(folder):
        raise FileExistsError(
            f"The checkpoints in {folder} cannot be resumed: they come from --save_only_model, or from another "
            "program. Choose another --output_dir, or pass --overwrite."
        )
    if checkpoints and not (resume.resolve() in checkpoints if isinstance(resume, Path) else resume):
        raise FileExistsError(
            f"{folder} holds an unfinished run. Pass --resume_from_checkpoint alone to go on with it, or --overwrite."
        )
    if not checkpoints and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Choose another --output_dir, or pass --overwrite.")


def find_checkpoint(folder: Path, resume: bool | Path, identity: dict[str, Any]) -> Path | None:
    """Give the checkpoint to go on from: the one named, or for `True` the folder's last whole one, if any."""
    if isinstance(resume, bool):
        whole = _resumable(folder)
        if not (resume and whole):
            return None
        checkpoint = whole[-1]
    else:
        checkpoint = resume
        if not (checkpoint / _RESUME_FILE).exists():
            raise ValueError(
                f"{checkpoint} is not a whole mid-training checkpoint. Give a checkpoint-N folder, or pass "
                "--resume_from_checkpoint alone for the last one."
            )
    earlier = json.loads((checkpoint / _RESUME_FILE).read_text(encoding="utf-8"))
    if changed := [name for name in earlier if name in identity and earlier[name] != identity[name]]:
        details = "; ".join(f"{name} was {earlier[name]}, and is now {identity[name]}" for name in changed)
        raise ValueError(f"{checkpoint} belongs to a different run: {details}. Resume with the same data and flags.")
    return checkpoint


def remove_results(folder: Path) -> None:
    """Remove an earlier run's model and results. Other files stay, and so does a README that the user wrote."""
    if (card := Card.read(folder / CARD_FILE)) and not card.is_users:
        (folder / CARD_FILE).unlink()
    for name in _RESULTS:
        (folder / name).unlink(missing_ok=True)


def remove_checkpoints(folder: Path) -> None:
    """Remove the mid-training checkpoints."""
    for checkpoint in _checkpoints(folder):
        shutil.rmtree(checkpoint)


class MarkResumable(TrainerCallback):
    """Writes what the run is into each checkpoint. It comes last, so a checkpoint cut short by a kill lacks it."""

    def __init__(self, identity: dict[str, Any]) -> None:
        self.identity = identity

    def on_save(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        args.distributed_state.wait_for_everyone()  # Each process writes its own random state.
        if args.should_save and not args.save_only_model:
            checkpoint = Path(str(args.output_dir), f"checkpoint-{state.global_step}")
            write_json(checkpoint / f"{_RESUME_FILE}.part", self.identity)
            (checkpoint / f"{_RESUME_FILE}.part").replace(checkpoint / _RESUME_FILE)


def _resumable(folder: Path) -> list[Path]:
    return [path for path in _checkpoints(folder) if (path / _RESUME_FILE).exists()]


def _checkpoints(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")))
