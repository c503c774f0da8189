"""`tdbert export`."""

import shutil
from pathlib import Path
from typing import Annotated

from tdbert.data.leaks import TRAINED_FILE, read_trained, write_trained
from tdbert.files.outputs import claim_folder
from tdbert.files.permissions import ordinary_permissions
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger, summary
from tdbert.model_cards.card_files import CARD_FILE, METRICS_FILE, RUN_FILE
from tdbert.options import OptionError, option
from tdbert.runtime.hub import Destination, upload_checkpoint
from tdbert.runtime.loading import ModelSource, find_model
from tdbert.runtime.onnx.model import HEAD_FILE, MODEL_FILES, VERSION_KEY
from tdbert.runtime.onnx.writing import write_export

from .flags import SWITCH, Flag, public

_CONFIG_FILE = "config.json"
_RESULTS = (CARD_FILE, RUN_FILE, METRICS_FILE)


@public
def export(
    model: PathLike,
    *,
    output_dir: PathLike,
    format: Annotated[str, Flag(choices=("onnx", "checkpoint"))] = "onnx",
    overwrite: bool = False,
    push_to_hub: Annotated[bool, SWITCH] = False,
    hub_model_id: str | None = None,
    hub_private_repo: Annotated[bool, SWITCH] = True,
    hub_token: str | None = None,
    hub_revision: str | None = None,
) -> Path:
    """Write a model as ONNX, in fp32 and int8, or as a checkpoint that runs offline and with `transformers` alone.

    Args:
        model: A ready model such as tdbert:fast, or a checkpoint's folder or Hub id.
        output_dir: The folder to write.
        format: What to write.
        overwrite: Replace the files in the folder that have the export's names.
        push_to_hub: Upload the checkpoint too. The login is checked first.
        hub_model_id: The repository, by default the folder's name in your account.
        hub_private_repo: Whether the repository must be private.
        hub_token: A write token, in place of `hf auth login` or HF_TOKEN.
        hub_revision: A branch to upload to.
    """
    folder, is_onnx = Path(output_dir).expanduser(), format == "onnx"
    config = folder / _CONFIG_FILE
    if config.exists() and (VERSION_KEY.encode() in config.read_bytes()) != is_onnx:  # Even with `overwrite`.
        held = "a checkpoint" if is_onnx else "an ONNX export"
        raise FileExistsError(f"{folder} holds {held}, which would be lost. Choose another {option('output_dir')}.")
    if push_to_hub and is_onnx:
        cure = f"Add {option('format', 'checkpoint')}, or use `hf upload`."
        raise OptionError("format", f"{option('push_to_hub')} uploads a checkpoint.", cure)
    if hub_model_id and not push_to_hub:
        logger.warning(f"Without {option('push_to_hub', True)}, nothing is uploaded to {hub_model_id}.")
    destination = None
    if push_to_hub:
        name = hub_model_id or folder.resolve().name
        destination = Destination.log_in(name, "model", hub_private_repo, hub_revision, hub_token)
    with claim_folder(folder, overwrite=overwrite) as output:
        source = find_model(model, "checkpoint")
        if is_onnx:
            write_export(source.model(), source.tokenizer(), output.draft)
        else:
            _write_checkpoint(source, output.draft)
        if trained := read_trained(source.location):
            write_trained(output.draft, trained)
        with ordinary_permissions(folder):
            stale = [TRAINED_FILE, HEAD_FILE] if is_onnx else [TRAINED_FILE, *_RESULTS]
            output.commit(_CONFIG_FILE, stale=stale)
    names = MODEL_FILES.values() if is_onnx else ["model.safetensors"]
    sizes = (f"{name} ({(folder / name).stat().st_size / 1e6:.0f} MB)" for name in names)
    summary.info(f"Wrote {' and '.join(sizes)} to {folder}")
    if destination:
        upload_checkpoint(folder, destination)
    return folder


def _write_checkpoint(source: ModelSource, folder: Path) -> None:
    for name in _RESULTS:  # `save_pretrained` keeps these files only if they describe the saved weights.
        if (file := Path(source.location, name)).is_file():
            shutil.copyfile(file, folder / name)
    source.model().save_pretrained(folder)
    source.tokenizer().save_pretrained(folder)
