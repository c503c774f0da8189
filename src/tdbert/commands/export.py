"""`tdbert export`."""

from pathlib import Path

from tdbert.files.outputs import claim_folder
from tdbert.files.tables import PathLike
from tdbert.files.terminal import summary
from tdbert.runtime.loading import find_model
from tdbert.runtime.onnx.model import HEAD_FILE, MODEL_FILES, VERSION_KEY
from tdbert.runtime.onnx.writing import write_export

from .flags import public


@public
def export(model: PathLike, *, output_dir: PathLike, overwrite: bool = False) -> Path:
    """Write a checkpoint as ONNX, in fp32 and int8, with its tokenizer and config.

    Args:
        model: A checkpoint's folder or Hub id.
        output_dir: The folder to write.
        overwrite: Replace the files in the folder that have the export's names.

    Returns:
        The folder.
    """
    folder = Path(output_dir).expanduser()
    config = folder / "config.json"
    if config.exists() and VERSION_KEY.encode() not in config.read_bytes():  # --overwrite is meant for an export.
        raise FileExistsError(f"{folder} holds a checkpoint, whose config would be lost. Choose another --output_dir.")
    with claim_folder(folder, overwrite=overwrite) as output:
        source = find_model(model, "checkpoint")
        write_export(source.model(), source.tokenizer(), output.draft)
        output.commit(config.name, stale=[HEAD_FILE])
    sizes = (f"{name} ({(folder / name).stat().st_size / 1e6:.0f} MB)" for name in MODEL_FILES.values())
    summary.info(f"Wrote {' and '.join(sizes)} to {folder}")
    return folder
