"""Keeping the texts that a model learns from apart from those that it is scored on."""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from tdbert.files.outputs import write_json
from tdbert.files.tables import PathLike
from tdbert.model_cards.card_files import RUN_FILE
from tdbert.modeling.schema import Record, named
from tdbert.options import OptionError, option

from .loading import Data
from .same_text import count_copies, has_copy, hashes_of

# The hashes of a model's training texts. `export` copies this file, and tdbert never uploads it.
TRAINED_FILE = "trained_texts.json"


def write_trained(folder: Path, hashes: Iterable[str]) -> None:
    """Store the hashes of the texts that the model in a folder has been trained on."""
    write_json(folder / TRAINED_FILE, sorted(hashes))


def read_trained(model: PathLike) -> set[str]:
    """Return the hashes that a run left in a model's folder. Other models have none."""
    folder = Path(model).expanduser()
    # Saving other weights into the folder moves `run.json` aside, so the hashes are stale without it, except in ONNX.
    is_current = (folder / RUN_FILE).is_file() or any(folder.glob("*.onnx"))
    if not (is_current and (folder / TRAINED_FILE).is_file()):
        return set()
    try:
        return set(json.loads((folder / TRAINED_FILE).read_bytes()))
    except (ValueError, TypeError):
        raise ValueError(f"{folder / TRAINED_FILE} is damaged. Copy the model again, or delete that file.") from None


def separate_splits(data: Data, trained: Collection[str] = ()) -> None:
    """Leave each text in one split: test, or else validation, or else train. Built-in corpora stay as published.

    The texts that the starting model was `trained` on are not scored either.
    """
    held_out: list[str] = [split for split in ("test", "validation") if split in data.splits]
    for split in held_out:
        if not data.is_published(split):
            _leave_out(data, split, trained, "the starting model was trained on them")
    for number, scored in enumerate(held_out):
        hashes = hashes_of(data.splits[scored])
        for split in (*held_out[number + 1 :], "train"):
            if not (data.is_published(scored) and data.is_published(split)):
                _leave_out(data, split, hashes, f"they are in the {scored} split too")
    if not _has_targets(data.splits["train"]):
        raise ValueError(
            "Every training text is also a validation or test text, so the scores would mean nothing. Give other "
            f"texts in {option('validation_file')} and {option('test_file')}, or leave those out and use "
            f"{option('validation_fraction')}."
        )
    for split in held_out:
        if not _has_targets(data.splits[split]):
            del data.splits[split]
            data.notes.append(f"the {split} split has no labelled target left, and is not scored.")


def leave_out_trained(data: Data, split: str, models: Sequence[PathLike]) -> None:
    """Take the texts that any of the models was trained on out of the split to score, unless it is a built-in one."""
    if split == "train":  # Whoever asks for this split means to score the training texts.
        return
    trained = set[str]().union(*map(read_trained, models))
    who = "the model" if len(models) == 1 else "one of the models"
    if not data.is_published(split):
        _leave_out(data, split, trained, f"{who} was trained on them")
    elif shared := count_copies(data.splits[split], trained):
        data.notes.append(f"texts that {who} was trained on, and that stay in this published split: {shared:,}.")
    if not any(record["targets"] or record["ignored"] for record in data.splits[split]):
        cause = f"{who.capitalize()} was trained on all these texts, so a score on them would mean nothing."
        cure = f"Give other texts, or pass {option('include_trained', True)} to score them anyway."
        raise OptionError("include_trained", f"{cause} {cure}")


def _leave_out(data: Data, split: str, hashes: Collection[str], reason: str) -> None:
    kept = [record for record in data.splits[split] if not has_copy(record, hashes)]
    if count := len(data.splits[split]) - len(kept):
        data.notes.append(f"texts left out of the {split} split because {reason}: {count:,}.")
    data.splits[split] = kept


def _has_targets(records: Sequence[Record]) -> bool:
    return any(named(record["targets"]) for record in records)
