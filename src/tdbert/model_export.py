"""The `export` command."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from tdbert.loading import load_checkpoint_config, pipeline
from tdbert.onnx_models.layout import HEAD_FILE, MODEL_FILES, VERSION_KEY, is_export
from tdbert.onnx_models.writing import write_export


def export(model: str | os.PathLike[str], *, output_dir: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Write a checkpoint as ONNX, in fp32 and int8, with its tokenizer and config.

    Args:
        model: A checkpoint's folder or Hub id.
        output_dir: The folder to write.
        overwrite: Whether the folder may already hold files. An earlier export in it is replaced.

    Returns:
        The folder.
    """
    folder = Path(output_dir).expanduser()
    _check_folder(folder, overwrite)
    if is_export(load_checkpoint_config(os.path.expanduser(model))):
        raise ValueError(f"{model} is an export already. Give the checkpoint that it was made from.")
    classify: Any = pipeline(model, device="cpu")
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder.resolve().parent) as draft:
        write_export(classify.model, classify.tokenizer, Path(draft))
        folder.mkdir(exist_ok=True)
        # The config goes first and comes back last, so that a mix of two exports never passes for one.
        for name in ("config.json", HEAD_FILE):
            (folder / name).unlink(missing_ok=True)
        for file in sorted(Path(draft).iterdir(), key=lambda file: file.name == "config.json"):
            shutil.move(file, folder / file.name)
    sizes = (f"{name} ({(folder / name).stat().st_size / 1e6:.0f} MB)" for name in MODEL_FILES.values())
    print(f"Wrote {' and '.join(sizes)} to {folder}")
    return folder


def _check_folder(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Give --output_dir a folder.")
    config = folder / "config.json"
    if config.exists() and VERSION_KEY.encode() not in config.read_bytes():  # --overwrite is meant for an export.
        raise FileExistsError(f"{folder} holds a checkpoint, whose config would be lost. Choose another --output_dir.")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Choose another --output_dir, or pass --overwrite.")
