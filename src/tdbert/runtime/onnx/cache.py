"""The int8 exports that `--precision int8` makes of checkpoints, once each."""

import shutil
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from huggingface_hub import cached_assets_path

from tdbert.files.outputs import locked
from tdbert.files.terminal import logger
from tdbert.modeling.modeling_tdbert import TargetDependentModel
from tdbert.runtime.identity import digest_model
from tdbert.runtime.onnx.layout import FORMAT_VERSION, MODEL_FILES
from tdbert.runtime.onnx.model import OnnxModel
from tdbert.runtime.onnx.writing import write_export


def cached_int8(model: TargetDependentModel, tokenizer: Any) -> OnnxModel:
    """Open this model's export. It goes by content, so a retrained model never gets an older one's."""
    config: Any = model.config
    parent = cached_assets_path("tdbert", "int8", f"{version('tdbert')}-{FORMAT_VERSION}")
    folder = parent / digest_model(model, tokenizer)
    with locked(folder.with_suffix(".lock"), wait=True):
        if (folder / "config.json").exists():  # It is written last.
            with suppress(OSError):
                return OnnxModel.load(str(folder), config, "int8")
        logger.info(f"Exporting the model to int8, once. It is kept in {folder}.")
        shutil.rmtree(folder, ignore_errors=True)  # It is damaged, or from a run that was killed.
        folder.mkdir()
        write_export(model, tokenizer, folder)
        (folder / MODEL_FILES["fp32"]).unlink()
        return OnnxModel.load(str(folder), config, "int8")
