"""Mid-training checkpoints: marking the whole ones, and finding the one to resume from."""

import hashlib
import json
import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from transformers import TrainerCallback, TrainerState, TrainingArguments

from tdbert.files.outputs import write_json
from tdbert.files.terminal import logger
from tdbert.options import OptionError, option

_RESUME_FILE = "resume.json"
KEEPS_CHECKPOINTS = "keeping checkpoints (any --save flag)"  # A key in that file.
# What a checkpoint was trained with if it is older than the setting.
_FORMER_DEFAULTS = {"extra_data": [], "neighbour_fraction": 0.0, "negated_copies": False}


class CannotResumeError(ValueError):
    """The checkpoint is damaged, or is another run's."""


class MarkResumable(TrainerCallback):
    """Writes the run's identity into each checkpoint. It comes last, so a checkpoint cut short by a kill lacks it."""

    def __init__(self, identity: Mapping[str, object]) -> None:
        self.identity = identity

    def on_save(self, args: TrainingArguments, state: TrainerState, control: object, **_: object) -> None:
        args.distributed_state.wait_for_everyone()  # Each process writes its own random state.
        if args.should_save and not args.save_only_model:
            write_json(Path(str(args.output_dir), f"checkpoint-{state.global_step}", _RESUME_FILE), self.identity)


def short_hash(chunks: Iterable[bytes]) -> str:
    """Hash a part of a run's identity that is too large to store."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:12]


def list_checkpoints(folder: Path, resumable: bool = False) -> list[Path]:
    """Return a folder's checkpoints, oldest first."""
    paths = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    paths = [path for path in paths if not resumable or (path / _RESUME_FILE).exists()]
    return sorted(paths, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def remove_checkpoints(folder: Path) -> None:
    for checkpoint in list_checkpoints(folder):
        shutil.rmtree(checkpoint)


def find_checkpoint(folder: Path, resume: bool | Path, identity: Mapping[str, object]) -> Path | None:
    """Return the checkpoint to resume from: the one named, or for `True` the folder's last whole one, if any."""
    if not resume:
        return None
    if isinstance(resume, Path) and not (resume / _RESUME_FILE).exists():
        cure = f"Give a checkpoint-N folder, or pass {option('resume_from_checkpoint', True)} for the last one."
        raise OptionError("resume_from_checkpoint", f"{resume} is not a whole mid-training checkpoint. {cure}")
    candidates = [resume] if isinstance(resume, Path) else list_checkpoints(folder, resumable=True)
    for checkpoint in reversed(candidates):
        if damaged := _damaged_file(checkpoint):
            cause = f"{damaged} is missing or damaged, as a full disk or an interrupted copy leaves it."
            if checkpoint == candidates[0]:
                cure = f"Resume from another checkpoint, or start again with {option('overwrite', True)} instead."
                raise CannotResumeError(f"{cause} {cure}")
            logger.warning(f"{cause} Going back to an earlier checkpoint.")
            continue
        earlier = _FORMER_DEFAULTS | json.loads((checkpoint / _RESUME_FILE).read_bytes())
        if changed := [name for name in earlier if name in identity and earlier[name] != identity[name]]:
            titles = {KEEPS_CHECKPOINTS: f"keeping checkpoints (as with {option('save_steps')})"}
            details = "; ".join(f"{titles.get(k, k)} was {earlier[k]}, and is now {identity[k]}" for k in changed)
            cure = "Resume with the same data and options."
            raise CannotResumeError(f"{checkpoint} belongs to a different run: {details}. {cure}")
        return checkpoint
    return None


def _damaged_file(checkpoint: Path) -> Path | None:
    # Without these, `Trainer` would start afresh and say nothing. DeepSpeed keeps its own state in a folder.
    optimizer_files = [] if any(checkpoint.glob("global_step*")) else ["optimizer*", "scheduler.pt"]
    for pattern in ("trainer_state.json", *optimizer_files):
        if not any(checkpoint.glob(pattern)):
            return checkpoint / pattern.replace("*", ".pt")
    for file in sorted(checkpoint.iterdir()):
        try:
            if file.suffix == ".json":
                json.loads(file.read_bytes())
            elif file.suffix == ".safetensors":
                safe_open(file, "pt")
            elif file.suffix in (".pt", ".pth"):  # torch writes a ZIP file, whose directory comes last.
                zipfile.ZipFile(file).close()
        except (ValueError, SafetensorError, zipfile.BadZipFile):
            return file
    return None
