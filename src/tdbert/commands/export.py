"""The `export` command."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tdbert.runtime.loading import load_checkpoint_config, pipeline
from tdbert.runtime.onnx.layout import HEAD_FILE, MODEL_FILES, VERSION_KEY, is_export
from tdbert.runtime.onnx.writing import write_export

_WORKSPACE = "export.partial"


def export(model: str | os.PathLike[str], *, output_dir: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Write a checkpoint as ONNX, in fp32 and int8, with its tokenizer and config.

    Args:
        model: A checkpoint's folder or Hub id.
        output_dir: The folder to write.
        overwrite: Whether the folder may already hold files. Those with the names of the export's are replaced.

    Returns:
        The folder.
    """
    folder = Path(output_dir).expanduser()
    _check_folder(folder, overwrite)
    if is_export(load_checkpoint_config(os.path.expanduser(model))):
        raise ValueError(f"{model} is an export already. Give the checkpoint that it was made from.")
    classify: Any = pipeline(model, device="cpu")
    with _drafting(folder) as draft:
        write_export(classify.model, classify.tokenizer, draft)
        # The config goes first and comes back last, so that a mix of two exports never passes for one.
        for name in ("config.json", HEAD_FILE):
            (folder / name).unlink(missing_ok=True)
        for file in sorted(draft.iterdir(), key=lambda file: file.name == "config.json"):
            file.replace(folder / file.name)
    sizes = (f"{name} ({(folder / name).stat().st_size / 1e6:.0f} MB)" for name in MODEL_FILES.values())
    print(f"Wrote {' and '.join(sizes)} to {folder}")
    return folder


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """Give an empty folder within this one, for one export at a time. The next clears up after a killed one."""
    is_new, draft = not folder.exists(), folder / _WORKSPACE / "draft"
    draft.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(draft.with_name("lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ValueError(f"Another export is writing {folder}. Wait for it, or choose another --output_dir.") from None
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
    finally:
        lock.release()
        shutil.rmtree(draft.parent, ignore_errors=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _check_folder(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Give --output_dir a folder.")
    config = folder / "config.json"
    if config.exists() and VERSION_KEY.encode() not in config.read_bytes():  # --overwrite is meant for an export.
        raise FileExistsError(f"{folder} holds a checkpoint, whose config would be lost. Choose another --output_dir.")
    if not overwrite and folder.exists() and any(path.name != _WORKSPACE for path in folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Choose another --output_dir, or pass --overwrite.")
